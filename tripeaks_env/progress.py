"""A progress bar: on standard error, or in a notebook, which shows that in red, on the output."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

__all__ = ["progress_bar"]

_BAR = "{l_bar}{bar}| {elapsed}, {remaining} left{postfix}"
_COUNT = "{desc}: {elapsed}{postfix}"


@contextmanager
def progress_bar(
    title: str, total: float | None, enabled: bool | None = True
) -> Iterator[Callable[[float, str], None]]:
    """Yields a function that takes how much is done, and a note. None means only in a notebook.

    Quick work shows nothing, and a log gets a line every ten seconds.
    """
    in_notebook = "ipykernel" in type(_own(sys.stdout)).__module__
    stream = _own(sys.stdout if in_notebook else sys.stderr)
    if not (in_notebook if enabled is None else enabled):
        yield lambda done, note: None
        return
    from tqdm import tqdm

    in_log = not (in_notebook or stream.isatty())
    form = (_BAR if total else _COUNT) + "\n" * in_log
    if in_notebook:  # it does not say how wide it is
        form = form.replace("{bar}", "{bar:15}")
    pause = 10 if in_log else 0.5
    times = {"delay": pause, "mininterval": pause, "miniters": 0}
    with tqdm(desc=title, total=total, bar_format=form, leave=in_log, file=stream, **times) as bar:

        def show(done: float, note: str) -> None:
            bar.set_postfix_str(note, refresh=False)
            bar.update(done - bar.n)

        yield show


def _own(stream: Any) -> Any:
    """After Ctrl-C, SB3's bar goes on holding both streams, and shows nothing sent to them."""
    return getattr(stream, "rich_proxied_file", stream)
