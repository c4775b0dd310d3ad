"""Gymnasium's spaces, with a label that says which game they are from.

Spaces are all that a policy is given, and that a saved model keeps, of its environment. SB3
compares them when a model gets another environment, so the spaces of different games are unequal.
"""

from typing import Any

from gymnasium import spaces

from tripeaks_env.core.variants import Variant

__all__ = ["GameBox", "GameDiscrete", "label_of"]


def label_of(space: Any) -> dict[str, Any]:
    """Empty for a space that is not ours. `Settings.label` says what it holds."""
    return getattr(space, "tripeaks", {})


def _game_of(label: dict[str, Any]) -> tuple[Variant, bool]:
    """The rules, and for our features whether they count cards."""
    return Variant.stored(label["rules"], "this model"), label.get("counts", True)


class _Labelled:
    def with_label(self, label: dict[str, Any]) -> Any:
        self.tripeaks = label
        return self

    def __eq__(self, other: object) -> bool:
        games = {_game_of(label_of(space)) for space in (self, other) if label_of(space)}
        return len(games) < 2 and super().__eq__(other)

    def __str__(self) -> str:
        """SB3's error shows this."""
        if not label_of(self):
            return repr(self)
        variant, counts = _game_of(self.tripeaks)
        return f"{self!r} of {variant}" + ("" if counts else ", without card counts")


class GameDiscrete(_Labelled, spaces.Discrete):
    """As the action space, it outlasts most wrappers, which replace only the observation space."""


class GameDict(_Labelled, spaces.Dict):
    pass


class GameBox(_Labelled, spaces.Box):
    pass
