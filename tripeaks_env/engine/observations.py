"""A batch of observations, checked, and what compiled code makes of it."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from tripeaks_env.checks import InputError
from tripeaks_env.compiled import kernel, pack_rules, struct_of
from tripeaks_env.compiled.primitives import borrowed
from tripeaks_env.core import features
from tripeaks_env.core.choices import CHOICES, move_of
from tripeaks_env.core.information import InfoState, learn
from tripeaks_env.core.rules import legal_actions
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.choices import choices_names
from tripeaks_env.engine.fields import (
    Info,
    Observation,
    blank_rows,
    checked_field,
    naming_row,
    visible_of,
)

__all__ = ["INFO_STATE", "Observations", "choices_names", "feature_shape", "unpacked"]

INFO_STATE = struct_of(InfoState, legal=np.int64)
_TRAIL = struct_of(features.Trail)


class Observations(NamedTuple):
    """A batch of positions, in the types and ranges that compiled code relies on."""

    ranks: np.ndarray  # rows × positions
    face_down: np.ndarray  # rows × positions
    waste_top: np.ndarray  # rows
    stock_count: np.ndarray  # rows
    unseen: np.ndarray  # rows × ranks
    action_mask: np.ndarray  # rows × actions

    @classmethod
    def of(cls, obs: Any, info: Mapping[str, Any], variant: Variant, counts: bool = True) -> Self:
        """From what an environment returned, for one game or a batch.

        Without `counts`, it is as `without_counts` gives it. Masks that are not given are all 0.
        """
        _check_form(obs, variant)
        rows = np.size(obs["waste_top"])
        blank = blank_rows(info)
        given = {**info, **obs}
        given.setdefault("action_mask", np.zeros((rows, variant.layout.size + 1), np.int8))
        if not counts:
            given["unseen"] = np.zeros((rows, variant.ranks), np.int8)
        elif "unseen" not in given:
            raise InputError(
                "this needs the counts of the unseen cards: give the info that came with the "
                'observation, or make the environment with observation="counts". There are none '
                "with show_counts=False. `features` goes without them if you pass counts=False"
            )
        elif blank.any() and "unseen" not in obs:
            raise InputError(
                "a partial reset left some rows of the info blank, so their unseen cards are not "
                'known: keep those rows from the last step, pass observation="counts", or use '
                "gym.make_vec without vectorization_mode"
            )
        observed = cls(*(checked_field(variant, key, given, rows) for key in cls._fields))
        if blank.any():
            observed.action_mask[blank] = observed.rows(blank).legal(variant)
        return observed if counts else observed.without_counts(variant)

    def rows(self, which: Any) -> "Observations":
        return Observations(*(values[which] for values in self))

    def check_counts(self) -> None:
        """For code that shows the hidden cards one by one."""
        hidden = self.face_down.sum(1) + self.stock_count
        wrong = (self.unseen.sum(1) != hidden) | (self.waste_top == 0)
        if wrong.any():
            where = naming_row(wrong)
            raise InputError(f"info['unseen'] does not belong to this observation{where}")

    def info_states(self, variant: Variant) -> np.ndarray:
        """An `InfoState` for each row, as a struct for compiled code."""
        states = np.zeros(len(self.ranks), INFO_STATE)
        _learn_rows(pack_rules(variant.rules), self, states)
        return states

    def legal(self, variant: Variant) -> np.ndarray:
        """The masks that these rules would give."""
        return unpacked(self.info_states(variant)["legal"], variant.layout.size + 1)

    def without_counts(self, variant: Variant) -> Self:
        """For a player who remembers nothing: every card that is out of sight counts as unseen."""
        unseen = np.full_like(self.unseen, variant.suits)
        _cross_off_rows(self.ranks, self.waste_top, unseen)
        return self._replace(unseen=unseen)

    def features(self, variant: Variant) -> np.ndarray:
        """For each game, a row for each legal action: see `core.features`."""
        states = self.info_states(variant)
        trail = np.zeros(1, _TRAIL)
        out = np.zeros((len(states), *feature_shape(variant)), np.int8)
        _describe_rows(pack_rules(variant.rules), states, trail, out)
        return out

    def as_shown(self, variant: Variant) -> tuple[Observation, Info]:
        """The default observation, and as much of the info as a position decides."""
        cards_left = ((self.ranks > 0) | self.face_down).sum(1)
        info = {
            "action_mask": self.action_mask.astype(np.int8),
            "unseen": self.unseen.copy(),
            "cards_left": cards_left,
            "is_success": cards_left == 0,
            "variant": np.full(len(cards_left), variant.code),
        }
        return self.visible(), info

    def visible(self) -> Observation:
        return visible_of(
            self.face_down.astype(np.int8),
            self.ranks.astype(np.int64),
            self.stock_count.astype(np.int64),
            self.waste_top.astype(np.int64),
        )

    def moves_of_choices(self, variant: Variant) -> np.ndarray:
        """For each row, the action that each of the choices means."""
        different, which = np.unique(self.info_states(variant)["legal"], return_inverse=True)
        moves = [
            [move_of(variant.rules, legal, choice) for choice in range(CHOICES)]
            for legal in different.tolist()
        ]
        return np.array(moves)[which]


def _check_form(obs: Any, variant: Variant) -> None:
    if not isinstance(obs, Mapping):
        raise InputError(
            'this needs the dictionary, without flatten, choices, observation="index" or a wrapper'
        )
    if "stock" in obs:
        raise InputError('observation="full" shows hidden cards, and agents do not peek')
    layout = variant.layout
    if np.shape(obs.get("ranks", ()))[-1:] != (layout.size,):
        raise InputError(f"this agent plays {layout.name}, on {layout.size} positions")


def feature_shape(variant: Variant) -> tuple[int, int]:
    return features.ROWS, features.BY_POSITION + variant.layout.size


def unpacked(legal: np.ndarray, actions: int) -> np.ndarray:
    """Bit masks as rows of booleans."""
    octets = legal.astype("<i8").view(np.uint8).reshape(-1, 8)
    return np.unpackbits(octets, 1, actions, "little").view(np.bool_)


@kernel
def _cross_off_rows(ranks: np.ndarray, tops: np.ndarray, unseen: np.ndarray) -> None:
    for row in range(len(tops)):
        for place in range(ranks.shape[1] + 1):
            rank = ranks[row, place] if place < ranks.shape[1] else tops[row]
            if rank and unseen[row, rank - 1]:
                unseen[row, rank - 1] -= 1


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
