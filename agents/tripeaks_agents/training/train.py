"""`train`: `tripeaks train` and `tripeaks train-search` from Python."""

import os
from pathlib import Path
from typing import Any

import torch

from tripeaks_agents.analysis.judge import Judge, judge_for
from tripeaks_agents.support.folders import alone_in
from tripeaks_agents.training.learner import torch_set_up
from tripeaks_agents.training.models import check_device
from tripeaks_agents.training.policy import train_policy
from tripeaks_agents.training.recipes import Recipe
from tripeaks_agents.training.runs import Run
from tripeaks_agents.training.value import first_weights, train_value
from tripeaks_env.checks import InputError, check_choice, whole_number
from tripeaks_env.core.variants import GameLike
from tripeaks_env.engine.settings import Settings
from tripeaks_env.files import PathLike

_AN_OBJECT = "(an object)"  # what a checkpoint keeps of a judge that has no name


def train(
    folder: PathLike,
    *,
    resume: bool = False,
    device: str = "auto",
    threads: int = 1,
    progress: bool | None = None,
    judge: Any = None,
    **settings: Any,
) -> Run:
    """Train an agent, with checkpoints: `tripeaks train` and `tripeaks train-search` from Python.

    Args:
        folder: Where to write the agent, its checkpoint and its learning curve. It must be new or
            empty, unless you resume.
        resume: Continue from the folder's checkpoint. `steps` or `minutes` is then the new total.
        device: The torch device. `"auto"` takes a CUDA GPU if there is one.
        threads: The number of CPU threads for torch.
        progress: Whether to show a progress bar. By default there is one only in a notebook.
        judge: The teacher for `imitate=True`, as for `diagnose`. A folder or a name is kept for
            resuming, and an agent itself must be given again.
        **settings: `steps` or `minutes` (5 minutes by default); `seed`; the rules `game`, `wrap`
            and `play_on_king`; `agent`, which is `"q"` for `TriPeaksQ` (the default), `"ppo"` for
            `TriPeaksPPO`, or `"search"` to train a value network in place of a policy;
            `imitate=True` to learn from `search` before PPO; and any hyperparameter in the
            manual's page on training, such as `learning_rate` or `num_envs`.

    Returns:
        The run, with its `folder`, `steps`, `seconds` and `curve`. `load` and `evaluate` take it.

    Examples:
        >>> from tripeaks_agents import evaluate, train
        >>> run = train("runs/small", steps=4_096, num_envs=256, seed=1)
        >>> results = evaluate({"mine": run}, 100, first_deal=1_000_000)
    """
    folder = Path(folder).expanduser()
    given = {k: v for k, v in settings.items() if v is not None}
    given = _settings_of(given.get("game")) | given
    threads = whole_number(threads, "threads", 1, 256)
    check_device(device)
    opened = Run.resume if resume else Run.begin
    # Checked first, so that bad input leaves no folder behind.
    if judge is not None:
        given["judge"] = os.fspath(judge) if isinstance(judge, str | os.PathLike) else _AN_OBJECT
    planned = opened(folder, given).settings
    if planned.agent == "search" and not resume:
        first_weights(planned)
    teacher = _teacher_for(planned, judge)
    with alone_in(folder, "training"), torch_set_up(threads):
        run = opened(folder, given)
        run.progress = progress
        torch.manual_seed(run.settings.seed)
        if run.done == 1:
            run.publish_checkpoint()  # it may have been killed before it wrote the model
        elif run.settings.agent == "search":
            train_value(run)
        else:
            train_policy(run, device, teacher)
    return run


def _settings_of(game: GameLike | None) -> dict[str, Any]:
    """Of an environment that is given as the game. A policy makes no illegal move."""
    taken = "reward", "deal_pool", "skip_forced"
    unusual = Settings.given(
        game, honoured=(*taken, "illegal_action", "observation", "max_states")
    ).unusual
    check_choice("the observation for train", unusual.get("observation", "counts"), ["counts"])
    return {name: unusual[name] for name in taken if name in unusual}


def _teacher_for(recipe: Recipe, judge: Any) -> Judge | None:
    stored = recipe.learner.get("judge")
    if "imitation" not in recipe.learner:
        if stored:
            raise InputError("judge is the teacher for imitation: pass imitate=True")
        return None
    if stored == _AN_OBJECT and judge is None:
        raise InputError("this run was started with a judge of your own: give it again")
    return judge_for(recipe.variant, "imitation", stored if judge is None else judge)
