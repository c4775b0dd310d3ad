"""The keywords and spaces that all the environments share."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from gymnasium import error, spaces

from tripeaks_env.checks import InputError, check_choice, warn
from tripeaks_env.core.bits import members
from tripeaks_env.core.choices import CHOICES
from tripeaks_env.core.deals import deal_numbers, merged_pools, pool_of
from tripeaks_env.core.episode import ILLEGAL_MODES
from tripeaks_env.core.scoring import REWARDS
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.fields import (
    OBSERVATIONS,
    Info,
    Observation,
    fields_of,
    flattened,
    with_more,
)

__all__ = ["OBSERVATIONS", "Info", "Observation", "Settings", "warn_that_cards_are_counted"]

RENDER_MODES = ("ansi", "rgb_array", "human")
RENDER_FPS = 4


class ResetNeededError(error.ResetNeeded, RuntimeError):
    def __init__(self, message: str = "no game is in play: call reset()") -> None:
        super().__init__(message)


@dataclass
class Settings:
    variant: Variant
    observation: str = "visible"
    reward: str = "progress"
    illegal_action: str = "penalize"
    render_mode: str | None = None
    flatten: bool = False
    choices: bool = False
    deal_pool: Any = None
    skip_forced: bool = False

    def __post_init__(self) -> None:
        check_choice("observation", self.observation, OBSERVATIONS)
        check_choice("reward", self.reward, REWARDS)
        check_choice("illegal_action", self.illegal_action, ILLEGAL_MODES)
        check_choice("render_mode", self.render_mode, (None, *RENDER_MODES))
        for flag in ("flatten", "choices", "skip_forced"):
            check_choice(flag, getattr(self, flag), (False, True))
        self.skip_forced = bool(self.skip_forced or self.choices)
        if self.choices and self.observation == "full":
            raise InputError('the choices show what a player knows: leave out observation="full"')
        #: Every pool so far. The label of a space shares this list, so a saved model has it too.
        self.pools_used: list[Any] = []
        self.set_deal_pool(self.deal_pool)
        self.reward_kind = REWARDS.index(self.reward)
        self.illegal_mode = ILLEGAL_MODES.index(self.illegal_action)
        #: Whether the observation is the default dictionary.
        self.plain = self.observation == "visible" and not (self.choices or self.flatten)
        self.actions = CHOICES if self.choices else self.variant.layout.size + 1

    @classmethod
    def of(cls, **keywords: Any) -> "Settings":
        """From an environment's keywords."""
        if keywords.get("observation") is None:
            keywords.pop("observation", None)
        if keywords.get("choices"):
            warn_that_cards_are_counted("the choices", keywords)
        given = {key: keywords.pop(key) for key in Variant.of().keywords if key in keywords}
        return cls(Variant.of(**given), **keywords)

    def set_deal_pool(self, pool: Any) -> None:
        self.deal_pool = None if pool is None else deal_numbers(pool, "deal_pool")
        self.pool = pool_of(self.deal_pool)
        self.pools_used[:] = merged_pools([*self.pools_used, self.deal_pool])

    def in_form(self, visible: Observation, unseen: Any, ranks: Any = None) -> Observation:
        """The default observation, of one game or a batch, as `observation` and `flatten` ask."""
        observation = with_more(self.observation, visible, unseen, ranks)
        return flattened(self.variant.rules, observation) if self.flatten else observation

    @property
    def keywords(self) -> dict[str, Any]:
        """What an environment takes to have these settings."""
        own = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        if self.choices:  # they have one observation
            del own["observation"]
        return self.variant.keywords | {"game": self.variant.layout} | own

    def refusal(self, action: Any, legal: int, where: str = "") -> InputError:
        """The error for an action that is out of range, or illegal."""
        last = self.actions - 1
        if type(action) is int and 0 <= action <= last:
            listed = f"the legal actions are {members(legal)}"
            return InputError(f"action {action} is illegal{where}: {listed}")
        return InputError(f"an action is a whole number from 0 to {last}, not {action!r}{where}")

    def action_space(self) -> spaces.Discrete:
        return spaces.Discrete(self.actions)

    def observation_space(self) -> Any:
        table = fields_of(self.variant.layout.size).items()
        given = {key: field for key, field in table if self.observation in field.given_by}
        if self.choices:
            from tripeaks_env.engine.choices import choices_space

            return self.labelled(choices_space(self.variant))
        if self.flatten:
            width = sum(field.flat_width for field in given.values())
            return self.labelled(spaces.Box(0, 1, (width,), np.float32))
        return self.labelled(spaces.Dict({key: field.space for key, field in given.items()}))

    def labelled(self, space: Any) -> Any:
        """A space is all that a policy is given, and that a saved model keeps, of its environment.

        So it carries the rules, in plain values that any release can unpickle.
        """
        others = {"deal_pool": self.deal_pool, "skip_forced": self.skip_forced}
        space.tripeaks = {"rules": self.variant.keywords, "pools_used": self.pools_used, **others}
        return space

    @classmethod
    def on_label(cls, space: Any) -> "Settings | None":
        if not (label := getattr(space, "tripeaks", None)):
            return None
        others = {key: label[key] for key in ("deal_pool", "skip_forced") if key in label}
        settings = cls(Variant.stored(label["rules"], "this model"), **others)
        settings.pools_used = label.get("pools_used", settings.pools_used)
        return settings


def warn_that_cards_are_counted(what: str, keywords: Mapping[str, Any]) -> None:
    if keywords.get("observation") == "visible":
        warn(
            f'{what} always count cards, so observation="visible" does not take that memory away: '
            'to compare "visible" with "counts", use the dictionary of TriPeaks-v0'
        )
