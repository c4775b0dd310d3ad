"""Tables as text and as HTML, and those of `Results`."""

import html
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from tripeaks_agents.evaluation.intervals import Estimate

Table = list[list[str]]


def as_text(tables: Iterable[tuple[str, Table]], notes: Iterable[str]) -> str:
    lines = []
    for title, table in tables:
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        rows = ([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])] for name, *rest in table)
        lines += [title, "", *("  ".join(row).rstrip() for row in rows), ""]
    return "\n".join([*lines, *notes])


def as_html(tables: Iterable[tuple[str, Table]], notes: Iterable[str]) -> str:
    def row(cells: list[str], tag: str = "td") -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(
        f"<p>{html.escape(title)}</p><table>{row(head, 'th')}{''.join(map(row, rows))}</table>"
        for title, (head, *rows) in tables
    )
    below = "<br>".join(map(html.escape, notes))
    # These classes keep MathJax from reading a name's dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}<p>{below}</p></div>'


def what_was_played(results: Any) -> str:
    numbers = results.deals.numbers
    which = "decks" if results.deals.decks is not None else "listed deals"
    if which != "decks" and _in_a_row(numbers):
        which = f"deals ({numbers[0]:,} to {numbers[-1]:,})"
    return f"{len(numbers):,} {which} of {results.variant}"


def tables_of(results: Any) -> Iterator[tuple[str, Table]]:
    summary = results.to_dict()
    agents = list(_labelled(results, summary["agents"]))
    rows = [_main_row(results, label, agent) for label, agent in agents]
    if ceiling := summary["ceiling"]:
        wins = {"wins": f"{ceiling['wins']:,}", "win rate": _rate(ceiling)}
        rows.append({"agent": "perfect-information bound", **wins})
    yield what_was_played(results), _table(rows)
    if results.can_remove_luck:
        rows = [{"agent": label, **_estimates(agent["luck_removed"])} for label, agent in agents]
        by_judge = f", by the values of {results.judge}" if results.judge else ""
        yield f"With variance reduction{by_judge}", _table(rows)


def _table(rows: list[dict[str, str]]) -> Table:
    return [list(rows[0]), *([row.get(column, "") for column in rows[0]] for row in rows)]


def _labelled(results: Any, agents: list[dict[str, Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each agent's summary, and under a method those of its runs."""
    for agent in agents:
        runs = agent.get("runs", ())
        yield results.label_of(agent["name"]) + (f" (mean of {len(runs)})" if runs else ""), agent
        yield from ((f"  {results.label_of(run['name'])}", run) for run in runs)


def _main_row(results: Any, label: str, agent: dict[str, Any]) -> dict[str, str]:
    runs = results.runs_of(agent["name"])
    share = agent["share_of_winnable"]
    seconds = sum(results.seconds[run] for run in runs) / len(runs) / len(results.deals)
    row = {"agent": label, "wins": f"{agent['wins'] / len(runs):,.0f}", **_estimates(agent)}
    if results.winnable is not None:
        row["of winnable"] = "" if share is None else f"{share:.1%}"
    return row | {
        "cards": f"{agent['mean_cards_cleared']:.2f}",
        "streak": f"{agent['mean_longest_streak']:.2f}",
        "score": f"{agent['mean_score']:,.0f}",
        "ms/game": f"{1000 * seconds:.3f}",
    }


def _rate(summary: dict[str, Any]) -> str:
    return Estimate(summary["win_rate"], *summary["ci95"]).as_rate()


def _estimates(summary: dict[str, Any]) -> dict[str, str]:
    """Only greedy's own difference from greedy is certain, and it is left blank."""
    gain = Estimate(summary["difference_from_greedy"], *summary["difference_ci95"])
    return {"win rate": _rate(summary), "vs greedy": gain.as_points() if gain.width else ""}


def notes_on(results: Any) -> Iterator[str]:
    covers = "They cover the sampling of deals only, not the variation between training runs."
    if max(results.runs.values()) > 1:
        covers = "For a mean they cover the deals and the spread between runs; else the deals only."
    yield "In brackets: 95% intervals. Differences are in points, on the same deals."
    yield covers
    chosen = results.deals.decks is not None or not _in_a_row(results.deals.numbers)
    if results.too_large_to_solve:
        yield "There is no perfect-information bound: this layout is too large for the solver."
    if results.greedy_luck is not None and not results.can_remove_luck:
        yield "Variance reduction is left out, since these deals were chosen by their cards."
    elif results.can_remove_luck and chosen:
        yield "Variance reduction is sound only if these deals were not chosen by their cards."
    yield from (f"Note on {name}: {note}." for name, note in results.notes.items())


def _in_a_row(numbers: Sequence[int]) -> bool:
    return all(after == before + 1 for before, after in pairwise(numbers))
