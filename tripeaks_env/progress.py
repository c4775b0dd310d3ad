"""A progress bar. It goes to standard error, except in a notebook, which would show that in red."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

__all__ = ["progress_bar", "progress_line"]

_BAR = "{l_bar}{bar}| {elapsed}, {remaining} left{postfix}"
_COUNT = "{desc}: {elapsed}{postfix}"


@contextmanager
def progress_bar(
    title: str, total: float | None, enabled: bool | None = True
) -> Iterator[Callable[[float, str], None]]:
    """Yields a function that takes how much is done, and a note to show beside the bar.

    With `enabled=None` there is a bar only in a notebook. Quick work shows nothing, and a log file
    gets a line every ten seconds.
    """
    stream, in_notebook = _stream()
    if not (in_notebook if enabled is None else enabled):
        yield lambda done, note: None
        return
    from tqdm import tqdm

    in_log = not (in_notebook or stream.isatty())
    form = (_BAR if total else _COUNT) + "\n" * in_log
    if in_notebook:  # tqdm cannot ask a notebook for its width
        form = form.replace("{bar}", "{bar:15}")
    pause = 10 if in_log else 0.5
    with tqdm(
        desc=title,
        total=total,
        bar_format=form,
        leave=in_log,
        file=stream,
        delay=pause,
        mininterval=pause,
        miniters=0,
        # tqdm would draw below any bar that is still open, as SB3's is after Ctrl-C. A notebook
        # cannot move its cursor back up, so every update would add a line.
        position=0,
    ) as bar:

        def show(done: float, note: str) -> None:
            bar.set_postfix_str(note, refresh=False)
            bar.update(done - bar.n)

        yield show


def progress_line(text: str) -> None:
    """For work whose parts are long, and may have bars of their own."""
    print(text, file=_stream()[0], flush=True)


def _stream() -> tuple[Any, bool]:
    """And whether this is a notebook."""
    in_notebook = "ipykernel" in type(_unredirected(sys.stdout)).__module__
    return _unredirected(sys.stdout if in_notebook else sys.stderr), in_notebook


def _unredirected(stream: Any) -> Any:
    """After Ctrl-C, SB3's bar leaves stdout and stderr redirected to `rich`, which hides a bar."""
    return getattr(stream, "rich_proxied_file", stream)
