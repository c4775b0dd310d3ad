"""A progress bar on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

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
    # After Ctrl-C, SB3's bar goes on holding standard error, and shows nothing that is sent to it.
    stream = getattr(sys.stderr, "rich_proxied_file", sys.stderr)
    in_notebook = "ipykernel" in type(stream).__module__
    if not (in_notebook if enabled is None else enabled):
        yield lambda done, note: None
        return
    from tqdm import tqdm

    in_log = not (in_notebook or stream.isatty())
    form = (_BAR if total else _COUNT) + "\n" * in_log
    pause = 10 if in_log else 0.5
    times = {"delay": pause, "mininterval": pause, "miniters": 0}
    with tqdm(desc=title, total=total, bar_format=form, leave=in_log, file=stream, **times) as bar:

        def show(done: float, note: str) -> None:
            bar.set_postfix_str(note, refresh=False)
            bar.update(done - bar.n)

        yield show
