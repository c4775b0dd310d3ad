import shlex
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from tripeaks_agents.cli import options
from tripeaks_env.core.variants import Variant

DEFAULT_MINUTES = 5.0

Out = Annotated[Path, Option(metavar="FOLDER", help="For the agent, its checkpoint and its curve.")]
Steps = Annotated[int | None, Option(help="The run's length; with a seed it repeats exactly.")]
Minutes = Annotated[float | None, Option(help="Or its length in time; 5 by default.")]
Seed = Annotated[int | None, Option(help="0 by default.")]
Resume = Annotated[bool, Option("--resume", help="Go on from the folder's checkpoint.")]
Threads = Annotated[int, Option(min=1, max=256, help="CPU threads for torch.")]


def train(
    out: Out,
    steps: Steps = None,
    minutes: Minutes = None,
    seed: Seed = None,
    resume: Resume = False,
    imitate: Annotated[bool, Option("--imitate", help="Learn from `search` before PPO.")] = False,
    game: Annotated[str | None, Option(help="tripeaks (the default) or golf.")] = None,
    wrap: options.Wrap = None,
    play_on_king: Annotated[bool | None, Option(help="A card may go on a King.")] = None,
    device: Annotated[str, Option(help="auto takes a GPU if there is one; or cpu, cuda…")] = "auto",
    threads: Threads = 1,
) -> None:
    """Train a policy with MaskablePPO."""
    from tripeaks_agents.ppo import imitation, training
    from tripeaks_agents.storage import POLICY

    settings = training.SETTINGS | (imitation.SETTINGS if imitate else {})
    rules = {"game": game, "wrap": wrap, "play_on_king": play_on_king}
    run = _open(out, POLICY, settings, rules, steps, minutes, seed, resume)
    if imitate and "imitation" not in run.settings:
        raise ValueError(f"{out} was started without --imitate")
    _finish(run, lambda: training.train_policy(run, device), threads)


def train_search(
    out: Out,
    steps: Steps = None,
    minutes: Minutes = None,
    seed: Seed = None,
    resume: Resume = False,
    wrap: options.Wrap = None,
    threads: Threads = 1,
) -> None:
    """Train the value network of a search agent."""
    from tripeaks_agents.search import training
    from tripeaks_agents.storage import VALUE

    run = _open(out, VALUE, training.SETTINGS, {"wrap": wrap}, steps, minutes, seed, resume)
    _finish(run, lambda: training.train_value(run), threads)


def _open(
    out: Path,
    kind: str,
    settings: dict[str, Any],
    rules: dict[str, Any],
    steps: int | None,
    minutes: float | None,
    seed: int | None,
    resume: bool,
) -> Any:
    from tripeaks_agents.runs import Plan, Run

    rules = {key: value for key, value in rules.items() if value is not None}
    has_length = steps is not None or minutes is not None
    plan = Plan(steps, minutes if has_length else DEFAULT_MINUTES, seed or 0)
    if not resume:
        return Run.begin(out, kind, plan, Variant.of(**rules).keywords, settings)
    run = Run.resume(out, kind)
    variant = Variant.stored(run.rules, out)
    if run.rules | rules != run.rules or seed not in (None, run.plan.seed):
        raise ValueError(
            f"{out} was started on {variant} with seed {run.plan.seed}, and keeps them"
        )
    if has_length:
        run.plan = replace(plan, seed=run.plan.seed)
    return run


def _finish(run: Any, learn: Callable[[], None], threads: int) -> None:
    import torch

    if run.done == 1:
        print(f"{run.folder} has run its length already; give a greater total to go on.")
        return
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # the optimizer's tiniest numbers are very slow on a CPU
    try:
        learn()
    except KeyboardInterrupt:
        print(f"Stopped at {run.steps:,} steps. Go on with --resume.", file=sys.stderr)
        raise
    rules = run.rules
    flags = "" if rules["game"] == "tripeaks" else f" --game {rules['game']}"
    if rules["wrap"] != Variant.of(rules["game"]).wrap:
        flags += " --wrap" if rules["wrap"] else " --no-wrap"
    flags += "" if rules["play_on_king"] else " --no-play-on-king"
    print(f"Trained for {run.steps:,} steps in {run.seconds:.0f} s. Compare it with:")
    print(f"  tripeaks evaluate greedy {shlex.quote(str(run.folder))}{flags}")
