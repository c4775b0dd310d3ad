"""Everything that decides how an agent is trained. A default here is the value that is used."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from tripeaks_agents import storage
from tripeaks_agents.soap import Soap
from tripeaks_env.checks import InputError, check_choice, needs_extra, whole_number
from tripeaks_env.core.deals import pool_as_json
from tripeaks_env.core.variants import Variant

with needs_extra("train"):
    from stable_baselines3.common.utils import LinearSchedule

DEFAULT_MINUTES = 5.0

# With a higher rate or less entropy, many runs stop trying a draw while a card fits, and never
# learn when one is right: that costs two points.
PPO_KEYWORDS = {
    "n_steps": 16,
    "batch_size": 1024,
    "n_epochs": 1,
    "gamma": 1.0,
    "gae_lambda": 0.7,
    "ent_coef": 0.03,
}
# The rate does not fall to 0: a call's last update has the last rate, and may be its only one.
PPO_SETTINGS: dict[str, Any] = PPO_KEYWORDS | {"learning_rate": LinearSchedule(1.5e-3, 3e-4, 1)}
"""Arguments for `MaskablePPO` with the Adam optimizer and about 1,024 sub-environments.

With fewer, raise `n_steps` so that a rollout still has 16,384 steps. The learning rate falls from
0.0015 to 0.0003 over each call of `learn`.

Examples:
    >>> from sb3_contrib import MaskablePPO
    >>> from tripeaks_agents import PPO_SETTINGS, FeatureVecEnv, TriPeaksPolicy
    >>> model = MaskablePPO(TriPeaksPolicy, FeatureVecEnv(256), **PPO_SETTINGS | {"n_steps": 64})
"""
#: For `load_sb3`. A finished policy is better than its critic, so it learns from real outcomes
#: alone, slowly, and with no bonus for trying other moves.
FINE_TUNING = {"learning_rate": 1e-5, "ent_coef": 0.0, "gae_lambda": 1.0}


@dataclass(kw_only=True)
class Recipe:
    """What every run of `train` has. It ends after so many steps or minutes."""

    agent: ClassVar[str]
    kind: ClassVar[str]  # the format of the weights

    steps: int | None = None
    minutes: float | None = None
    seed: int = 0
    game: str = "tripeaks"
    wrap: bool | None = None
    play_on_king: bool = True

    def __post_init__(self) -> None:
        if self.steps is not None and self.minutes is not None:
            raise InputError("give either steps or minutes, not both")
        if self.steps is not None:
            self.steps = whole_number(self.steps, "steps", 1, 2**62)
        elif self.minutes is None:
            self.minutes = DEFAULT_MINUTES
        elif not isinstance(self.minutes, int | float) or not 0 < self.minutes < math.inf:
            raise InputError(f"minutes must be a positive number, not {self.minutes!r}")
        self.seed = whole_number(self.seed, "seed", 0, 2**32 - 1)
        check_choice("optimizer", self.learner["optimizer"], ("adam", "soap"))

    @property
    def variant(self) -> Variant:
        return Variant.of(self.game, self.wrap, self.play_on_king)

    @property
    def learner(self) -> dict[str, Any]:
        """The settings that a subclass adds."""
        own = (each.name for each in fields(self)[len(fields(Recipe)) :])
        return {name: getattr(self, name) for name in own if getattr(self, name) is not None}

    @property
    def description(self) -> dict[str, Any]:
        """As files have it."""
        plan = {"steps": self.steps, "minutes": self.minutes, "seed": self.seed}
        return {"rules": self.variant.keywords, "settings": self.learner, "plan": plan}


@dataclass(kw_only=True)
class PpoRecipe(Recipe):
    """`tripeaks train`."""

    agent, kind = "ppo", storage.POLICY
    usual_ppo = {"n_steps": 8, "batch_size": 1024, "gae_lambda": 0.8, "ent_coef": 0.045}  # noqa: RUF012

    actor: Sequence[int] = (96, 64)
    critic: Sequence[int] = (64, 64)
    reward: str = "progress"
    num_envs: int = 2048
    learning_rate: float = 7e-3  # it falls to 0 over the run; at 0.01, a policy can collapse
    optimizer: str = "soap"  # or "adam"
    skip_forced: bool = True  # whether a move with no alternative is made without a step
    ppo: dict[str, Any] = field(default_factory=dict)  # over `usual_ppo`, over PPO_KEYWORDS
    imitation: dict[str, Any] | None = None
    deal_pool: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("skip_forced", self.skip_forced, (False, True))
        self.ppo = PPO_KEYWORDS | self.usual_ppo | self.ppo
        self.deal_pool = pool_as_json(self.deal_pool)


SOAP_SETTINGS: dict[str, Any] = PpoRecipe().ppo | {
    "learning_rate": LinearSchedule(PpoRecipe.learning_rate, 2e-4, 1),
    "policy_kwargs": {
        "optimizer_class": Soap,
        "net_arch": {"pi": list(PpoRecipe.actor), "vf": list(PpoRecipe.critic)},
    },
}
"""The hyperparameters of `tripeaks train`, as arguments for `MaskablePPO` in your own script.

