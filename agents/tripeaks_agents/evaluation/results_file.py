"""Results as CSV: a row for each agent and deal."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any, TextIO

from tripeaks_env.core.cards import deck_text
from tripeaks_env.files import PathLike, atomic_file

VERSION = 2
COUNTS = "cards_cleared", "longest_streak", "draws"
VERSION_1 = (
    *("agent", "deal", "won", *COUNTS, "greedy_won", "winnable", "actions", "deck"),
    *("game", "wrap", "play_on_king", "seconds_a_game", "format_version"),
)
#: `row` of `rows` restores the order, and shows whether any is missing.
COLUMNS = (
    *VERSION_1[:-1],
    "score",
    "run",
    "luck",
    "greedy_luck",
    "note",
    "row",
    "rows",
    "format_version",
)
# A spreadsheet would run a cell that starts so; an apostrophe keeps it text.
_NEEDS_GUARD = re.compile(r"\s*[=+\-@']")


def rows(results: Any) -> Iterator[dict[str, Any]]:
    deals, measured = results.deals, results.greedy_luck is not None
    runs = [
        (agent, *run) for agent in results.agents for run in enumerate(results.runs_of(agent), 1)
    ]
    for done, (agent, number, run) in enumerate(runs):
        seconds = float(f"{results.seconds[run] / len(deals):.4g}")
        for index, game in enumerate(results.outcomes[run]):
            won, *counts, score, luck, actions = game.item()
            yield {
                "agent": agent,
                "deal": deals.numbers[index],
                "won": won,
                **dict(zip(COUNTS, counts, strict=True)),
                "greedy_won": bool(results.greedy_won[index]),
                "winnable": None if results.winnable is None else bool(results.winnable[index]),
                "actions": " ".join(str(action) for action in actions.tolist() if action >= 0),
                "deck": None if deals.decks is None else deck_text(deals.deck(index)),
                **results.variant.keywords,
                "seconds_a_game": seconds,
                "score": score,
                "run": number,
                "luck": round(luck, 5) if measured else None,
                "greedy_luck": round(float(results.greedy_luck[index]), 5) if measured else None,
                "note": None if index else results.notes.get(run),
                "row": done * len(deals) + index + 1,
                "rows": len(runs) * len(deals),
                "format_version": VERSION,
            }


def write(results: Any, path: PathLike, overwrite: bool) -> None:
    with atomic_file(path, overwrite=overwrite) as file:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        write_rows(results, text)
        text.detach()


def write_rows(results: Any, text: TextIO) -> None:
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    for row in rows(results):
        for column in ("agent", "game"):
            row[column] = "'" * bool(_NEEDS_GUARD.match(row[column])) + row[column]
        writer.writerow(row)
