"""Brings what an earlier release stored up to date, as it is read. Nothing else knows of versions.

Files that have only a name for a layout of the user's own need no step here: `Variant` finds it
once `register_layout` has been called.
"""

from typing import Any

import numpy as np

from tripeaks_env.core.deals import DEAL_COUNT
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.spaces import GameDiscrete

POLICY = "tripeaks-policy"
VALUE = "tripeaks-value"
CHECKPOINT = "tripeaks-checkpoint"
RESULTS = "tripeaks-results"
#: What this release writes.
VERSIONS = {POLICY: 4, VALUE: 5, CHECKPOINT: 4, RESULTS: 3}

Tensors = dict[str, np.ndarray]
Description = dict[str, Any]


def has_checksum(description: Description) -> bool:
    return description["version"] > 1


def upgraded_model(
    tensors: Tensors, description: Description, variant: Variant
) -> tuple[Tensors, Description]:
    if description["format"] == VALUE and description["version"] < 3:
        return _in_one_stage(tensors, variant), description | {"reflects": False}
    if "q" in description["settings"] and "temperature" not in description:
        return tensors, description | {"temperature": _last_temperature(description)}
    return tensors, description


def _last_temperature(description: Description) -> float:
    """Where the schedule of `train` stood at the last update, before that was stored."""
    settings = description["settings"]
    plan = description["plan"]
    if plan["steps"]:
        rollout = settings["q"]["n_steps"] * settings["num_envs"]
        done = max(description["steps"] - rollout, 0) / plan["steps"]
    else:
        done = description["seconds"] / 60 / plan["minutes"]
    return float(np.interp(done, [0, 1], settings["q"]["temperature"]))


def upgraded_checkpoint(
    tensors: Tensors, description: Description, variant: Variant
) -> tuple[Tensors, Description]:
    description = {"trains": POLICY, "measured": {}} | description
    # Before these were settings.
    description["settings"] = {"optimizer": "adam"} | description["settings"]
    if description["trains"] == POLICY:
        description["settings"] = {"skip_forced": False} | description["settings"]
    elif description["version"] < 3:
        tensors = _in_one_stage(tensors, variant)
        description["measured"] = {"reflects": False}
    return tensors, description


def _in_one_stage(tensors: Tensors, variant: Variant) -> Tensors:
    """A value network from before there were stages, `places`, or reading the ranks in reverse."""
    staged = {name: tensor[None] if tensor.ndim else tensor for name, tensor in tensors.items()}
    width = np.size(tensors.get("out", ()))
    return staged | {"places": np.zeros((1, variant.layout.size, width), np.float32)}


def upgraded_results(table: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """`table` has the values of each column. None stands for what was not recorded."""
    version = max(table["format_version"])
    size = len(table["format_version"])
    added: dict[str, list[Any]] = {}
    if version < 3:
        added |= {column: [None] * size for column in ("layout", "judge", "check")}
        added["sees_every_card"] = [False] * size
    if version < 2:
        added |= {column: [None] * size for column in ("score", "luck", "greedy_luck")}
        added |= {"run": [1] * size, "note": [""] * size, "rows": [size] * size}
        agents = list(dict.fromkeys(table["agent"]))
        pairs = zip(table["agent"], table["deal"], strict=True)
        added["row"] = [agents.index(agent) * DEAL_COUNT + deal for agent, deal in pairs]
    return table | added


def upgraded_policy_keywords(action_space: Any, keywords: dict[str, Any]) -> dict[str, Any]:
    """For `TriPeaksPolicy`. An SB3 zip with a plain action space is from a release that ignored
    these keywords, and that took an empty `net_arch` for the default."""
    if isinstance(action_space, GameDiscrete):
        return keywords
    ignored = "activation_fn", "ortho_init", "features_extractor_class", "share_features_extractor"
    kept = {name: value for name, value in keywords.items() if name not in ignored}
    return kept | {"net_arch": keywords.get("net_arch") or None}
