"""What every training run has: a plan, checkpoints, a learning curve and a progress bar."""

import csv
import io
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tripeaks_agents import storage
from tripeaks_agents.progress import progress_bar
from tripeaks_env.extras import needs_extra
from tripeaks_env.files import write_bytes

with needs_extra("train"):
    import torch
    from torch.utils.tensorboard import SummaryWriter

CHECKPOINT_SECONDS = 20
CURVE_POINTS = 200


@dataclass(frozen=True)
class Plan:
    """A run ends after `steps` or after `minutes`."""

    steps: int | None = None
    minutes: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        lengths = [length for length in (self.steps, self.minutes) if length is not None]
        if len(lengths) != 1:
            raise ValueError("give either --steps or --minutes, not both")
        if not 0 < lengths[0] < math.inf:
            raise ValueError(f"a run's length must be a positive number, not {lengths[0]}")
        if not 0 <= self.seed < 2**32:
            raise ValueError(f"--seed must be from 0 to {2**32 - 1}, not {self.seed}")


@dataclass
class Run:
    folder: Path
    kind: str
    plan: Plan
    rules: dict[str, Any]
    settings: dict[str, Any]
    curve: list[dict[str, float]]
    steps: int = 0
    seconds: float = 0.0
    #: The checkpoint that this run goes on from, if any.
    restored: storage.Tensors | None = None

    @classmethod
    def begin(
        cls, folder: Path, kind: str, plan: Plan, rules: dict[str, Any], settings: dict[str, Any]
    ) -> "Run":
        if folder.is_file() or any(path.suffix != ".partial" for path in folder.glob("*")):
            raise FileExistsError(f"{folder} is in use: choose another folder, or pass --resume")
        return cls(folder, kind, plan, rules, settings, [])

    @classmethod
    def resume(cls, folder: Path, kind: str) -> "Run":
        tensors, saved = storage.read_checkpoint(folder)
        if saved.get("trains") != kind:
            raise ValueError(f"{folder} holds a {saved.get('trains')} run, not a {kind} run")
        try:
            return cls(
                folder,
                kind,
                Plan(**saved["plan"]),
                saved["rules"],
                saved["settings"],
                saved["curve"],
                int(saved["steps"]),
                float(saved["seconds"]),
                tensors,
            )
        except (KeyError, TypeError) as error:
            raise ValueError(f"the checkpoint in {folder} is damaged ({error})") from None

    @property
    def done(self) -> float:
        """The share of the plan that is behind us."""
        if self.plan.steps:
            return min(self.steps / self.plan.steps, 1)
        return min(self.seconds / 60 / (self.plan.minutes or 1), 1)

    def drive(
        self,
        network: torch.nn.Module,
        optimizer: torch.optim.Optimizer,
        learn_a_little: Callable[[], tuple[int, float]],
    ) -> None:
        """Learn to the end of the plan. Each call returns its steps and its latest win rate."""
        self._restore(network, optimizer)
        self._save(network, optimizer)
        started, saved_at, rates = time.monotonic() - self.seconds, self.seconds, []
        charted = int(self.done * CURVE_POINTS)
        with (
            SummaryWriter(str(self.folder / "tensorboard"), purge_step=self.steps + 1) as board,
            progress_bar("training", total=1) as show,
            _deferred_interrupt() as interrupted,
        ):
            while self.done < 1 and not interrupted.is_set():
                steps, win_rate = learn_a_little()
                self.steps, self.seconds = self.steps + steps, time.monotonic() - started
                rates += [] if math.isnan(win_rate) else [win_rate]
                if rates and int(self.done * CURVE_POINTS) > charted:
                    charted, mean = int(self.done * CURVE_POINTS), sum(rates) / len(rates)
                    point = {"steps": self.steps, "seconds": round(self.seconds, 1)}
                    self.curve.append(point | {"win_rate": round(mean, 4)})
                    board.add_scalar("rollout/win_rate", mean, self.steps)
                    show(self.done, f"{self.steps:,} steps, winning {mean:.1%}")
                    rates = []
                if self.seconds - saved_at >= CHECKPOINT_SECONDS:
                    self._save(network, optimizer)
                    saved_at = self.seconds
            self._save(network, optimizer)
        if self.done < 1:
            raise KeyboardInterrupt

    def _save(self, network: torch.nn.Module, optimizer: torch.optim.Optimizer) -> None:
        weights = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
        moments = {
            f"optimizer.{name}.{key}": tensor.cpu().numpy()
            for name, parameter in network.named_parameters()
            for key, tensor in optimizer.state.get(parameter, {}).items()
        }
        facts = {
            "rules": self.rules,
            "settings": self.settings,
            "plan": asdict(self.plan),
            "steps": self.steps,
            "seconds": round(self.seconds, 1),
        }
        extra = {"trains": self.kind, "curve": self.curve}
        storage.save_checkpoint(self.folder, weights | moments, facts | extra)
        storage.save_model(self.folder, self.kind, weights, facts)
        table = io.StringIO()
        writer = csv.DictWriter(table, ["steps", "seconds", "win_rate"], lineterminator="\n")
        writer.writeheader()
        writer.writerows(self.curve)
        write_bytes(self.folder / "curve.csv", table.getvalue().encode(), overwrite=True)

    def _restore(self, network: torch.nn.Module, optimizer: torch.optim.Optimizer) -> None:
        if self.restored is None:
            return
        load_weights(network, self.restored, self.folder)
        state: dict[int, dict[str, torch.Tensor]] = {}
        for index, (name, _) in enumerate(network.named_parameters()):
            for key in ("step", "exp_avg", "exp_avg_sq"):
                if (moment := self.restored.get(f"optimizer.{name}.{key}")) is not None:
                    state.setdefault(index, {})[key] = torch.tensor(moment)
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def load_weights(network: torch.nn.Module, tensors: storage.Tensors, source: Path) -> None:
    shapes = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
    storage.check_shapes(tensors, shapes, source)
    network.load_state_dict({name: torch.tensor(tensors[name]) for name in shapes})


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Let Ctrl-C and `kill` wait for the end of an update, so that what is saved is whole."""
    interrupted = threading.Event()
    signals = (signal.SIGINT, signal.SIGTERM)
    usual = [signal.signal(number, lambda *_: interrupted.set()) for number in signals]
    try:
        yield interrupted
    finally:
        for number, handler in zip(signals, usual, strict=True):
            signal.signal(number, handler)
