"""Results as CSV: a row for each agent and deal. Reading plays every game again, to check it."""

import csv
import math
import re
from collections import Counter, namedtuple
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain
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
from tripeaks_env.files import PathLike, decoded, numbered_lines

VERSION = 2
COUNTS = "cards_cleared", "longest_streak", "draws"
_SINCE_VERSION_2 = "score", "run", "luck", "greedy_luck", "note", "row", "rows"
_GAMES_A_BATCH, _MOST_MOVES = 10_000, OUTCOME["actions"].shape[0]
# A spreadsheet would run or trim a cell that starts so; an apostrophe keeps it text.
_NEEDS_GUARD = re.compile(r"[\s=+\-@']")


def _whole(cell: str, most: int = DEAL_COUNT - 1) -> int:
    if not (match := re.fullmatch(r"(\d{1,30})(?:[.,]00?)?", cell)) or int(match[1]) > most:
        raise InputError(f"{cell!r:.40} is not a whole number from 0 to {most:,}")
    return int(match[1])


def _real(cell: str) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(cell.replace(",", "."))):
            return number
    raise InputError(f"{cell!r:.30} is not a number")


def _flag(cell: str) -> bool:
    if cell.lower() not in ("true", "1", "false", "0"):
        raise InputError(f"{cell!r:.30} is not True or False")
    return cell.lower() in ("true", "1")


_action = lru_cache(256)(partial(_whole, most=_MOST_MOVES))


def _actions(cell: str) -> bytes:
    """Padded with -1, as an outcome has them."""
    if len(actions := bytes(map(_action, cell.split()))) > _MOST_MOVES:
        raise InputError("it has more moves than any game")
    return actions.ljust(_MOST_MOVES, b"\xff")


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
    "format_version": _whole,
}
_Row = namedtuple("_Row", ["line", *COLUMNS])  # type: ignore[misc]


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
        lines = numbered_lines(decoded(Path(path).expanduser().read_bytes()))
        return _gathered(_with_tidy_names(list(_parsed(_cells(lines)))))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _cells(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, list[str]]]:
    """Each row's line, and its cells in the order of COLUMNS. A title above them is skipped."""
    first, header = next((x for x in lines if re.search("format.version", x[1], re.I)), (0, ""))
    texts = chain([header], (line + "\n" for _, line in lines))
    delimiter, number = max(",;\t|", key=header.count), first
    reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        names = [name.strip().lower().replace(" ", "_") for name in next(reader, [])]
        if missing := [column for column in COLUMNS if column not in (*names, *_SINCE_VERSION_2)]:
            raise InputError(f"it is not a file of results: it has no column {missing[0]!r}")
        number = first + 1
        for cells in reader:
            row = dict(zip(names, cells, strict=False))
            ordered = [row.get(column, "").strip() for column in COLUMNS]
            if any(ordered[1:]):
                # Spaces at the end of a name are its own, unless other cells are padded too.
                padded = row.get("deal") != ordered[1]
                yield number, ordered if padded else [row.get("agent", ""), *ordered[1:]]
            number = first + reader.line_num
    except csv.Error as error:
        raise InputError(f"line {number} has a stray quote ({error})") from None


def _parsed(table: Iterator[tuple[int, list[str]]]) -> Iterator[Any]:
    parsers = {column: lru_cache(256)(parse) for column, parse in COLUMNS.items()}
    for line, cells in table:
        values, column = [], "format_version"
        try:
            if not cells[-1]:
                raise InputError("this row is cut short")
            if parsers[column](cells[-1]) > VERSION:
                raise InputError("a later release wrote this: upgrade tripeaks-env")
            for column, cell in zip(parsers, cells, strict=True):
                values.append(parsers[column](cell))
        except InputError as error:
            raise InputError(f"line {line}, column {column}: {error}") from None
        row: Any = _Row._make([line, *values])
        due = (row.score, row.run, row.row, row.rows) if row.format_version > 1 else ()
        if None in due or (row.luck is None and row.greedy_luck is not None):
            raise InputError(f"line {line}: its score, run, luck, row or rows is empty")
        yield row


def _with_tidy_names(table: list[Any]) -> list[Any]:
    """A name that only some of a run's rows have got its spaces by a slip."""
    if len(set(Counter((row.agent, row.run) for row in table).values())) == 1:
        return table
    return [row._replace(agent=row.agent.rstrip()) for row in table]


