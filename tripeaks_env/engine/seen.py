"""What an agent is shown, checked, and what compiled code makes of it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tripeaks_env.checks import InputError
from tripeaks_env.compiled import kernel, pack_rules, struct_of
from tripeaks_env.core import features
from tripeaks_env.core.cards import ACE, KING, RANKS
from tripeaks_env.core.knowledge import Knowledge, learn
from tripeaks_env.core.rules import legal_actions
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.fields import checked_field

KNOWLEDGE = struct_of(Knowledge, legal=np.int64)
_TRAIL = struct_of(features.Trail)


class Seen(NamedTuple):
    """A batch of positions, in the types and ranges that compiled code relies on."""

    ranks: np.ndarray  # rows × positions
    face_down: np.ndarray  # rows × positions
    waste_top: np.ndarray  # rows
    stock_count: np.ndarray  # rows
    unseen: np.ndarray  # rows × 13
    action_mask: np.ndarray  # rows × actions

    @classmethod
    def of(cls, obs: Mapping[str, Any], info: Mapping[str, Any], variant: Variant) -> "Seen":
        if not isinstance(obs, Mapping):
            raise InputError("this needs the dictionary, without flatten, choices or a wrapper")
        if "stock" in obs:
            raise InputError('observation="full" shows hidden cards, and agents do not peek')
        layout = variant.layout
        if np.shape(obs.get("ranks", ()))[-1:] != (layout.size,):
            raise InputError(f"this agent plays {layout.name}, on {layout.size} positions")
        given, rows = {**obs, **info}, np.size(obs["waste_top"])
        return cls(*(checked_field(variant.rules, key, given, rows) for key in cls._fields))

    def rows(self, which: Any) -> "Seen":
        return Seen(*(values[which] for values in self))

    def knowledge(self, variant: Variant) -> np.ndarray:
        """A record for each row."""
        records = np.zeros(len(self.ranks), KNOWLEDGE)
        _learn_rows(pack_rules(variant.rules), self, records)
        return records

    def legal(self, variant: Variant) -> np.ndarray:
        """The masks that these rules would give."""
        return unpacked(self.knowledge(variant)["legal"], variant.layout.size + 1)

    def rules_shown(self, variant: Variant) -> Variant:
        """These rules, unless the masks are those of others. Only an Ace or a King can tell."""
        telling = ((self.waste_top == ACE) | (self.waste_top == KING)) & self.action_mask.any(1)
        if not telling.any():
            return variant
        edge = self.rows(telling)
        agreeing = (v for v in variant.relatives if (edge.legal(v) == edge.action_mask).all())
        return next(agreeing, variant)

    def without_counts(self) -> "Seen":
        """For a player who remembers nothing: every card that is out of sight counts as unseen."""
        rows = len(self.ranks)
        in_sight = np.column_stack([self.ranks, self.waste_top]) + np.arange(rows)[:, None] * (
            RANKS + 1
        )
        copies = np.bincount(in_sight.ravel(), minlength=rows * (RANKS + 1)).reshape(
            rows, RANKS + 1
        )
        return self._replace(unseen=np.maximum(4 - copies[:, 1:], 0).astype(np.int8))

    def guessed_counts(self) -> np.ndarray:
        """As many unseen cards as are hidden, spread evenly over those that are out of sight."""
        out_of_sight = self.without_counts().unseen.cumsum(1)
        hidden = self.face_down.sum(1) + self.stock_count
        return np.diff(out_of_sight * hidden[:, None] // out_of_sight[:, -1:], prepend=0)

    def features(self, variant: Variant) -> np.ndarray:
        out = np.zeros((len(self.ranks), *feature_shape(variant)), np.int8)
        _describe_rows(pack_rules(variant.rules), self.knowledge(variant), np.zeros(1, _TRAIL), out)
        return out


def feature_shape(variant: Variant) -> tuple[int, int]:
    return features.ROWS, features.BY_POSITION + variant.layout.size


def unpacked(legal: np.ndarray, actions: int) -> np.ndarray:
    """Bit masks as rows of booleans."""
    octets = legal.astype("<i8").view(np.uint8).reshape(-1, 8)
    return np.unpackbits(octets, 1, actions, "little").view(np.bool_)


@kernel
def _learn_rows(packed_rules: np.ndarray, seen: Seen, records: np.ndarray) -> None:
    for row in range(len(records)):
        view = seen.ranks[row], seen.face_down[row], seen.unseen[row]
        learn(packed_rules[0], records[row], view, seen.waste_top[row], seen.stock_count[row])
        records[row].legal = legal_actions(packed_rules[0], records[row])


@kernel
def _describe_rows(
    packed_rules: np.ndarray, records: np.ndarray, trail: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(records)):
        features.describe_actions(packed_rules[0], records[row], trail[0], out[row])
