"""Counts the steps of one run, in all its environments and in their subprocesses."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from tripeaks_env.checks import InputError
from tripeaks_env.engine.settings import Settings

#: For each meter that is counting, the steps taken in this process. They are not kept in the
#: meter, because a copy of an environment has a copy of that.
_taken: dict["Meter", int] = {}


class OverBudgetError(InputError):
    def __init__(self, most: int) -> None:
        super().__init__(f"it took more than {most:,} steps, the budget and a last rollout")


class _Outside:
    """The supervisor of every environment that is not of the run in progress."""

    def take_steps(self, steps: int) -> None:
        if _taken:
            raise InputError(
                "a method may step only the environments of the task that it is given: those of "
                "task.make, task.make_vec and task.make_sb3. To evaluate, use task.record"
            )

    def choose_deals(self, deals: object) -> None:
        """Any will do, since no step can follow."""


OUTSIDE = _Outside()


@dataclass(frozen=True)
class Meter:
    most: int
    owner: int
    #: Each other process has a file here, with a byte for each of its steps.
    folder: str
    #: The run's learning curve: by the steps so far, a win rate.
    curve: dict[int, float] = field(default_factory=dict, compare=False)

    def add(self, steps: int) -> None:
        if os.getpid() != self.owner:
            self._add_from_elsewhere(steps)
        elif self in _taken:
            _taken[self] += steps
            if _taken[self] > self.most:
                raise OverBudgetError(self.most)
        else:
            OUTSIDE.take_steps(steps)

    @property
    def steps(self) -> int:
        return _taken[self] + sum(file.stat().st_size for file in Path(self.folder).iterdir())

    @contextmanager
    def paused(self) -> Iterator[None]:
        """While an agent is judged, it may plan on environments that it has kept."""
        steps = _taken.pop(self)
        try:
            yield
        finally:
            _taken[self] = steps

    def _add_from_elsewhere(self, steps: int) -> None:
        try:
            with Path(self.folder, str(os.getpid())).open("ab") as file:
                file.write(bytes(steps))
        except FileNotFoundError:
            raise InputError(
                "these steps cannot be counted: their run is over, or is on another machine"
            ) from None


@contextmanager
def counting(most: int) -> Iterator[Meter]:
    with tempfile.TemporaryDirectory(prefix="tripeaks-", ignore_cleanup_errors=True) as folder:
        meter = Meter(most, os.getpid(), folder)
        _taken[meter] = 0
        Settings.supervisor = OUTSIDE
        try:
            yield meter
        finally:
            del _taken[meter]
            Settings.supervisor = None
