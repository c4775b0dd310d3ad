"""Results as CSV: a row for each agent and deal. Reading plays every game again, to check it."""

import csv
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from tripeaks_agents.baselines import greedy_actions
from tripeaks_agents.evaluation.games import OUTCOME, Deals, is_legal, play_out, run_names
from tripeaks_agents.names import printable
from tripeaks_env.checks import InputError
from tripeaks_env.core.cards import deck_from_text, deck_text
from tripeaks_env.core.deals import DEAL_COUNT
from tripeaks_env.core.variants import LAYOUTS, Variant
from tripeaks_env.engine.batch import Step
from tripeaks_env.files import PathLike, decoded

VERSION = 2
COUNTS = "cards_cleared", "longest_streak", "draws"
_SINCE_VERSION_2 = "score", "run", "luck", "greedy_luck", "note", "row", "rows"
_GAMES_A_BATCH, _MOST_MOVES = 2_000, OUTCOME["actions"].shape[0]
# A spreadsheet would run or trim a cell that starts so; an apostrophe keeps it text.
_NEEDS_GUARD = re.compile(r"[\s=+\-@']")

#: The values of each column, and under "line" where each row is in the file.
Table = dict[str, list[Any]]


def _whole(cell: str, most: int = DEAL_COUNT - 1) -> int:
    digits = cell if cell.isdecimal() else re.sub("[.,]00?$", "", cell)  # a spreadsheet's 8.0
    if not digits.isdecimal() or len(digits) > 30 or (number := int(digits)) > most:
        raise InputError(f"{cell!r:.40} is not a whole number from 0 to {most:,}")
    return number


def _real(cell: str) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(cell.replace(",", "."))):
            return number
    raise InputError(f"{cell!r:.30} is not a number")


def _flag(cell: str) -> bool:
    if cell.lower() not in ("true", "1", "false", "0"):
        raise InputError(f"{cell!r:.30} is not True or False")
    return cell.lower() in ("true", "1")


def _actions(cell: str) -> str:
    """Only checked here, since `_padded` reads a whole column several times faster."""
    if not cell.encode().translate(None, b" ").isdigit():
        return str(_whole(cell)) if cell else ""  # a spreadsheet makes a lone action a number
    return cell


def _padded(actions: list[str]) -> np.ndarray:
    """A row for each game, filled up with -1, with room for one move too many."""
    numbers = np.fromstring(" -1 ".join([*actions, ""]), np.int64, sep=" ")
    ends = np.flatnonzero(numbers < 0)[:, None]
    places = np.vstack([0, ends[:-1] + 1]) + np.arange(_MOST_MOVES + 1)
    small = numbers.clip(-1, 99, out=numbers).astype(np.int8)  # 99 is as illegal as any larger
    return small[np.minimum(places, ends, out=places)]


def _version(cell: str) -> int:
    if not cell:
        raise InputError("this row is cut short")
    if _whole(cell) > VERSION:
        raise InputError("a later release wrote this: upgrade tripeaks-env")
    return _whole(cell)


