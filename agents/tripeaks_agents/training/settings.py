"""Everything that decides what a training run does."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from tripeaks_agents import storage
from tripeaks_agents.ppo.model import LEARNING_RATE, NUM_ENVS, PPO_KEYWORDS
from tripeaks_agents.search.network import MOST_STAGES
from tripeaks_env.checks import InputError, check_choice, whole_number
from tripeaks_env.core.pools import as_json, deal_numbers
from tripeaks_env.core.variants import Variant

DEFAULT_MINUTES = 5.0

#: What a new run of PPO changes. The class's own defaults are for checkpoints that name no others.
#: With a rate of 0.01, a policy can collapse.
PPO: dict[str, Any] = {
    "actor": [96, 64],
    "critic": [64, 64],
    "num_envs": 2048,
    "learning_rate": 5e-3,
    "optimizer": "soap",
    "skip_forced": True,
    "ppo": PPO_KEYWORDS | {"n_steps": 8, "batch_size": 2048, "gae_lambda": 0.8, "ent_coef": 0.045},
}
#: What `imitate=True` changes instead.
IMITATE: dict[str, Any] = {
    "actor": [256, 128, 64],
    "reward": "win",
    "learning_rate": 2e-5,
    "optimizer": "soap",
    # `share` is of the run; PPO has the rest.
    "imitation": {
        "share": 0.9,
        "nodes": 0,
        "temperature": 0.01,
        "learning_rate": 2e-3,
        "batch_size": 512,
    },
}
_KINDS = {"ppo": storage.POLICY, "search": storage.VALUE}
#: How files group the settings.
_PLAN = "steps", "minutes", "seed"
_LEARNER = {
    "ppo": (
        "actor",
        "critic",
        "reward",
        "num_envs",
        "learning_rate",
        "ppo",
        "imitation",
        "deal_pool",
        "skip_forced",
        "optimizer",
    ),
    "search": (
        "learning_rate",
        "examples",
        "batch_size",
        "epochs",
        "stages",
        "start_from",
        "optimizer",
    ),
}


@dataclass(kw_only=True)
class RunSettings:
    agent: str = "ppo"  # or "search"
    # A run ends after so many steps or minutes.
    steps: int | None = None
    minutes: float | None = None
    seed: int = 0
    game: str = "tripeaks"
    wrap: bool | None = None
    play_on_king: bool = True
    learning_rate: float = LEARNING_RATE  # it falls to 0 over the run
    optimizer: str = "adam"  # or "soap"

    # For "ppo".
    actor: Sequence[int] = (128, 64)
    critic: Sequence[int] = (128, 64)
    reward: str = "progress"
    num_envs: int = NUM_ENVS
    deal_pool: Any = None
    ppo: dict[str, Any] = field(default_factory=PPO_KEYWORDS.copy)  # keywords for MaskablePPO
    imitation: dict[str, Any] | None = None
    skip_forced: bool = False  # whether a move with no alternative is made without a step

    # For "search".
    examples: int = 16_384
    batch_size: int = 256
    epochs: int = 2
    stages: int = 1  # parts of the game with weights of their own
    start_from: str | None = None  # a search agent to go on from

    def __post_init__(self) -> None:
        if (self.steps is None) == (self.minutes is None):
            raise InputError("give either steps or minutes, not both")
        if self.steps is not None:
            self.steps = whole_number(self.steps, "steps", 1, 2**62)
        elif not isinstance(self.minutes, int | float) or not 0 < self.minutes < math.inf:
            raise InputError(f"minutes must be a positive number, not {self.minutes!r}")
        self.seed = whole_number(self.seed, "seed", 0, 2**32 - 1)
        check_choice("optimizer", self.optimizer, ("adam", "soap"))
        check_choice("skip_forced", self.skip_forced, (False, True))
        self.stages = whole_number(self.stages, "stages", 1, MOST_STAGES)
        self.start_from = self.start_from and os.fspath(self.start_from)
        if self.deal_pool is not None:
            self.deal_pool = as_json(deal_numbers(self.deal_pool, "deal_pool"))

    @classmethod
    def new(cls, agent: str = "ppo", imitate: bool = False, **given: Any) -> "RunSettings":
        check_choice("agent", agent, ["ppo"] if imitate else _KINDS)
        for name in given:
            check_choice(
                f"a setting of {agent}", name, [*_PLAN, *Variant.of().keywords, *_LEARNER[agent]]
            )
        usual = IMITATE if imitate else {"learning_rate": 2e-3} if agent == "search" else PPO
        length: dict[str, Any] = {} if "steps" in given else {"minutes": DEFAULT_MINUTES}
        ppo = usual.get("ppo", PPO_KEYWORDS) | given.get("ppo", {})
        return cls(agent=agent, **usual | length | given | {"ppo": ppo})

    @classmethod
    def stored(cls, description: dict[str, Any], source: Path) -> "RunSettings":
        rules = Variant.stored(description["rules"], source).keywords
        agent = "search" if description.get("trains") == storage.VALUE else "ppo"
        try:
            return cls(agent=agent, **description["plan"], **rules, **description["settings"])
        except TypeError as error:
            raise InputError(f"the checkpoint in {source} is damaged ({error})") from None

    def resumed(self, imitate: bool = False, **given: Any) -> "RunSettings":
        """With a new length, if one is given. Nothing else may change."""
        length = {name: given.pop(name, None) for name in ("steps", "minutes")}
        if imitate and not self.imitation:
            raise InputError("this run was started without imitate")
        kept = {
            "agent": self.agent,
            "seed": self.seed,
            "deal_pool": None,
            "start_from": None,
            **self.variant.keywords,
            **self.learner,
        }
        for name, value in given.items():
            check_choice(f"a setting of {self.agent}", name, kept)
            wanted = (
                kept[name] | value
                if name == "ppo"
                else getattr(replace(self, **{name: value}), name)
            )
            if not np.array_equal(kept[name], wanted):
                raise InputError(
                    f"this run was started with {name}={kept[name]!r:.60}, and keeps it"
                )
        return self if set(length.values()) == {None} else replace(self, **length)

    @property
    def variant(self) -> Variant:
        return Variant.of(self.game, self.wrap, self.play_on_king)

    @property
    def kind(self) -> str:
        return _KINDS[self.agent]

    @property
    def learner(self) -> dict[str, Any]:
        given = (name for name in _LEARNER[self.agent] if getattr(self, name) is not None)
        return {name: getattr(self, name) for name in given}

    @property
    def description(self) -> dict[str, Any]:
        plan = {name: getattr(self, name) for name in _PLAN}
        return {"rules": self.variant.keywords, "settings": self.learner, "plan": plan}
