"""Results as CSV: a row for each agent and deal."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, TextIO
from unicodedata import normalize

import numpy as np

from tripeaks_agents.evaluation.record import OUTCOME, Deals
from tripeaks_env.checks import InputError
from tripeaks_env.core.cards import deck_text
from tripeaks_env.core.variants import Variant
from tripeaks_env.files import NewerFormatError, PathLike, atomic_file
from tripeaks_env.notation import parse_deck
from tripeaks_env.notation.text import decoded, numbered_lines

VERSION = 1
_COUNTS = "cards_cleared", "longest_streak", "draws"
COLUMNS = (
    *("agent", "deal", "won", *_COUNTS, "greedy_won", "winnable", "actions", "deck"),
    *("game", "wrap", "play_on_king", "seconds_a_game", "format_version"),
)
# A spreadsheet would run a cell that starts so; an apostrophe keeps it text.
_NEEDS_GUARD = re.compile(r"\s*[=+\-@']")
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def rows(results: Any) -> Iterator[dict[str, Any]]:
    deals = results.deals
    for agent, outcomes in results.outcomes.items():
        constants = results.variant.keywords | {
            "seconds_a_game": float(f"{results.seconds[agent] / len(deals):.4g}"),
            "format_version": VERSION,
        }
        for index, game in enumerate(outcomes):
            won, *counts, actions = game.item()
            yield {
                "agent": agent,
                "deal": deals.numbers[index],
                "won": won,
                **dict(zip(_COUNTS, counts, strict=True)),
                "greedy_won": bool(results.greedy_won[index]),
                "winnable": None if results.winnable is None else bool(results.winnable[index]),
                "actions": " ".join(str(action) for action in actions.tolist() if action >= 0),
                "deck": None if deals.decks is None else deck_text(deals.deck(index)),
                **constants,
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
        guard = "'" if _NEEDS_GUARD.match(row["agent"]) else ""
        writer.writerow(row | {"agent": guard + row["agent"]})


def read(path: PathLike) -> dict[str, Any]:
    """The fields of a `Results`. The file may have been sorted and saved by a spreadsheet."""
    games: dict[str, dict[int, tuple[Any, ...]]] = {}
    facts: dict[int, tuple[Any, ...]] = {}
    seconds, variants = {}, set()
    for line, row in _read_rows(path):
        try:
            if _whole(row["format_version"]) > VERSION:
                raise NewerFormatError("a later release wrote this: upgrade tripeaks-env")
            variant = Variant.of(
                row["game"].lower(), _flag(row["wrap"]), _flag(row["play_on_king"])
            )
            agent, deal = normalize("NFC", row["agent"]).removeprefix("'"), _whole(row["deal"])
            if deal in games.setdefault(agent, {}):
                raise InputError(f"agent {agent} has deal {deal} twice")
            games[agent][deal] = _outcome(row, variant)
            deck = parse_deck(row["deck"], layout=variant.layout) if row["deck"] else None
            winnable = _flag(row["winnable"]) if row["winnable"] else None
            fact = _flag(row["greedy_won"]), winnable, deck
            variants.add((variant, winnable is None, deck is None))
            if facts.setdefault(deal, fact) != fact or len(variants) > 1:
                raise InputError("this row is from another evaluation than the rows before it")
            seconds[agent] = float(row["seconds_a_game"].replace(",", "."))
        except (ValueError, OverflowError) as error:
            raise InputError(f"{path}, line {line}: {error}") from None
    if not games:
        raise InputError(f"{path} has no results in it")
    numbers = sorted(facts)
    for agent in games:
        if missing := facts.keys() - games[agent].keys():
            raise InputError(f"{path}: agent {agent} has no row for deal {min(missing)}")
    greedy_won, verdicts, decks = zip(*(facts[deal] for deal in numbers), strict=True)
    return {
        "variant": variant,
        "deals": Deals(numbers, None if decks[0] is None else np.array(decks, np.int8)),
        "outcomes": {a: np.array([games[a][deal] for deal in numbers], OUTCOME) for a in games},
        "greedy_won": np.array(greedy_won),
        "winnable": None if verdicts[0] is None else np.array(verdicts),
        "seconds": {agent: seconds[agent] * len(numbers) for agent in games},
    }


def _read_rows(path: PathLike) -> Iterator[tuple[int, dict[str, str]]]:
    with Path(path).open("rb") as file:
        lines = numbered_lines(decoded(file))
        first, header = next((x for x in lines if re.search("format.version", x[1], re.I)), (0, ""))
        texts = chain([header.lstrip("\ufeff")], (line + "\n" for _, line in lines))
        reader = csv.reader(texts, delimiter=max(",;\t|", key=header.count), skipinitialspace=True)
        names = [name.strip().lower().replace(" ", "_") for name in next(reader, [])]
        if missing := [column for column in COLUMNS if column not in names]:
            raise InputError(f"{path} is not a file of results: it has no column {missing[0]!r}")
        for cells in reader:
            row = dict.fromkeys(COLUMNS, "") | dict(zip(names, map(str.strip, cells), strict=False))
            if any(row[column] for column in COLUMNS[1:]):
                yield first + reader.line_num - 1, row


def _outcome(row: dict[str, str], variant: Variant) -> tuple[Any, ...]:
    actions, room = list(map(int, row["actions"].split())), OUTCOME["actions"].shape[0]
    won, counts = _flag(row["won"]), [_whole(row[name]) for name in _COUNTS]
    cleared = len(actions) - actions.count(variant.layout.size)
    sound = len(actions) <= room and all(0 <= n <= room for n in actions + counts)
    if not sound or cleared != counts[0] or won != (cleared == variant.layout.size):
        raise InputError("its actions, won and cards_cleared do not agree")
    return won, *counts, actions + [-1] * (room - len(actions))


def _flag(cell: str) -> bool:
    if cell.lower() not in _BOOLEANS:
        raise InputError(f"{cell!r} is not True or False")
    return _BOOLEANS[cell.lower()]


def _whole(cell: str) -> int:
    if not (match := re.fullmatch(r"(\d+)(?:[.,]00?)?", cell)):
        raise InputError(f"{cell!r} is not a whole number")
    return int(match[1])
