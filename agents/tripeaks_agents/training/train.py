"""`train`: `tripeaks train` and `tripeaks train-search` from Python."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from tripeaks_agents.ppo.model import check_device
from tripeaks_agents.training.ppo import train_policy
from tripeaks_agents.training.runs import LOCK_FILE, Run
from tripeaks_agents.training.value import first_weights, train_value
from tripeaks_env.checks import InputError, whole_number
from tripeaks_env.files import PathLike


def train(
    folder: PathLike,
    *,
    resume: bool = False,
    device: str = "auto",
    threads: int = 1,
    progress: bool | None = None,
    **settings: Any,
) -> Run:
    """Train an agent into a folder, which `load` and `evaluate` then take.

    `settings` are `imitate` and the fields of a `Recipe`: `steps` or `minutes`, `seed`, `game`,
    `wrap`, `play_on_king`, `agent` and the learner's own. With `resume`, a length is the new total.
    """
    folder, given = Path(folder).expanduser(), {k: v for k, v in settings.items() if v is not None}
    threads = whole_number(threads, "threads", 1, 256)
    check_device(device)
    opened = Run.resume if resume else Run.begin
    # Checked first, so that bad input leaves no folder behind.
    if (planned := opened(folder, given).settings).agent == "search" and not resume:
        first_weights(planned)
    with _alone_in(folder), _torch_set_up(threads):
        run = opened(folder, given)
        run.progress = progress
        torch.manual_seed(run.settings.seed)
        if run.done == 1:
            run.publish_checkpoint()  # it may have been killed before it wrote the model
        elif run.settings.agent == "search":
            train_value(run)
        else:
            train_policy(run, device)
    return run


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK_FILE).acquire(timeout=0)
    except Timeout:
        raise InputError(f"another training is running in {folder}") from None
    with lock:
        for left_by_a_kill in folder.glob(".*.partial"):
            left_by_a_kill.unlink()
        yield


@contextmanager
def _torch_set_up(threads: int) -> Iterator[None]:
    usual = torch.get_num_threads()
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # the optimizer's tiniest numbers are very slow on a CPU
    try:
        yield
    finally:
        torch.set_num_threads(usual)
        torch.set_flush_denormal(False)
