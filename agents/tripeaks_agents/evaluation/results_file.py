"""Results as CSV, with a row for each agent and deal: the columns, and how they are written."""

import codecs
import csv
import json
import math
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from tripeaks_agents.evaluation.games import OUTCOME
from tripeaks_agents.store.migration import RESULTS, VERSIONS
from tripeaks_agents.support.names import printable
from tripeaks_env.checks import InputError
from tripeaks_env.core.cards import deck_from_text, deck_text
from tripeaks_env.core.deals import DEAL_COUNT
from tripeaks_env.core.variants import LAYOUTS
from tripeaks_env.files import PathLike, atomic_file

COUNTS = "cards_cleared", "longest_streak", "draws"
MOST_MOVES = OUTCOME["actions"].shape[0]
# A spreadsheet would run or trim a cell that starts so; an apostrophe keeps it text.
_NEEDS_GUARD = re.compile(r"[\s=+\-@']")
_DECIMALS = re.compile(r"[.,]00?$")
_IN_THOUSANDS = re.compile(r"\d{1,3}([,.'’\s])\d{3}(\1\d{3})*")


def _whole(cell: str, most: int = DEAL_COUNT - 1) -> int:
    """A spreadsheet may have made it 8.0 or 15,100."""
    if not cell:
        raise InputError("it is empty")
    digits = cell if cell.isdecimal() else _DECIMALS.sub("", cell)
    if grouped := _IN_THOUSANDS.fullmatch(digits):
        digits = digits.replace(grouped[1], "")
    if not digits.isdecimal() or len(digits) > 30 or int(digits) > most:
        raise InputError(f"{cell!r:.40} is not a whole number from 0 to {most:,}")
    return int(digits)


def _real(cell: str) -> float:
    with suppress(ValueError):
        number = float(cell.replace(",", "."))
        if math.isfinite(number):
            return number
    raise InputError(f"{cell!r:.30} is not a number")


def _flag(cell: str) -> bool:
    if cell.lower() not in ("true", "1", "false", "0"):
        raise InputError(f"{cell!r:.30} is not True or False")
    return cell.lower() in ("true", "1")


def _actions(cell: str) -> str:
    """Only checked here, since reading a whole column at once is several times faster."""
    if not cell or cell.encode().translate(None, b" ").isdigit():
        return cell
    return str(_whole(cell))  # a spreadsheet makes a lone action a number


def _name(cell: str) -> str:
    return printable(cell.removeprefix("'"))


def _game(cell: str) -> str:
    return _name(cell) if _name(cell) in LAYOUTS else _name(cell).lower()


def _layout(cell: str) -> Any:
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        raise InputError("it does not describe a layout") from None


def _version(cell: str) -> int:
    if not cell:
        raise InputError("this row is cut short")
    if _whole(cell) > VERSIONS[RESULTS]:
        raise InputError("a later release wrote this: upgrade tripeaks-env")
    return _whole(cell)


def _or_empty(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    return lambda cell: parse(cell) if cell else None


#: Each column, and how its cells are read. `row` of `rows` restores the order of a sorted file,
#: and shows whether any is missing.
COLUMNS: dict[str, Callable[[str], Any]] = {
    "agent": _name,
    "deal": _whole,
    "won": _flag,
    **dict.fromkeys(COUNTS, partial(_whole, most=MOST_MOVES)),
    "greedy_won": _flag,
    "winnable": _or_empty(_flag),
    "actions": _actions,
    "deck": _or_empty(deck_from_text),
    "game": _game,
    "wrap": _flag,
    "play_on_king": _flag,
    "layout": _or_empty(_layout),
    "seconds_a_game": _real,
    "score": partial(_whole, most=2**31 - 1),
    "run": _whole,
    "luck": _or_empty(_real),
    "greedy_luck": _or_empty(_real),
    "check": _whole,
    "judge": _name,
    "sees_every_card": _flag,
    "note": printable,
    "row": _whole,
    "rows": _whole,
    "format_version": _version,
}
#: What `check` covers: the columns that playing a game again does not bear out, and their deal.
CHECKED = "deal", "winnable", "sees_every_card", "luck", "greedy_luck"


def check_of(deal: int, winnable: bool | None, sees_every_card: bool, *lucks: float | None) -> int:
    """Short enough for a spreadsheet to keep every digit."""
    whole_lucks = [None if luck is None else round(luck * 1e5) for luck in lucks]
    return zlib.crc32(repr((deal, winnable, sees_every_card, whole_lucks)).encode()) % 10**6


def rows(results: Any) -> Iterator[dict[str, Any]]:
    runs = [
        (agent, number, run)
        for agent in results.agents
        for number, run in enumerate(results.runs_of(agent), 1)
    ]
    deals = len(results.deals)
    game = results.variant.keywords["game"]
    layout = None if isinstance(game, str) else json.dumps(game)
    for runs_before, (agent, number, run) in enumerate(runs):
        of_the_run = {
            "agent": agent,
            "run": number,
            "sees_every_card": run in results.see_hidden_cards,
            "game": results.variant.layout.name,
            "wrap": results.variant.wrap,
            "play_on_king": results.variant.play_on_king,
            "seconds_a_game": float(f"{results.seconds[run] / deals:.4g}"),
            "rows": len(runs) * deals,
            "format_version": VERSIONS[RESULTS],
        }
        for index in range(deals):
            row = of_the_run | _cells_of_a_game(results, run, index)
            row["row"] = runs_before * deals + index + 1
            row["note"] = results.notes.get(run) if index == 0 else None
            row["layout"] = layout if row["row"] == 1 else None
            row["judge"] = results.judge if row["row"] == 1 else None
            row["check"] = check_of(*(row[column] for column in CHECKED))
            yield {column: row[column] for column in COLUMNS}


def _cells_of_a_game(results: Any, run: str, index: int) -> dict[str, Any]:
    won, *counts, score, luck, actions = results.outcomes[run][index].item()
    deals = results.deals
    measured = results.greedy_luck is not None
    return {
        "deal": deals.numbers[index],
        "deck": None if deals.decks is None else deck_text(deals.deck(index, results.variant)),
        "won": won,
        **dict(zip(COUNTS, counts, strict=True)),
        "score": score,
        "actions": " ".join(str(action) for action in actions.tolist() if action >= 0),
        "greedy_won": bool(results.greedy_won[index]),
        "winnable": None if results.winnable is None else bool(results.winnable[index]),
        "luck": round(luck, 5) if measured else None,
        "greedy_luck": round(float(results.greedy_luck[index]), 5) if measured else None,
    }


def write(results: Any, text: Any) -> None:
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    for row in rows(results):
        for column in ("agent", "game", "judge"):
            if _NEEDS_GUARD.match(row[column] or ""):
                row[column] = f"'{row[column]}"
        writer.writerow(row)


def save(results: Any, path: PathLike, *, overwrite: bool, was_free: bool = False) -> None:
    with atomic_file(path, overwrite=overwrite, was_free=was_free) as file:
        write(results, codecs.getwriter("utf-8")(file))
