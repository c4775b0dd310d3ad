"""`train`: `tripeaks train` and `tripeaks train-search` from Python."""

from pathlib import Path
from typing import Any

from tripeaks_agents.training.runs import Run
from tripeaks_agents.training.settings import RunSettings
from tripeaks_env.checks import whole_number
from tripeaks_env.extras import needs_extra
from tripeaks_env.files import PathLike

with needs_extra("train"):
    import torch


def train(
    folder: PathLike,
    *,
    resume: bool = False,
    device: str = "auto",
    threads: int = 1,
    progress: bool = False,
    **settings: Any,
) -> Run:
    """Train an agent into a folder, which `load` and `evaluate` then take.

    `settings` are `imitate` and the fields of `RunSettings`: `steps` or `minutes`, `seed`, `game`,
    `wrap`, `play_on_king`, `agent` and the learner's own. With `resume`, a length is the new total.
    """
    folder, given = Path(folder).expanduser(), {k: v for k, v in settings.items() if v is not None}
    run = Run.resume(folder, given) if resume else Run.begin(folder, RunSettings.new(**given))
    usual_threads, run.progress = torch.get_num_threads(), progress
    if run.done == 1:
        return run
    torch.set_num_threads(whole_number(threads, "threads", 1, 256))
    torch.set_flush_denormal(True)  # the optimizer's tiniest numbers are very slow on a CPU
    torch.manual_seed(run.settings.seed)
    try:
        if run.settings.agent == "search":
            from tripeaks_agents.training.value import train_value

            train_value(run)
        else:
            from tripeaks_agents.training.ppo import train_policy

            train_policy(run, device)
    finally:
        torch.set_num_threads(usual_threads)
        torch.set_flush_denormal(False)
    return run
