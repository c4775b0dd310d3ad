"""From a results file to results. Every game is played again, to check it."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tripeaks_agents.evaluation.columns import Table, fault, part, table_of
from tripeaks_agents.evaluation.games import Deals, is_legal, play_out, run_names
from tripeaks_agents.evaluation.results_file import CHECKED, COUNTS, MOST_MOVES, check_of
from tripeaks_agents.players.baselines import greedy_actions
from tripeaks_env.checks import InputError
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.batch import Step
from tripeaks_env.files import PathLike, decoded

_GAMES_A_BATCH = 2_000
_MIXED = "this row is from another evaluation"
_OF_THE_FILE = "game", "wrap", "play_on_king", "rows"
_OF_THE_DEAL = "greedy_won", "winnable", "greedy_luck", "deck"


def read(path: PathLike) -> dict[str, Any]:
    """The fields of a `Results`."""
    try:
        return _gathered(table_of(decoded(Path(path).expanduser().read_bytes())))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _gathered(table: Table) -> dict[str, Any]:
    for column in _OF_THE_FILE:
        _require(table, column, table[column][:1] * len(table[column]), _MIXED)
    by_run = _by_run(table)
    runs = Counter(agent for agent, _ in by_run)
    names = [run for agent in runs for run in run_names(agent, runs[agent])]
    named = dict(zip(names, by_run.values(), strict=True))
    first = named[names[0]]
    for own in named.values():
        _check_against_the_first(own, first)

    rules = {name: first[name][0] for name in Variant.of().keywords}
    variant = Variant.stored(rules | {"game": first["layout"][0] or rules["game"]}, "it")
    deals = Deals(first["deal"], _array(first["deck"], np.int8))
    outcomes = {name: _replayed(variant, deals, own) for name, own in named.items()}
    greedy_won = _played(variant, deals, _as_greedy)["won"]
    _require(first, "greedy_won", greedy_won.tolist(), "greedy's own game contradicts it")
    _check_for_edits(table)
    return {
        "variant": variant,
        "deals": deals,
        "outcomes": outcomes,
        "greedy_won": greedy_won,
        "winnable": _array(first["winnable"], np.bool_),
        "seconds": {name: own["seconds_a_game"][0] * len(deals) for name, own in named.items()},
        "runs": dict(runs),
        "notes": {name: own["note"][0] for name, own in named.items() if own["note"][0]},
        "greedy_luck": _array(first["greedy_luck"], np.float32),
        "judge": first["judge"][0] or None,
        "see_hidden_cards": frozenset(name for name in named if named[name]["sees_every_card"][0]),
    }


def _array(values: list[Any], kind: type) -> np.ndarray | None:
    return None if values[0] is None else np.array(values, kind)


def _require(table: Table, column: str, expected: list[Any], cause: str) -> None:
    if table[column] != expected:
        row = next(row for row, value in enumerate(table[column]) if value != expected[row])
        raise fault(table, column, row, cause)


def _refuse_any(table: Table, column: str, wrong: Any, cause: str) -> None:
    if np.any(wrong):
        raise fault(table, column, int(np.argmax(wrong)), cause)


def _by_run(table: Table) -> dict[tuple[str, int], Table]:
    """Each run's rows, with the deals in the order in which they were written."""
    size = len(table["line"])
    rows_by_deal: dict[tuple[str, int], dict[int, int]] = {}
    for row in sorted(range(size), key=table["row"].__getitem__):
        agent = table["agent"][row]
        deal = table["deal"][row]
        found = rows_by_deal.setdefault((agent, table["run"][row]), {})
        if found.setdefault(deal, row) != row:
            raise fault(table, "deal", row, f"agent {agent} has deal {deal} twice")
    deals = dict.fromkeys(deal for found in rows_by_deal.values() for deal in found)
    for (agent, _), found in rows_by_deal.items():
        if missing := deals.keys() - found.keys():
            raise InputError(f"agent {agent} has no row for deal {min(missing)}")
    total = table["rows"][0]
    if total != size:
        raise InputError(f"it has {size:,} of its {total:,} rows: it is cut short, or was filtered")
    return {
        run: part(table, [found[deal] for deal in deals]) for run, found in rows_by_deal.items()
    }


def _check_against_the_first(own: Table, first: Table) -> None:
    for column in _OF_THE_DEAL:
        if 0 < own[column].count(None) < len(own[column]):
            raise fault(own, column, own[column].index(None), _MIXED)
        _require(own, column, first[column], _MIXED)
    if first["greedy_luck"][0] is not None and None in own["luck"]:
        raise fault(own, "luck", own["luck"].index(None), "it is empty")


def _check_for_edits(table: Table) -> None:
    if table["check"][0] is not None:
        expected = list(map(check_of, *(table[column] for column in CHECKED)))
        cause = "this row's luck, greedy_luck, winnable or sees_every_card is changed or rounded"
        _require(table, "check", expected, cause)


def _played(variant: Variant, deals: Deals, ask: Callable[..., np.ndarray]) -> np.ndarray:
    """`ask` is as for `play_out`, but first gets the rows that are being played."""
    batches = deals.slices(_GAMES_A_BATCH)
    return np.concatenate([play_out(variant, deals.part(b), partial(ask, b)) for b in batches])


def _as_greedy(_rows: slice, step: Step, _live: np.ndarray, _move: int) -> np.ndarray:
    return greedy_actions(step.info["action_mask"])


def _replayed(variant: Variant, deals: Deals, table: Table) -> np.ndarray:
    """One run's outcomes, once playing each row's actions has borne them out."""
    claimed = _padded(table["actions"])

    def as_recorded(rows: slice, step: Step, live: np.ndarray, move: int) -> np.ndarray:
        actions = claimed[rows, move]
        illegal = live & ~is_legal(actions, step.info["action_mask"])
        if illegal.any():
            row = rows.start + illegal.argmax()
            raise fault(table, "actions", row, f"move {move + 1} is illegal or missing")
        return actions

    true = _played(variant, deals, as_recorded)
    for column in ("won", *COUNTS, "score"):
        if table[column][0] is not None:
            cause = f"its actions and its {column} do not agree"
            _require(table, column, true[column].tolist(), cause)
    has_more_moves = (claimed >= 0).sum(1) != (true["actions"] >= 0).sum(1)
    _refuse_any(table, "actions", has_more_moves, "its actions and the game's end do not agree")
    not_winnable = [each is False for each in table["winnable"]]
    cause = "its deal is won, and yet marked as not winnable"
    _refuse_any(table, "winnable", true["won"] & not_winnable, cause)
    true["luck"] = [luck or 0 for luck in table["luck"]]
    return true


def _padded(actions: list[str]) -> np.ndarray:
    """A row for each game, filled up with -1, with room for one move too many."""
    numbers = np.fromstring(" -1 ".join([*actions, ""]), np.int64, sep=" ")
    ends = np.flatnonzero(numbers < 0)[:, None]
    starts = np.vstack([0, ends[:-1] + 1])
    places = np.minimum(starts + np.arange(MOST_MOVES + 1), ends)
    small = numbers.clip(-1, 99).astype(np.int8)  # 99 is as illegal as any larger number
    return small[places]
