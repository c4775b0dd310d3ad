"""Results as text and as HTML."""

import html
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from tripeaks_agents.evaluation.intervals import rate

_CEILING = "ceiling (sees every card)"
_WITHOUT_LUCK = "With the luck of the cards taken out"

Table = list[list[str]]


def as_text(results: Any) -> str:
    lines = []
    for title, table in _tables(results):
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        rows = (
            [name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])] for name, *cells in table
        )
        lines += [title, "", *("  ".join(row).rstrip() for row in rows), ""]
    return "\n".join([*lines, *_notes(results)])


def as_html(results: Any) -> str:
    def row(cells: list[str], tag: str = "td") -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    tables = "".join(
        f"<p>{html.escape(title)}</p><table>{row(head, 'th')}{''.join(map(row, rows))}</table>"
        for title, (head, *rows) in _tables(results)
    )
    notes = "<br>".join(map(html.escape, _notes(results)))
    # These classes keep MathJax from reading a name's dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{tables}<small>{notes}</small></div>'


def _tables(results: Any) -> Iterator[tuple[str, Table]]:
    numbers = results.deals.numbers
    which = "decks" if results.deals.decks is not None else "listed deals"
    if which != "decks" and _in_a_row(numbers):
        which = f"deals ({numbers[0]:,} to {numbers[-1]:,})"
    yield f"{len(numbers):,} {which} of {results.variant}", _main_table(results)
    if results.greedy_luck is not None:
        rows = [
            [label, *_estimates(results, name, remove_luck=True)] for name, label in _rows(results)
        ]
        yield _WITHOUT_LUCK, [["agent", "win rate", "vs greedy"], *rows]


def _main_table(results: Any) -> Table:
    table = [
        [
            "agent",
            "wins",
            "win rate",
            "vs greedy",
            "of winnable",
            "cards",
            "streak",
            "score",
            "ms/game",
        ]
    ]
    possible = 0 if results.winnable is None else results.winnable.sum()
    for name, label in _rows(results):
        games, runs = results.games(name), results.runs_of(name)
        wins = games["won"].sum() / len(runs)
        table.append(
            [
                label,
                f"{wins:,.0f}",
                *_estimates(results, name, remove_luck=False),
                f"{wins / possible:.1%}" if possible else "",
                f"{games['cards_cleared'].mean():.2f}",
                f"{games['longest_streak'].mean():.2f}",
                f"{games['score'].mean():,.0f}",
                f"{1000 * sum(results.seconds[run] for run in runs) / games.size:.3f}",
            ]
        )
    if results.winnable is None:
        share_at = table[0].index("of winnable")
        return [row[:share_at] + row[share_at + 1 :] for row in table]
    return [*table, [_CEILING, f"{possible:,}", rate(results.winnable).as_rate(), *[""] * 6]]


def _rows(results: Any) -> Iterator[tuple[str, str]]:
    for name, runs in results.runs.items():
        yield name, name if runs == 1 else f"{name} (mean of {runs})"
        yield from ((run, f"  {run}") for run in results.runs_of(name) if runs > 1)


def _estimates(results: Any, name: str, remove_luck: bool) -> list[str]:
    gain = (
        ""
        if results.is_greedy(name)
        else results.difference(name, remove_luck=remove_luck).as_points()
    )
    return [results.win_rate(name, remove_luck=remove_luck).as_rate(), gain]


def _notes(results: Any) -> Iterator[str]:
    covers = "They cover the luck of the deals only, not that of training."
    if max(results.runs.values()) > 1:
        covers = "For a mean they cover the deals and the spread between runs; else the deals only."
    yield "In brackets: 95% intervals. Differences are in points, on the same deals."
    yield covers
    chosen = results.deals.decks is not None or not _in_a_row(results.deals.numbers)
    if results.greedy_luck is not None and chosen:
        yield "Taking luck out is sound only if these deals were not chosen by their cards."
    yield from (f"Note on {name}: {note}." for name, note in results.notes.items())


def _in_a_row(numbers: Sequence[int]) -> bool:
    return all(after == before + 1 for before, after in pairwise(numbers))
