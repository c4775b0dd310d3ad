"""What every training run has: checkpoints, a learning curve and a progress bar."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tripeaks_agents.store import files
from tripeaks_agents.support.folders import LOCK_FILE
from tripeaks_agents.support.signals import stop_signals
from tripeaks_agents.training.models import load_weights, weights_of
from tripeaks_agents.training.recipes import new_recipe, resumed_recipe
from tripeaks_env.checks import needs_extra
from tripeaks_env.files import unless_in_use, write_bytes
from tripeaks_env.progress import progress_bar

with needs_extra("train"):
    import torch
    from torch.nn import Module
    from torch.optim import Optimizer
    from torch.utils.tensorboard import SummaryWriter

CHECKPOINT_SECONDS = 20
CURVE_POINTS = 200
_SO_FAR = "steps", "seconds", "curve", "measured"

#: Takes an update's steps, win rate and losses, and says whether to go on.
OnUpdate = Callable[[int, float, dict[str, float]], bool]


@dataclass
class Run:
    folder: Path
    settings: Any = field(repr=False)  # a Recipe
    steps: int = 0
    seconds: float = 0.0
    curve: list[dict[str, float]] = field(default_factory=list, repr=False)
    #: The checkpoint that this run goes on from, if any.
    restored: files.Model | None = field(default=None, repr=False)
    progress: bool | None = field(default=False, repr=False)
    #: What the learner has measured of its network, to be stored with it.
    measured: dict[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def begin(cls, folder: Path, given: dict[str, Any]) -> "Run":
        settings = new_recipe(**given)
        there = set(folder.glob("*")) - {folder / LOCK_FILE}
        if folder.is_file() or any(path.suffix != ".partial" for path in there):
            raise FileExistsError(f"{folder} is in use: choose another folder, or pass resume=True")
        return cls(folder, settings)

    @classmethod
    def resume(cls, folder: Path, given: dict[str, Any]) -> "Run":
        checkpoint = files.read_checkpoint(folder)
        so_far = {key: checkpoint.description[key] for key in _SO_FAR}
        return cls(folder, resumed_recipe(checkpoint, given), restored=checkpoint, **so_far)

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def done(self) -> float:
        """The share of the run that is behind us."""
        if self.settings.steps:
            return min(self.steps / self.settings.steps, 1)
        return min(self.seconds / 60 / (self.settings.minutes or 1), 1)

    @contextmanager
    def learning(self, network: Module, optimizer: Optimizer) -> Iterator[OnUpdate]:
        """Restore the checkpoint, keep it up to date, and give the learner a way to report."""
        self._restore(network, optimizer)
        self._save(network, optimizer)
        started = time.monotonic() - self.seconds
        saved_at = self.seconds
        charted = int(self.done * CURVE_POINTS)
        rates: list[float] = []

        def report(steps: int, win_rate: float, losses: dict[str, float]) -> bool:
            nonlocal charted, saved_at
            self.steps += steps
            self.seconds = time.monotonic() - started
            for name, value in losses.items():
                board.add_scalar(name, value, self.steps)
            if not math.isnan(win_rate):
                rates.append(win_rate)
            if rates and int(self.done * CURVE_POINTS) > charted:
                charted = int(self.done * CURVE_POINTS)
                mean = sum(rates) / len(rates)
                point = {"steps": self.steps, "seconds": round(self.seconds, 1)}
                self.curve.append(point | {"win_rate": round(mean, 4)})
                board.add_scalar("rollout/win_rate", mean, self.steps)
                with suppress(OSError):  # the terminal may have gone
                    show(self.done, f"{self.steps:,} steps, winning {mean:.1%}")
                rates.clear()
            if self.seconds - saved_at >= CHECKPOINT_SECONDS:
                self._save(network, optimizer)
                saved_at = self.seconds
            return self.done < 1 and not interrupted.is_set()

        with (
            SummaryWriter(str(self.folder / "tensorboard"), purge_step=self.steps + 1) as board,
            progress_bar("training", 1, self.progress) as show,
            _deferred_interrupt() as interrupted,
        ):
            yield report
            self._save(network, optimizer, is_last=True)
        if self.done < 1:
            raise KeyboardInterrupt

    def _save(self, network: Module, optimizer: Optimizer, is_last: bool = False) -> None:
        """A file that is in use waits for the next time. The last checkpoint is kept beside it."""
        weights = weights_of(network)
        moments = {
            f"optimizer.{name}.{key}": tensor.cpu().numpy()
            for name, parameter in network.named_parameters()
            for key, tensor in optimizer.state.get(parameter, {}).items()
        }
        extra = {"trains": self.settings.kind, "curve": self.curve, "measured": self.measured}
        with unless_in_use(files.CHECKPOINT_FILE):
            files.save_checkpoint(self.folder, weights | moments, self._facts() | extra, is_last)
        self._publish(weights, is_last)

    def publish_checkpoint(self) -> None:
        tensors = self.restored.tensors.items() if self.restored else ()
        self._publish(
            {name: each for name, each in tensors if not name.startswith("optimizer.")}, True
        )

    def _facts(self) -> dict[str, Any]:
        return self.settings.description | {"steps": self.steps, "seconds": round(self.seconds, 1)}

    def _publish(self, weights: files.Tensors, is_last: bool) -> None:
        rows = ("{steps},{seconds},{win_rate}\n".format(**point) for point in self.curve)
        table = "".join(["steps,seconds,win_rate\n", *rows])
        with unless_in_use("curve.csv"):  # the checkpoint has the whole curve
            write_bytes(self.folder / "curve.csv", table.encode(), overwrite=True, precious=False)
        facts = self._facts() | self.measured
        with unless_in_use("the agent"):
            files.save_model(self.folder, self.settings.kind, weights, facts, precious=False)
            return
        if is_last:  # a run must not seem to end well while its folder holds an earlier agent
            raise PermissionError(
                f"the agent in {self.folder} is in use. The run is safe in its checkpoint: close "
                "the program that has the file open, and pass resume=True"
            )

    def _restore(self, network: Module, optimizer: Optimizer) -> None:
        if self.restored is None:
            return
        load_weights(network, self.restored)
        state: dict[int, dict[str, torch.Tensor]] = {}
        for index, name in enumerate(dict(network.named_parameters())):
            for stored, moment in self.restored.tensors.items():
                owner, _, key = stored.rpartition(".")
                if owner == f"optimizer.{name}":
                    state.setdefault(index, {})[key] = torch.tensor(moment)
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Let a signal to stop wait for the end of an update, so that what is saved is whole."""
    interrupted = threading.Event()
    on_main_thread = threading.current_thread() is threading.main_thread()  # only it gets signals
    signals = stop_signals() if on_main_thread else []
    usual = [signal.signal(number, lambda *_: interrupted.set()) for number in signals]
    try:
        yield interrupted
    finally:
        for number, handler in zip(signals, usual, strict=True):
            signal.signal(number, handler)