def _or_empty(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    return lambda cell: parse(cell) if cell else None


#: Each column, and how its cells are read. `row` of `rows` restores the order of a sorted file,
#: and shows whether any is missing.
COLUMNS: dict[str, Callable[[str], Any]] = {
    "agent": lambda cell: printable(cell.removeprefix("'")),
    "deal": _whole,
    "won": _flag,
    **dict.fromkeys(COUNTS, partial(_whole, most=_MOST_MOVES)),
    "greedy_won": _flag,
    "winnable": _or_empty(_flag),
    "actions": _actions,
    "deck": _or_empty(deck_from_text),
    "game": lambda cell: name if (name := cell.removeprefix("'")) in LAYOUTS else name.lower(),
    **dict.fromkeys(("wrap", "play_on_king"), _flag),
    "seconds_a_game": _real,
    **dict.fromkeys(("score", "run"), _or_empty(partial(_whole, most=2**31 - 1))),
    **dict.fromkeys(("luck", "greedy_luck"), _or_empty(_real)),
    "note": printable,
    **dict.fromkeys(("row", "rows"), _or_empty(_whole)),
    "format_version": _version,
}


def rows(results: Any) -> Iterator[dict[str, Any]]:
    deals, measured = results.deals, results.greedy_luck is not None
    runs = [(name, *run) for name in results.agents for run in enumerate(results.runs_of(name), 1)]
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


def write(results: Any, text: Any) -> None:
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    for row in rows(results):
        for column in ("agent", "game"):
            row[column] = "'" * bool(_NEEDS_GUARD.match(row[column])) + row[column]
        writer.writerow(row)


def read(path: PathLike) -> dict[str, Any]:
    """The fields of a `Results`. The file may have been sorted and saved by a spreadsheet."""
    try:
        text = decoded(Path(path).expanduser().read_bytes())
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            raise InputError(f"line {line}: NUL bytes: damaged, or not a text file")
        return _gathered(_parsed(_cells(iter(text.splitlines(keepends=True)))))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _cells(lines: Iterator[str]) -> Table:
    """A title and empty rows are skipped."""
    headers = (each for each in enumerate(lines, 1) if re.search("format.version", each[1], re.I))
    first, header = next(headers, (0, ""))
    texts = chain([header], lines)
    delimiter, number = max(",;\t|", key=header.count), first
    reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=True)
    keys, flat = ["line", *COLUMNS], list[Any]()
    try:
        names = [name.strip().lower().replace(" ", "_") for name in next(reader, [])]
        if missing := [column for column in COLUMNS if column not in (*names, *_SINCE_VERSION_2)]:
            raise InputError(f"it is not a file of results: it has no column {missing[0]!r}")
        # A column that is not there, or a cell after a row's end, is taken from the padding.
        places = [names.index(column) if column in names else -1 for column in COLUMNS]
        in_order, padding, number = itemgetter(*places), [""] * len(names), first + 1
        for cells in reader:
            row = in_order(cells + padding)
            if row[1].strip() or any(map(str.strip, row[2:])):
                flat += number, *row
            number = first + reader.line_num
    except csv.Error as error:
        raise InputError(f"line {number} has a stray quote ({error})") from None
    if not flat:
        raise InputError("it has no results in it")
    return {key: flat[index :: len(keys)] for index, key in enumerate(keys)}


def _parsed(cells: Table) -> Table:
    # Spaces at the end of a name are its own, unless numbers have them too, or only some rows do.
    uneven = len(set(Counter(zip(cells["agent"], cells["run"], strict=True)).values())) > 1
    padded, table = uneven or cells["deal"][0].endswith(" "), {"line": cells["line"]}
    for column in reversed(COLUMNS):  # the version first, since it may explain all else
        parse, texts = COLUMNS[column], cells[column]
        read = dict.fromkeys(texts)  # most columns have few different cells
        for cell in read:
            try:
                read[cell] = parse(cell.strip() if padded or column != "agent" else cell)
            except InputError as error:
                raise _fault(cells, column, texts.index(cell), error) from None
        table[column] = list(map(read.get, texts) if len(read) < len(texts) else read.values())
    due = ["score", "run", "row", "rows"] if max(table["format_version"]) > 1 else []
    for column in due + (["luck"] if table["greedy_luck"][0] is not None else []):
        if None in table[column]:
            raise _fault(table, column, table[column].index(None), "it is empty")
    return table


def _fault(table: Table, column: str, row: int, cause: object) -> InputError:
    return InputError(f"line {table['line'][row]}, column {column}: {cause}")


def _require(table: Table, column: str, expected: list[Any], cause: str) -> None:
    if table[column] != expected:
        row = next(row for row, value in enumerate(table[column]) if value != expected[row])
        raise _fault(table, column, row, cause)


def _part(table: Table, rows: list[int]) -> Table:
    if rows == list(range(rows[0], rows[0] + len(rows))):  # as they were written
        return {column: values[rows[0] : rows[-1] + 1] for column, values in table.items()}
    return {column: [values[row] for row in rows] for column, values in table.items()}


