"""A batch of observations, checked, and what compiled code makes of it."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from tripeaks_env.checks import InputError
from tripeaks_env.compiled import kernel, pack_rules, struct_of
from tripeaks_env.compiled.primitives import borrowed
from tripeaks_env.core import features
from tripeaks_env.core.cards import ACE, DECK_SIZE, KING, RANKS
from tripeaks_env.core.choices import CHOICES, move_of
from tripeaks_env.core.information import InfoState, learn
from tripeaks_env.core.rules import legal_actions
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.choices import choices_names, describe_choices
from tripeaks_env.engine.fields import Observation, checked_field, visible_of
from tripeaks_env.engine.settings import Settings

__all__ = ["INFO_STATE", "Observations", "choices_names", "feature_shape", "unpacked"]

INFO_STATE = struct_of(InfoState, legal=np.int64)
_TRAIL = struct_of(features.Trail)


class Observations(NamedTuple):
    """A batch of positions, in the types and ranges that compiled code relies on."""

    ranks: np.ndarray  # rows × positions
    face_down: np.ndarray  # rows × positions
    waste_top: np.ndarray  # rows
    stock_count: np.ndarray  # rows
    unseen: np.ndarray  # rows × 13
    action_mask: np.ndarray  # rows × actions

    @classmethod
    def of(cls, obs: Any, info: Mapping[str, Any], variant: Variant, partly: bool = False) -> Self:
        """From what an environment returned, for one game or a batch.

        With `partly`, the masks may be missing; and so may `unseen`, as for `without_counts`.
        """
        if not isinstance(obs, Mapping):
            raise InputError("this needs the dictionary, without flatten, choices or a wrapper")
        if "stock" in obs:
            raise InputError('observation="full" shows hidden cards, and agents do not peek')
        layout = variant.layout
        if np.shape(obs.get("ranks", ()))[-1:] != (layout.size,):
            raise InputError(f"this agent plays {layout.name}, on {layout.size} positions")
        given, rows = {**obs, **info}, np.size(obs["waste_top"])
        widths = {"unseen": RANKS, "action_mask": layout.size + 1} if partly else {}
        filled = {key: np.zeros((rows, width), np.int8) for key, width in widths.items()} | given
        made = cls(*(checked_field(variant.rules, key, filled, rows) for key in cls._fields))
        return made if "unseen" in given else made.without_counts()

    def rows(self, which: Any) -> "Observations":
        return Observations(*(values[which] for values in self))

    def info_states(self, variant: Variant) -> np.ndarray:
        """An `InfoState` for each row, as a struct for compiled code."""
        states = np.zeros(len(self.ranks), INFO_STATE)
        _learn_rows(pack_rules(variant.rules), self, states)
        return states

    def legal(self, variant: Variant) -> np.ndarray:
        """The masks that these rules would give."""
        return unpacked(self.info_states(variant)["legal"], variant.layout.size + 1)

    def rules_shown(self, variant: Variant) -> Variant:
        """These rules, unless the masks are those of others. Only an Ace or a King can tell."""
        telling = ((self.waste_top == ACE) | (self.waste_top == KING)) & self.action_mask.any(1)
        if not telling.any():
            return variant
        edge = self.rows(telling)
        agreeing = (v for v in variant.relatives if (edge.legal(v) == edge.action_mask).all())
        return next(agreeing, variant)

    def without_counts(self) -> Self:
        """For a player who remembers nothing: every card that is out of sight counts as unseen."""
        rows, width = len(self.ranks), RANKS + 1
        cells = np.column_stack([self.ranks, self.waste_top]) + width * np.arange(rows)[:, None]
        in_sight = np.bincount(cells.ravel(), minlength=rows * width).reshape(rows, width)[:, 1:]
        return self._replace(unseen=np.maximum(DECK_SIZE // RANKS - in_sight, 0).astype(np.int8))

    def guessed_counts(self) -> np.ndarray:
        """As many unseen cards as are hidden, spread evenly over those that are out of sight."""
        out_of_sight = self.without_counts().unseen.cumsum(1)
        hidden = self.face_down.sum(1) + self.stock_count
        return np.diff(out_of_sight * hidden[:, None] // out_of_sight[:, -1:], prepend=0)

    def features(self, variant: Variant) -> np.ndarray:
        """For each game, a row for each legal action: see `core.features`."""
        out = np.zeros((len(self.ranks), *feature_shape(variant)), np.int8)
        _describe_rows(
            pack_rules(variant.rules), self.info_states(variant), np.zeros(1, _TRAIL), out
        )
        return out

    def in_form(self, settings: Settings) -> Observation:
        """As an environment with these settings would give them."""
        if settings.choices:
            return describe_choices(self, settings.variant)
        numbers = (each.astype(np.int64) for each in (self.ranks, self.stock_count, self.waste_top))
        return settings.in_form(visible_of(self.face_down.view(np.int8), *numbers), self.unseen)

    def moves_of_choices(self, variant: Variant) -> np.ndarray:
        """For each row, the action that each of the choices means."""
        legal, which = np.unique(self.info_states(variant)["legal"], return_inverse=True)
        moves = [[move_of(variant.rules, m, c) for c in range(CHOICES)] for m in legal.tolist()]
        return np.array(moves)[which]


def feature_shape(variant: Variant) -> tuple[int, int]:
    return features.ROWS, features.BY_POSITION + variant.layout.size


def unpacked(legal: np.ndarray, actions: int) -> np.ndarray:
    """Bit masks as rows of booleans."""
    octets = legal.astype("<i8").view(np.uint8).reshape(-1, 8)
    return np.unpackbits(octets, 1, actions, "little").view(np.bool_)


@kernel
def _learn_rows(packed_rules: np.ndarray, given: Observations, states: np.ndarray) -> None:
    for row in range(len(states)):
        arrays = given.ranks[row], given.face_down[row], given.unseen[row]
        learn(packed_rules[0], states[row], arrays, given.waste_top[row], given.stock_count[row])
        states[row].legal = legal_actions(packed_rules[0], states[row])


@kernel
def _describe_rows(
    packed_rules: np.ndarray, states: np.ndarray, trail: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(states)):
        features.describe_actions(packed_rules[0], states[row], trail[0], borrowed(out)[row])