They are meant for about 2,048 sub-environments and the callback `FallingEntropy`. They choose the
`Soap` optimizer, and a learning rate that falls from 0.007 to 0.0002 over each call of `learn`.

Examples:
    >>> from sb3_contrib import MaskablePPO
    >>> from tripeaks_agents import SOAP_SETTINGS, FeatureVecEnv, TriPeaksPolicy
    >>> model = MaskablePPO(TriPeaksPolicy, FeatureVecEnv(2048), **SOAP_SETTINGS)
"""

#: `share` is of the run; PPO has the rest. `nodes` are the teacher's.
_LESSONS = {"share": 0.9, "nodes": 0, "temperature": 0.01, "learning_rate": 2e-3, "batch_size": 512}


@dataclass(kw_only=True)
class ImitationRecipe(PpoRecipe):
    """`tripeaks train --imitate`: the policy learns from the search, and then a little from PPO."""

    usual_ppo = PPO_KEYWORDS

    actor: Sequence[int] = (256, 128, 64)
    critic: Sequence[int] = (128, 64)
    reward: str = "win"
    num_envs: int = 1024
    learning_rate: float = 2e-5
    skip_forced: bool = False
    imitation: dict[str, Any] | None = field(default_factory=_LESSONS.copy)


@dataclass(kw_only=True)
class SearchRecipe(Recipe):
    """`tripeaks train-search`."""

    agent, kind = "search", storage.VALUE

    learning_rate: float = 2e-3  # it falls to 0 over the run
    optimizer: str = "adam"  # or "soap"
    examples: int = 16_384  # played for each update
    batch_size: int = 256
    epochs: int = 2
    stages: int = 1  # parts of the game with weights of their own
    start_from: str | None = None  # a search agent to go on from

    def __post_init__(self) -> None:
        super().__post_init__()
        self.stages = whole_number(self.stages, "stages", 1, storage.MOST_STAGES)
        self.start_from = self.start_from and os.fspath(self.start_from)


def new_recipe(agent: str = "ppo", imitate: bool = False, **given: Any) -> Recipe:
    check_choice("agent", agent, ["ppo"] if imitate else ["ppo", "search"])
    recipe = SearchRecipe if agent == "search" else ImitationRecipe if imitate else PpoRecipe
    for name in given:
        check_choice(f"a setting of {agent}", name, [each.name for each in fields(recipe)])
    return recipe(**given)


def resumed_recipe(saved: dict[str, Any], folder: Path, given: dict[str, Any]) -> Recipe:
    """A checkpoint's, with a new length if one is given. Nothing else may change."""
    rules, is_search = Variant.stored(saved["rules"], folder), saved.get("trains") == storage.VALUE
    # What a checkpoint that does not name these settings was trained with.
    older: Any = {} if is_search else {"optimizer": "adam", "skip_forced": False}
    try:
        stored = older | saved["plan"] | rules.keywords | saved["settings"]
        recipe: Any = (SearchRecipe if is_search else PpoRecipe)(**stored)
    except TypeError as error:
        raise InputError(f"the checkpoint in {folder} is damaged ({error})") from None
    if given.get("imitate") and "imitation" not in recipe.learner:
        raise InputError("this run was started without imitate")
    kept, length = {"agent": recipe.agent, **vars(recipe)}, ("steps", "minutes")
    for name in sorted(given.keys() - {"imitate", *length}):
        check_choice(f"a setting of {recipe.agent}", name, kept)
        wanted = kept[name] | given[name] if name == "ppo" else given[name]
        if name != "agent":  # as the recipe would store it
            wanted = getattr(replace(recipe, **{name: wanted}), name)
        if not np.array_equal(kept[name], wanted):
            raise InputError(f"this run was started with {name}={kept[name]!r:.60}, and keeps it")
    new_length = {name: given.get(name) for name in length}
    return replace(recipe, **new_length) if given.keys() & length else recipe
