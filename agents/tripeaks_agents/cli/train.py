import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from tripeaks_agents.cli import options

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
    agent: Annotated[
        str | None, Option(metavar="[q|ppo]", help="TriPeaksQ, the default, or TriPeaksPPO.")
    ] = None,
    imitate: Annotated[bool, Option("--imitate", help="Learn from `search` before PPO.")] = False,
    judge: options.Judge = None,
    game: options.GameName = None,
    wrap: options.Wrap = None,
    play_on_king: options.PlayOnKing = None,
    deal_pool: Annotated[
        str | None, Option(metavar="A:B", help="Train only on deals A to B-1.")
    ] = None,
    device: Annotated[str, Option(metavar="[auto|cpu|cuda]", help="For torch.")] = "auto",
    threads: Threads = 1,
) -> None:
    """Train a policy, with dueling Q(λ) or with PPO."""
    _train(**locals())


def train_search(
    out: Out,
    steps: Steps = None,
    minutes: Minutes = None,
    seed: Seed = None,
    resume: Resume = False,
    game: options.GameName = None,
    wrap: options.Wrap = None,
    play_on_king: options.PlayOnKing = None,
    start_from: Annotated[
        str | None, Option(metavar="AGENT", help="Begin with this search agent's weights.")
    ] = None,
    stages: Annotated[
        int | None, Option(help="Parts of the game with weights of their own: 1 to 4.")
    ] = None,
    learning_rate: Annotated[float | None, Option(help="At the start; 0.004 by default.")] = None,
    threads: Threads = 1,
) -> None:
    """Train the value network of a search agent."""
    _train(agent="search", **locals())


def _train(out: Path, **settings: Any) -> None:
    from tripeaks_agents.training.train import train

    try:
        run = train(out, progress=True, **settings)
    except KeyboardInterrupt:
        print("Stopped. Go on with --resume.", file=sys.stderr)
        raise
    print(f"The run is complete: {run.steps:,} steps in {run.seconds:.0f} s. Compare it with:")
    print(f"  tripeaks evaluate greedy {shlex.quote(str(run.folder))}")
