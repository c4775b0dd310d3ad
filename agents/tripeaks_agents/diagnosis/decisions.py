"""Goes through finished games again, and rates each move that had an alternative."""

import numpy as np

from tripeaks_agents.analysis.ratings import rate_moves
from tripeaks_agents.evaluation.games import Deals, play_out
from tripeaks_agents.search.player import SearchAgent
from tripeaks_env.engine.batch import Step
from tripeaks_env.engine.observations import Observations

#: The budget of the second look at a move that the first found wanting.
NODES = 300
KINDS = "should_have_drawn", "drew_too_soon", "wrong_card"
STAGES = "early", "middle", "late"

DECISION = np.dtype(
    [("run", np.int32), ("game", np.int32), ("chance", np.float64), ("cost", np.float64)]
    + [(name, np.int8) for name in ("move", "stock", "action", "best", "kind")]
    + [("possible", np.bool_, len(KINDS))]  # the kinds of mistake that could be made here
)


def decisions_in(
    judge: SearchAgent, deals: Deals, played: np.ndarray, run: int, first_game: int
) -> np.ndarray:
    """`played` has each game's actions, padded with -1.

    The highest of several noisy ratings is too high, so a move often seems worse than it is. Each
    move that seems a mistake therefore gets a second, deeper look, and only that one counts.
    """
    seen = []

    def follow(step: Step, live: np.ndarray, move: int) -> np.ndarray:
        observed = Observations.of(step.observation, step.info, judge.variant)
        games = np.flatnonzero(live & (observed.action_mask.sum(1) > 1))
        seen.append((games, np.full(len(games), move), *observed.rows(games)))
        return played[:, move]

    play_out(judge.variant, deals, follow)
    games, moves, *arrays = map(np.concatenate, zip(*seen, strict=True))
    positions, actions = Observations(*arrays), played[games, moves]
    rated = rate_moves(judge.with_nodes(0), positions, actions)
    doubted = rated.cost > 0
    closer = rate_moves(judge.with_nodes(NODES), positions.rows(doubted), actions[doubted])
    for first, second in zip(rated, closer, strict=True):
        first[doubted] = second

    draw, plays = judge.variant.layout.size, rated.chances[:, :-1]
    best_play, drawing = np.nanmax(plays, 1), rated.chances[:, draw]
    a_worse_card = (np.nanmin(plays, 1) < best_play) & ~(drawing > best_play)
    kind = np.select([rated.cost == 0, rated.best == draw, actions == draw], [-1, 0, 1], 2)
    possible = np.column_stack([drawing > best_play, drawing < best_play, a_worse_card])
    found = np.zeros(len(games), DECISION)
    columns = run, first_game + games, rated.chance, rated.cost, moves, positions.stock_count
    for name, values in zip(
        found.dtype.names or (), (*columns, actions, rated.best, kind, possible), strict=True
    ):
        found[name] = values
    return found[np.lexsort((moves, games))]
