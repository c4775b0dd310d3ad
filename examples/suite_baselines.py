"""The suite's four baselines: python examples/suite_baselines.py FOLDER [WORKERS]

Run it again to go on after a stop. The report that `suite.baselines()` loads is a copy of FOLDER's.
"""

import sys
from functools import partial
from typing import Any

import torch
from own_network import ScorerPolicy
from sb3_contrib import MaskablePPO

from tripeaks_agents import TriPeaksPPO, TriPeaksQ, suite

#: Every step is a decision, and a rollout has positions from all through the game.
BATCH = {"skip_forced": True, "stagger": True}


def on_our_features(learner: Any, task: suite.Task, seed: int) -> Any:
    model = learner(env=task.make_sb3(2048, features=True, **BATCH), seed=seed)
    return model.learn(task.steps, task.callback(), progress_bar=False)


def own_network(task: suite.Task, seed: int) -> Any:
    network = {"features_extractor_kwargs": {"variant": task.variant}}
    env = task.make_sb3(2048, **BATCH)
    model = TriPeaksPPO(ScorerPolicy, env, seed=seed, policy_kwargs=network)
    return model.learn(task.steps, task.callback(), progress_bar=False)


def stock(task: suite.Task, seed: int) -> Any:
    """With larger minibatches and fewer epochs than SB3's defaults, which take hours a seed."""
    env = task.make_sb3(1024, flatten=True, **BATCH)
    model = MaskablePPO("MlpPolicy", env, n_steps=16, batch_size=1024, n_epochs=2, seed=seed)
    return model.learn(task.steps, task.callback())


METHODS = {
    "TriPeaksQ": partial(on_our_features, TriPeaksQ),
    "TriPeaksPPO": partial(on_our_features, TriPeaksPPO),
    "own network": own_network,
    "MaskablePPO": stock,
}

if __name__ == "__main__":
    torch.set_num_threads(1)
    folder, *workers = sys.argv[1:]
    print(suite.run(METHODS, out=folder, workers=int(*workers or [1])))
