"""What an agent is shown, checked, and what compiled code makes of it."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from tripeaks_env.checks import InputError
from tripeaks_env.compiled import kernel, pack_rules, record_of
from tripeaks_env.core import features
from tripeaks_env.core.knowledge import Knowledge, learn
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.fields import Field, fields_of

KNOWLEDGE, _TRAIL = record_of(Knowledge), record_of(features.Trail)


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
        if "stock" in obs:
            raise InputError('observation="full" shows hidden cards, and agents do not peek')
        layout, fields = variant.layout, fields_of(variant.rules)
        if np.shape(obs["ranks"])[-1:] != (layout.size,):
            raise InputError(f"this agent plays {layout.name}, on {layout.size} positions")
        given, rows = {**obs, **info}, np.size(obs["waste_top"])
        return cls(*(_checked(key, given[key], rows, fields[key]) for key in cls._fields))

    def rows(self, which: Any) -> "Seen":
        return Seen(*(values[which] for values in self))

    def knowledge(self, variant: Variant) -> np.ndarray:
        """A record for each row."""
        records = np.zeros(len(self.ranks), KNOWLEDGE)
        _learn_rows(pack_rules(variant.rules), self, records)
        return records

    def features(self, variant: Variant) -> np.ndarray:
        out = np.zeros((len(self.ranks), *feature_space(variant).shape), np.int8)
        _describe_rows(pack_rules(variant.rules), self.knowledge(variant), np.zeros(1, _TRAIL), out)
        return out


@cache
def feature_space(variant: Variant) -> spaces.Box:
    return spaces.Box(0, 127, (features.ROWS, features.BY_POSITION + variant.layout.size), np.int8)


def _checked(key: str, given: Any, rows: int, field: Field) -> np.ndarray:
    values, shape = np.asarray(given), (rows, *field.shape)
    if values.size != math.prod(shape) or (
        rows and not 0 <= values.min() <= values.max() <= field.most
    ):
        raise InputError(f"{key} must have shape {shape}, with values from 0 to {field.most}")
    return np.array(values.reshape(shape), np.bool_ if field.binary else np.int8, order="C")


@kernel()
def _learn_rows(packed_rules: np.ndarray, seen: Seen, records: np.ndarray) -> None:
    for row in range(len(records)):
        view = seen.ranks[row], seen.face_down[row], seen.unseen[row]
        learn(packed_rules[0], records[row], view, seen.waste_top[row], seen.stock_count[row])


@kernel()
def _describe_rows(
    packed_rules: np.ndarray, records: np.ndarray, trail: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(records)):
        features.describe_actions(packed_rules[0], records[row], trail[0], out[row])
