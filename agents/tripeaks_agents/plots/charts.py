"""What the plots share: checks of their input, axes, legends, and names that stay text."""

import math
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from matplotlib.transforms import ScaledTranslation

from tripeaks_agents.support.names import printable
from tripeaks_env.checks import InputError

# Matplotlib leaves a label out of a legend if it starts with an underscore. So such a label starts
# with this invisible space until the legend has been made.
_KEEP = "\u200b"
MARKERS = "osD^vP*X"
_PAGE = 7.5  # inches


def check_type(given: object, kind: Any, wanted: str) -> None:
    if not isinstance(given, kind):
        raise InputError(f"this plot needs {wanted}, not {type(given).__name__}")


def chart(title: str, axes: Any, height: float = 3.8, width: float = _PAGE) -> tuple[Figure, Any]:
    if axes is None:
        figure, axes = plt.subplots(figsize=(width, height), layout="constrained")
        plt.close(figure)  # or a notebook would show it twice
    axes.set_title(plain(title))
    axes.spines[["top", "right"]].set_visible(False)
    return axes.figure, axes


def grid(count: int, columns: int) -> tuple[Figure, list[Any]]:
    """A new figure with so many small axes."""
    rows = math.ceil(count / columns)
    figure = plt.figure(figsize=(max(2.9 * columns, 6), 2.5 * rows + 1), layout="constrained")
    plt.close(figure)
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def finish(figure: Figure, axes: Any) -> Figure:
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(alpha=0.25)
    legend(axes)
    return figure


def legend(axes: Any, below: bool = False) -> None:
    place: dict[str, Any] = {}
    if below:
        place = {"loc": "upper right", "bbox_to_anchor": (1, 0), "borderaxespad": 0, "ncols": 2}
        place |= {"fontsize": 9, "columnspacing": 1, "handlelength": 1.6}
        under_the_label = ScaledTranslation(0, -0.48, axes.figure.dpi_scale_trans)
        place["bbox_transform"] = axes.transAxes + under_the_label
    _show_underscores(axes.legend(frameon=False, **place))


def shared_legend(figure: Figure, axes: Any, columns: int) -> None:
    """Under the whole figure, for the lines of these axes."""
    place: dict[str, Any] = {"loc": "outside lower center", "ncols": columns, "frameon": False}
    _show_underscores(figure.legend(*axes.get_legend_handles_labels(), **place))


def _show_underscores(made: Any) -> None:
    for text in made.get_texts():
        text.set_text(text.get_text().removeprefix(_KEEP))


def plain(name: str) -> str:
    """Keep a name from being read as mathematics."""
    return printable(name).replace("$", r"\$")


def legend_label(name: str) -> str:
    return _KEEP * plain(name).startswith("_") + plain(name)