def _shared(row: Any) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """What must be the same in every row of one deal, and in every row of the file."""
    of_deal = row.greedy_won, row.winnable, row.greedy_luck, row.deck
    return of_deal, (row.game, row.wrap, row.play_on_king, row.rows, *(x is None for x in of_deal))


def _gathered(table: list[Any]) -> dict[str, Any]:
    if not table:
        raise InputError("it has no results in it")
    games: dict[tuple[str, int], dict[int, Any]] = {}
    facts: dict[int, tuple[Any, ...]] = {}
    first, of_file = table[0], _shared(table[0])[1]
    for row in sorted(table, key=lambda row: row.row or 0):
        if games.setdefault((row.agent, row.run), {}).setdefault(row.deal, row) is not row:
            raise InputError(f"line {row.line}: agent {row.agent} has deal {row.deal} twice")
        if (shared := _shared(row)) != (facts.setdefault(row.deal, shared[0]), of_file):
            raise InputError(f"line {row.line}: this row is from another evaluation than the rest")
    for (agent, _), found in games.items():
        if missing := facts.keys() - found.keys():
            raise InputError(f"agent {agent} has no row for deal {min(missing)}")
    if first.rows not in (None, len(table)):
        share = f"{len(table):,} of its {first.rows:,} rows"
        raise InputError(f"it has {share}: it is cut short, or was filtered")
    numbers = list(facts) if first.rows else sorted(facts)
    greedy_won, winnable, greedy_luck, decks = zip(*(facts[deal] for deal in numbers), strict=True)
    deals = Deals(numbers, None if first.deck is None else np.array(decks, np.int8))
    variant = Variant.of(first.game, first.wrap, first.play_on_king)
    runs = Counter(agent for agent, _ in games)
    names = [run for agent in runs for run in run_names(agent, runs[agent])]
    by_run = dict(zip(names, ([own[n] for n in numbers] for own in games.values()), strict=True))
    outcomes = {name: _replayed(variant, deals, by_run[name]) for name in names}
    greedy = _played(variant, deals, lambda _, step, *__: greedy_actions(step.info["action_mask"]))
    for index in np.flatnonzero(greedy["won"] != greedy_won):
        line = by_run[names[0]][index].line
        raise InputError(f"line {line}, column greedy_won: greedy's own game contradicts it")
    return {
        "variant": variant,
        "deals": deals,
        "outcomes": outcomes,
        "greedy_won": np.array(greedy_won),
        "winnable": None if first.winnable is None else np.array(winnable),
        "seconds": {name: by_run[name][0].seconds_a_game * len(numbers) for name in names},
        "runs": dict(runs),
        "notes": {name: by_run[name][0].note for name in names if by_run[name][0].note},
        "greedy_luck": None if first.greedy_luck is None else np.array(greedy_luck, np.float32),
    }


def _played(variant: Variant, deals: Deals, ask: Callable[..., np.ndarray]) -> np.ndarray:
    parts = deals.slices(_GAMES_A_BATCH)
    return np.concatenate([play_out(variant, deals.part(p), partial(ask, p)) for p in parts])


def _replayed(variant: Variant, deals: Deals, table: list[Any]) -> np.ndarray:
    """The outcomes, once playing each row's actions has borne them out."""
    claimed = np.frombuffer(b"".join(row.actions for row in table), np.int8).reshape(len(table), -1)

    def recorded(rows: slice, step: Step, live: np.ndarray, move: int) -> np.ndarray:
        actions, masks = claimed[rows, move], step.info["action_mask"]
        for index in np.flatnonzero(live & ~is_legal(actions, masks)):
            line = table[rows][index].line
            raise InputError(f"line {line}: move {move + 1} is illegal or missing")
        return actions

    true = _played(variant, deals, recorded)
    for column in ("won", *COUNTS, "score"):
        for row, value in zip(table, true[column].tolist(), strict=True):
            if getattr(row, column) not in (value, None):
                raise InputError(f"line {row.line}: its actions and its {column} do not agree")
    for row, actions in zip(table, true["actions"], strict=True):
        if actions.tobytes() != row.actions:
            raise InputError(f"line {row.line}: its actions and the game's end do not agree")
        if row.won and row.winnable is False:
            raise InputError(f"line {row.line}: its deal is won, and yet marked as not winnable")
    true["luck"] = [row.luck or 0 for row in table]
    return true
