"""Reads a results file, and plays every game in it again to check it."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from tripeaks_agents.evaluation.games import play_out
from tripeaks_agents.evaluation.record import OUTCOME, Deals, run_names
from tripeaks_agents.evaluation.results_file import COLUMNS, COUNTS, VERSION, VERSION_1
from tripeaks_env.checks import InputError, printable, whole_number
from tripeaks_env.core.cards import deck_from_text
from tripeaks_env.core.deals import deal_number
from tripeaks_env.core.layouts import LAYOUTS
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.reports import Step
from tripeaks_env.files import NewerFormatError, PathLike
from tripeaks_env.text import numbered_lines

_GAMES_A_BATCH = 10_000
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


class _Row(NamedTuple):
    order: int
    line: int
    run: tuple[str, int]
    deal: int
    #: What every agent's row must say alike: of this deal, and of the whole file.
    facts: tuple[Any, ...]
    kind: tuple[Any, ...]
    outcome: tuple[Any, ...]
    seconds: float
    note: str


def read(path: PathLike) -> dict[str, Any]:
    """The fields of a `Results`. The file may have been sorted and saved by a spreadsheet."""
    try:
        return _gathered([_parsed(line, cells) for line, cells in _read_rows(path)])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _gathered(table: list[_Row]) -> dict[str, Any]:
    if not table:
        raise InputError("it has no results in it")
    games: dict[tuple[str, int], dict[int, _Row]] = {}
    facts: dict[int, tuple[Any, ...]] = {}
    for row in sorted(table, key=lambda row: row.order):
        if games.setdefault(row.run, {}).setdefault(row.deal, row) is not row:
            raise InputError(f"line {row.line}: agent {row.run[0]} has deal {row.deal} twice")
        if facts.setdefault(row.deal, row.facts) != row.facts or row.kind != table[0].kind:
            raise InputError(f"line {row.line}: this row is from another evaluation than the rest")
    for (agent, _), found in games.items():
        if missing := facts.keys() - found.keys():
            raise InputError(f"agent {agent} has no row for deal {min(missing)}")
    variant, total, *_ = table[0].kind
    if total not in (None, len(table)):
        raise InputError(
            f"it has {len(table):,} of its {total:,} rows: it is cut short, or was filtered"
        )
    numbers = list(facts) if total else sorted(facts)
    greedy_won, winnable, greedy_luck, decks = zip(*(facts[deal] for deal in numbers), strict=True)
    deals = Deals(numbers, None if decks[0] is None else np.array(decks, np.int8))
    runs = Counter(agent for agent, _ in games)
    names = [run for agent in runs for run in run_names(agent, runs[agent])]
    by_run = {
        name: [found[deal] for deal in numbers]
        for name, found in zip(names, games.values(), strict=True)
    }
    return {
        "variant": variant,
        "deals": deals,
        "outcomes": {name: _replayed(variant, deals, by_run[name]) for name in names},
        "greedy_won": np.array(greedy_won),
        "winnable": None if winnable[0] is None else np.array(winnable),
        "seconds": {name: by_run[name][0].seconds * len(numbers) for name in names},
        "runs": dict(runs),
        "notes": {name: by_run[name][0].note for name in names if by_run[name][0].note},
        "greedy_luck": None if greedy_luck[0] is None else np.array(greedy_luck, np.float32),
    }


def _replayed(variant: Variant, deals: Deals, table: list[_Row]) -> np.ndarray:
    """The outcomes, once playing each row's actions has borne them out."""
    claimed = np.array([row.outcome for row in table], OUTCOME)

    def recorded(first: int, step: Step, live: np.ndarray, move: int) -> np.ndarray:
        actions = claimed["actions"][first : first + len(live), move]
        legal = step.info["action_mask"][np.arange(len(live)), actions] & (actions >= 0)
        for index in np.flatnonzero(live & ~legal.astype(bool)):
            raise InputError(
                f"line {table[first + index].line}: move {move + 1} is illegal or missing"
            )
        return actions

    firsts = range(0, len(deals), _GAMES_A_BATCH)
    true = np.concatenate(
        [play_out(variant, deals.part(at, firsts.step), partial(recorded, at)) for at in firsts]
    )
    true["luck"] = claimed["luck"]
    claimed["score"] = np.where(claimed["score"] < 0, true["score"], claimed["score"])
    for column in OUTCOME.names or ():
        for index in np.nonzero(true[column] != claimed[column])[0]:
            raise InputError(f"line {table[index].line}: its actions and its {column} do not agree")
    for row in table:
        if row.outcome[0] and row.facts[1] is False:
            raise InputError(f"line {row.line}: its deal is won, and yet marked as not winnable")
    return true


