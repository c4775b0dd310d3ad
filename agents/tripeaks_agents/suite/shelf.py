"""The runs that have been done, and the folder that keeps them apart from those of other code."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from tripeaks_agents.suite import report_file
from tripeaks_agents.suite.fingerprints import Fingerprint, differences, fingerprint
from tripeaks_agents.suite.runs import FAILED, SCORED, Key, Method, Run
from tripeaks_agents.suite.tasks import TASKS
from tripeaks_agents.support.folders import alone_in
from tripeaks_agents.support.names import printable
from tripeaks_env.checks import InputError
from tripeaks_env.files import PathLike, unless_in_use


class Shelf:
    """With no path, it keeps the runs only in memory."""

    def __init__(self, path: Path | None, methods: Mapping[str, Method], wanted: list[Key]) -> None:
        self._path = path
        self._methods = methods
        stored, code = report_file.read(path) if path and path.exists() else ([], {})
        self._code: dict[str, Fingerprint] = code
        # Each run has its place from the start, so that the order is not that of finishing.
        self.runs: dict[Key, Run | None] = {run.key: run for run in stored}
        self.runs |= {key: None for key in wanted if key not in self.runs}
        asked = list(dict.fromkeys(task for _, task, _ in wanted))
        # A trial of one task must not decide the order of the columns for good.
        self._tasks = asked if all(run.task in asked for run in stored) else list(TASKS)

    def lacks(self, key: Key) -> bool:
        run = self.runs[key]
        return run is None or run.status == FAILED

    def add(self, run: Run) -> None:
        self.runs[run.key] = run
        with unless_in_use("the report"):
            self.save(precious=False)

    def save(self, precious: bool = True) -> None:
        if not (self._path and (done := [run for run in self.runs.values() if run])):
            return
        for name, method in self._methods.items():  # what it has changed since is not a setting
            self._code[name] |= dict.fromkeys(differences(self._code[name], fingerprint(method)))
        done.sort(key=lambda run: (run.seed, self._tasks.index(run.task)))
        report_file.write(self._path, done, self._code, precious)

    def admit(self, name: str, accept_changes: bool) -> None:
        now = fingerprint(self._methods[name])
        changes = differences(self._code.setdefault(name, now), now)
        if not changes:
            return
        own = [run for run in self.runs.values() if run and run.method == name]
        if not accept_changes and any(run.status == SCORED for run in own):
            raise InputError(
                f"{self._path} has scores of {name} from other code or settings, with a change in "
                f"{printable(changes[0])}: give the method a new name, or choose another folder. "
                "If the change cannot have affected those scores, pass accept_changes=True"
            )
        self.runs |= dict.fromkeys(run.key for run in own if run.status != SCORED)
        self._code[name] = now


@contextmanager
def opened(
    out: PathLike | None, methods: Mapping[str, Method], wanted: list[Key], accept_changes: bool
) -> Iterator[Shelf]:
    if out is None:
        yield Shelf(None, methods, wanted)
        return
    folder = Path(out).expanduser().absolute()  # a method may change the working directory
    if folder.is_file():
        raise InputError(f"out must be a folder, and {out} is a file")
    with alone_in(folder, "suite"):
        shelf = Shelf(folder / report_file.NAME, methods, wanted)
        for name in methods:
            shelf.admit(name, accept_changes)
        try:
            yield shelf
        finally:  # the file may have been in use, or an interrupted method may have changed a log
            shelf.save()