def _by_run(table: Table) -> dict[tuple[str, int], Table]:
    """Each run's rows, with the deals in the same order."""
    games: dict[tuple[str, int], dict[int, int]] = {}
    total, size, deals = table["rows"][0], len(table["line"]), dict[int, None]()
    for row in sorted(range(size), key=table["row"].__getitem__) if total else range(size):
        agent, deal = table["agent"][row], table["deal"][row]
        if games.setdefault((agent, table["run"][row]), {}).setdefault(deal, row) != row:
            raise _fault(table, "deal", row, f"agent {agent} has deal {deal} twice")
        deals[deal] = None
    for (agent, _), found in games.items():
        if missing := deals.keys() - found.keys():
            raise InputError(f"agent {agent} has no row for deal {min(missing)}")
    if total not in (None, size):
        raise InputError(f"it has {size:,} of its {total:,} rows: it is cut short, or was filtered")
    order = list(deals) if total else sorted(deals)
    return {run: _part(table, [found[deal] for deal in order]) for run, found in games.items()}


def _gathered(table: Table) -> dict[str, Any]:
    head, mixed = {key: table[key][0] for key in table}, "this row is from another evaluation"
    for column in ("game", "wrap", "play_on_king", "rows"):
        _require(table, column, [head[column]] * len(table[column]), mixed)
    games = _by_run(table)
    first, runs = next(iter(games.values())), Counter(agent for agent, _ in games)
    for column in ("greedy_won", "winnable", "greedy_luck", "deck"):  # each is of the deal
        if 0 < table[column].count(None) < len(table[column]):
            raise _fault(table, column, table[column].index(None), mixed)
        for own in games.values():
            _require(own, column, first[column], mixed)

    variant = Variant.of(head["game"], head["wrap"], head["play_on_king"])
    deals = Deals(first["deal"], None if head["deck"] is None else np.array(first["deck"], np.int8))
    names = [run for agent in runs for run in run_names(agent, runs[agent])]
    named = dict(zip(names, games.values(), strict=True))
    outcomes = {name: _replayed(variant, deals, own) for name, own in named.items()}
    # A user's own agent may be called greedy, so where the two differ the real one decides.
    if "greedy" in named and named["greedy"]["won"] != first["greedy_won"]:
        real = _played(variant, deals, lambda _, s, *__: greedy_actions(s.info["action_mask"]))
        _require(first, "greedy_won", real["won"].tolist(), "greedy's own game contradicts it")
    return {
        "variant": variant,
        "deals": deals,
        "outcomes": outcomes,
        "greedy_won": np.array(first["greedy_won"]),
        "winnable": None if head["winnable"] is None else np.array(first["winnable"]),
        "seconds": {name: own["seconds_a_game"][0] * len(deals) for name, own in named.items()},
        "runs": dict(runs),
        "notes": {name: own["note"][0] for name, own in named.items() if own["note"][0]},
        "greedy_luck": None if head["greedy_luck"] is None else np.array(first["greedy_luck"], "f"),
    }


def _played(variant: Variant, deals: Deals, ask: Callable[..., np.ndarray]) -> np.ndarray:
    parts = deals.slices(_GAMES_A_BATCH)
    return np.concatenate([play_out(variant, deals.part(p), partial(ask, p)) for p in parts])


def _replayed(variant: Variant, deals: Deals, table: Table) -> np.ndarray:
    """One run's outcomes, once playing each row's actions has borne them out."""
    claimed = _padded(table["actions"])

    def recorded(rows: slice, step: Step, live: np.ndarray, move: int) -> np.ndarray:
        for row in np.flatnonzero(live & ~is_legal(claimed[rows, move], step.info["action_mask"])):
            cause = f"move {move + 1} is illegal or missing"
            raise _fault(table, "actions", rows.start + row, cause)
        return claimed[rows, move]

    true = _played(variant, deals, recorded)
    for column in ("won", *COUNTS, *(["score"] if table["rows"][0] else [])):
        _require(table, column, true[column].tolist(), f"its actions and its {column} do not agree")
    for row in np.flatnonzero((claimed >= 0).sum(1) != (true["actions"] >= 0).sum(1)).tolist():
        raise _fault(table, "actions", row, "its actions and the game's end do not agree")
    for row in np.flatnonzero(true["won"] & [each is False for each in table["winnable"]]).tolist():
        raise _fault(table, "winnable", row, "its deal is won, and yet marked as not winnable")
    true["luck"] = [luck or 0 for luck in table["luck"]]
    return true