def _read_rows(path: PathLike) -> Iterator[tuple[int, dict[str, str]]]:
    with Path(path).expanduser().open("rb") as file:
        lines = numbered_lines(file)
        first, header = next((x for x in lines if re.search("format.version", x[1], re.I)), (0, ""))
        texts = chain([header], (line + "\n" for _, line in lines))
        delimiter, number = max(",;\t|", key=header.count), first
        reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            names = [name.strip().lower().replace(" ", "_") for name in next(reader, [])]
            if missing := [column for column in VERSION_1 if column not in names]:
                raise InputError(f"it is not a file of results: it has no column {missing[0]!r}")
            number = first + 1
            for cells in reader:
                row = dict.fromkeys(COLUMNS, "") | dict(
                    zip(names, map(str.strip, cells), strict=False)
                )
                if any(row[column] for column in COLUMNS[1:]):
                    yield number, row
                number = first + reader.line_num
        except csv.Error as error:
            raise InputError(f"line {number} has a stray quote ({error})") from None


def _parsed(line: int, row: dict[str, str]) -> _Row:
    try:
        if not row["format_version"]:
            raise InputError("this row is cut short")
        if (version := _whole(row["format_version"])) > VERSION:
            raise NewerFormatError("a later release wrote this: upgrade tripeaks-env")
        game = row["game"].removeprefix("'")
        variant = Variant.of(
            game if game in LAYOUTS else game.lower(),
            _flag(row["wrap"]),
            _flag(row["play_on_king"]),
        )
        score, run, place, total = (
            (_whole(row[key]) for key in ("score", "run", "row", "rows"))
            if version > 1
            else (-1, 1, 0, None)
        )
        actions, room = list(map(_whole, row["actions"].split())), OUTCOME["actions"].shape[0]
        counts = [whole_number(_whole(row[name]), name, 0, room) for name in COUNTS]
        if len(actions) > room or max(actions, default=0) > variant.layout.size or score >= 2**31:
            raise InputError("its actions or its score are beyond any game's")
        facts = (
            _flag(row["greedy_won"]),
            _flag(row["winnable"]) if row["winnable"] else None,
            _real(row["greedy_luck"]) if row["greedy_luck"] else None,
            deck_from_text(row["deck"]) if row["deck"] else None,
        )
        luck = _real(row["luck"]) if row["greedy_luck"] else 0
        return _Row(
            place,
            line,
            (printable(normalize("NFC", row["agent"]).removeprefix("'")), run),
            deal_number(_whole(row["deal"])),
            facts,
            (variant, total, *(fact is None for fact in facts)),
            (_flag(row["won"]), *counts, score, luck, actions + [-1] * (room - len(actions))),
            _real(row["seconds_a_game"]),
            printable(row["note"]),
        )
    except InputError as error:
        raise InputError(f"line {line}: {error}") from None


def _real(cell: str) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(cell.replace(",", "."))):
            return number
    raise InputError(f"{cell!r:.30} is not a number")


def _flag(cell: str) -> bool:
    if cell.lower() not in _BOOLEANS:
        raise InputError(f"{cell!r} is not True or False")
    return _BOOLEANS[cell.lower()]


def _whole(cell: str) -> int:
    if not (match := re.fullmatch(r"(\d{1,30})(?:[.,]00?)?", cell)):
        raise InputError(f"{cell!r} is not a whole number")
    return int(match[1])
