"""Everything that decides how an agent is trained. A default here is the value that is used."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar

import numpy as np

from tripeaks_agents.players.search.network import MOST_STAGES
from tripeaks_agents.soap import Soap
from tripeaks_agents.store import files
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
    variant: Variant = field(default_factory=Variant.of)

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
    def learner(self) -> dict[str, Any]:
        """The settings that a subclass adds."""
        added = fields(self)[len(fields(Recipe)) :]
        values = {each.name: getattr(self, each.name) for each in added}
        return {name: value for name, value in values.items() if value is not None}

    @property
    def description(self) -> dict[str, Any]:
        """As files have it."""
        plan = {"steps": self.steps, "minutes": self.minutes, "seed": self.seed}
        return {"rules": self.variant.keywords, "settings": self.learner, "plan": plan}


@dataclass(kw_only=True)
class PpoRecipe(Recipe):
    """`tripeaks train`."""

    agent = "ppo"
    kind = files.POLICY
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

    agent = "search"
    kind = files.VALUE

    learning_rate: float = 2e-3  # it falls to 0 over the run
    optimizer: str = "adam"  # or "soap"
    examples: int = 16_384  # played for each update
    batch_size: int = 256
    epochs: int = 2
    stages: int = 1  # parts of the game with weights of their own
    start_from: str | None = None  # a search agent to go on from

    def __post_init__(self) -> None:
        super().__post_init__()
        self.stages = whole_number(self.stages, "stages", 1, MOST_STAGES)
        self.start_from = self.start_from and os.fspath(self.start_from)


_RULES = tuple(Variant.of().keywords)
_LENGTH = "steps", "minutes"


def new_recipe(agent: str = "ppo", imitate: bool = False, **given: Any) -> Recipe:
    """From the keywords of `train`."""
    check_choice("agent", agent, ["ppo"] if imitate else ["ppo", "search"])
    recipe: type[Recipe] = ImitationRecipe if imitate else PpoRecipe
    if agent == "search":
        recipe = SearchRecipe
    _check_names(recipe, given)
    rules = {name: given.pop(name) for name in _RULES if name in given}
    return recipe(variant=Variant.of(**rules), **given)


def resumed_recipe(checkpoint: files.Model, given: dict[str, Any]) -> Recipe:
    """A checkpoint's, with a new length if one is given. Nothing else may change."""
    kind = SearchRecipe if checkpoint.description["trains"] == files.VALUE else PpoRecipe
    try:
        stored = checkpoint.description["plan"] | checkpoint.settings
        recipe = kind(variant=checkpoint.variant, **stored)
    except TypeError as error:
        raise InputError(f"the checkpoint in {checkpoint.folder} is damaged ({error})") from None

    given = dict(given)
    if given.pop("imitate", False) and "imitation" not in recipe.learner:
        raise InputError("this run was started without imitate")
    _check_kept("agent", recipe.agent, given.pop("agent", recipe.agent))
    _check_names(kind, given)
    rules = {name: given.pop(name) for name in _RULES if name in given}
    _check_kept("game", recipe.variant, Variant.of(**rules, default=recipe.variant))
    for name in sorted(given.keys() - _LENGTH):
        kept = getattr(recipe, name)
        wanted = kept | given[name] if name == "ppo" else given[name]
        as_it_would_be_stored = getattr(replace(recipe, **{name: wanted}), name)
        _check_kept(name, kept, as_it_would_be_stored)
    if given.keys().isdisjoint(_LENGTH):
        return recipe
    return replace(recipe, steps=given.get("steps"), minutes=given.get("minutes"))


def _check_names(recipe: type[Recipe], given: dict[str, Any]) -> None:
    own = [each.name for each in fields(recipe) if each.name != "variant"]
    for name in given:
        check_choice(f"a setting of {recipe.agent}", name, [*own, *_RULES])


def _check_kept(name: str, kept: Any, wanted: Any) -> None:
    if not np.array_equal(kept, wanted):
        raise InputError(f"this run was started with {name}={kept!r:.60}, and keeps it")
