"""The settings of a run of `train`. A policy's defaults are those of its algorithm."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar

import numpy as np
import torch

from tripeaks_agents.players.search.network import MOST_STAGES
from tripeaks_agents.soap import Soap
from tripeaks_agents.store import files
from tripeaks_agents.training.algorithms import TriPeaksPPO, TriPeaksQ
from tripeaks_agents.training.environments import GAMES
from tripeaks_agents.training.learner import LAYERS, ROLLOUT_STEPS, Learner
from tripeaks_env.checks import InputError, check_choice, whole_number
from tripeaks_env.core.deals import pool_as_json
from tripeaks_env.core.variants import Variant

DEFAULT_MINUTES = 5.0
OPTIMIZERS = {"adam": torch.optim.Adam, "soap": Soap}
_ROLLOUT = {"n_steps": ROLLOUT_STEPS // GAMES}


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
        check_choice("optimizer", self.learner["optimizer"], OPTIMIZERS)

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
class PolicyRecipe(Recipe):
    """`tripeaks train`. A subclass has the algorithm's keywords in a field named as its `agent`."""

    kind = files.POLICY
    algorithm: ClassVar[type[Learner]]

    actor: Sequence[int] = tuple(LAYERS["pi"])
    critic: Sequence[int] = tuple(LAYERS["vf"])
    reward: str | None = None  # the game's usual one
    num_envs: int = GAMES
    learning_rate: float | None = None  # it falls to 0 over the run
    optimizer: str = "soap"  # or "adam"
    skip_forced: bool = True  # whether a move with no alternative is made without a step
    deal_pool: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("skip_forced", self.skip_forced, (False, True))
        self.reward = self.reward or self.variant.usual_reward
        self.deal_pool = pool_as_json(self.deal_pool)
        if self.learning_rate is None:
            self.learning_rate = self.algorithm.falling_rate(OPTIMIZERS[self.optimizer]).start


@dataclass(kw_only=True)
class QRecipe(PolicyRecipe):
    agent = "q"
    algorithm = TriPeaksQ

    q: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        temperature = list(self.q.get("temperature", TriPeaksQ.usual_temperature))
        self.q = _ROLLOUT | TriPeaksQ.defaults | self.q | {"temperature": temperature}


@dataclass(kw_only=True)
class PpoRecipe(PolicyRecipe):
    agent = "ppo"
    algorithm = TriPeaksPPO
    usual_ppo = _ROLLOUT | TriPeaksPPO.defaults

    ppo: dict[str, Any] = field(default_factory=dict)
    imitation: dict[str, Any] | None = None
    judge: str | None = None  # the teacher, if it is not the default

    def __post_init__(self) -> None:
        super().__post_init__()
        self.ppo = self.usual_ppo | self.ppo


#: `share` is of the run; PPO has the rest. `nodes` are the teacher's.
_LESSONS = {"share": 0.9, "nodes": 0, "temperature": 0.01, "learning_rate": 2e-3, "batch_size": 512}


@dataclass(kw_only=True)
class ImitationRecipe(PpoRecipe):
    """`tripeaks train --imitate`: the policy learns from the search, and then a little from PPO."""

    usual_ppo = PpoRecipe.usual_ppo | {"n_steps": 16, "gae_lambda": 0.7, "ent_coef": 0.03}

    actor: Sequence[int] = (256, 128, 64)
    critic: Sequence[int] = (128, 64)
    reward: str = "win"
    num_envs: int = 1024
    learning_rate: float = 2e-5
    skip_forced: bool = False
    imitation: dict[str, Any] | None = field(default_factory=_LESSONS.copy)


@dataclass(kw_only=True)
class SearchRecipe(Recipe):
    """`tripeaks train-search`.

    A round of self-play carries what is learnt only a few cards back from the end of a game. So
    even a short run needs many rounds, and an optimizer that gains much from each.
    """

    agent = "search"
    kind = files.VALUE

    learning_rate: float | None = None  # it falls to 0 over the run
    optimizer: str = "soap"  # or "adam"
    examples: int = 2_048  # played in each round
    batch_size: int = 256
    epochs: int = 1
    stages: int = 1  # parts of the game with weights of their own
    start_from: str | None = None  # a search agent to go on from

    def __post_init__(self) -> None:
        super().__post_init__()
        self.stages = whole_number(self.stages, "stages", 1, MOST_STAGES)
        self.start_from = self.start_from and os.fspath(self.start_from)
        if self.learning_rate is None:
            self.learning_rate = {"soap": 4e-3, "adam": 2e-3}[self.optimizer]


_RULES = tuple(Variant.of().keywords)
_LENGTH = "steps", "minutes"


_RECIPES: dict[str, Any] = {each.agent: each for each in (QRecipe, PpoRecipe, SearchRecipe)}


def new_recipe(agent: str | None = None, imitate: bool = False, **given: Any) -> Recipe:
    """From the keywords of `train`."""
    if agent is None:
        agent = "ppo" if imitate or given.keys() & {"ppo", "imitation", "judge"} else "q"
    check_choice("agent", agent, ["ppo"] if imitate else _RECIPES)
    recipe = ImitationRecipe if imitate else _RECIPES[agent]
    _check_names(recipe, given)
    rules = {name: given.pop(name) for name in _RULES if name in given}
    return recipe(variant=Variant.of(**rules), **given)


def resumed_recipe(checkpoint: files.Model, given: dict[str, Any]) -> Recipe:
    """A checkpoint's, with a new length if one is given. Nothing else may change."""
    kind = _RECIPES["q" if "q" in checkpoint.settings else "ppo"]
    if checkpoint.description["trains"] == files.VALUE:
        kind = SearchRecipe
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
        wanted = kept | given[name] if name == recipe.agent else given[name]
        as_it_would_be_stored = getattr(replace(recipe, **{name: wanted}), name)
        _check_kept(name, kept, as_it_would_be_stored)
    if given.keys().isdisjoint(_LENGTH):
        return recipe
    return replace(recipe, steps=given.get("steps"), minutes=given.get("minutes"))


def _check_names(recipe: type[Recipe], given: dict[str, Any]) -> None:
    own = [each.name for each in fields(recipe) if each.name != "variant"]
    for name in given:
        check_choice(f"a setting of {recipe.agent}", name, [*own, *_RULES])
        inner = given[name] if name == recipe.agent else {}
        for key, value in {name: given[name], **inner}.items():
            if callable(value):
                raise InputError(
                    f"{key} cannot be a function here, since a checkpoint holds no code. Give a "
                    "number, or use TriPeaksPPO or TriPeaksQ, which take schedules as SB3 does"
                )


def _check_kept(name: str, kept: Any, wanted: Any) -> None:
    if not np.array_equal(kept, wanted):
        raise InputError(f"this run was started with {name}={kept!r:.60}, and keeps it")
