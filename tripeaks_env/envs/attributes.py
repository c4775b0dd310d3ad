"""The attributes that all the environments take from their settings."""

from typing import Any

from tripeaks_env.core.layouts import Layout
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.settings import Settings


def cannot_set(name: str) -> AttributeError:
    return AttributeError(
        f"cannot set {name!r}: an environment's keywords are fixed when it is made, "
        "and deals are chosen by the options of a reset, or with set_deal_pool"
    )


def _fixed(name: str) -> property:
    """Without this, setting a keyword would make a new attribute, which nothing reads."""

    def read(env: Any) -> Any:
        return (env.settings.keywords | env.variant.keywords)[name]

    def refuse(env: Any, value: Any) -> None:
        raise cannot_set(name)

    return property(read, refuse)


class HasSettings:
    settings: Settings

    wrap = _fixed("wrap")
    play_on_king = _fixed("play_on_king")
    illegal_action = _fixed("illegal_action")
    deal_pool = _fixed("deal_pool")
    skip_forced = _fixed("skip_forced")
    show_counts = _fixed("show_counts")

    @property
    def variant(self) -> Variant:
        return self.settings.variant

    @property
    def layout(self) -> Layout:
        return self.settings.variant.layout
