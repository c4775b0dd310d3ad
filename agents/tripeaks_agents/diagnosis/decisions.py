"""Goes through finished games again, and rates each move that had an alternative."""

import numpy as np

from tripeaks_agents.analysis.judge import Judge, RatedMoves
from tripeaks_agents.evaluation.games import Deals, play_out
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.batch import Step
from tripeaks_env.engine.observations import Observations

#: The budget of the second look at a move that the first found wanting.
NODES = 300
KINDS = "should_have_drawn", "drew_too_soon", "wrong_card"
NO_MISTAKE, SHOULD_HAVE_DRAWN, DREW_TOO_SOON, WRONG_CARD = range(-1, len(KINDS))
STAGES = "early", "middle", "late"

DECISION = np.dtype(
    [("run", np.int32), ("game", np.int32), ("chance", np.float64), ("cost", np.float64)]
    + [(name, np.int8) for name in ("move", "stock", "action", "best", "kind")]
    + [("possible", np.bool_, len(KINDS))]  # the kinds of mistake that could be made here
)


def decisions_in(
    judge: Judge, deals: Deals, played: np.ndarray, run: int, first_game: int
) -> np.ndarray:
    """`played` has each game's actions, padded with -1."""
    games, moves, positions = _positions_with_a_choice(judge.variant, deals, played)
    actions = played[games, moves]
    judge.agent.begin(len(deals))
    rated = _rated_twice(judge, positions, actions)
    draw = judge.variant.layout.size

    found = np.zeros(len(games), DECISION)
    found["run"] = run
    found["game"] = first_game + games
    found["move"] = moves
    found["stock"] = positions.stock_count
    found["action"] = actions
    found["chance"] = rated.chance
    found["best"] = rated.best
    found["cost"] = rated.cost
    found["kind"] = np.select(
        [rated.cost == 0, rated.best == draw, actions == draw],
        [NO_MISTAKE, SHOULD_HAVE_DRAWN, DREW_TOO_SOON],
        WRONG_CARD,
    )
    found["possible"] = _possible_mistakes(rated.chances)
    return found[np.lexsort((moves, games))]


def _positions_with_a_choice(
    variant: Variant, deals: Deals, played: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Observations]:
    """Each one's game, the number of moves before it, and what the player saw."""
    games = []
    moves = []
    positions = []

    def follow(step: Step, live: np.ndarray, move: int) -> np.ndarray:
        observed = Observations.of(step.observation, step.info, variant)
        choosing = np.flatnonzero(live & (observed.action_mask.sum(1) > 1))
        games.append(choosing)
        moves.append(np.full(len(choosing), move))
        positions.append(observed.rows(choosing))
        return played[:, move]

    play_out(variant, deals, follow)
    joined = Observations(*map(np.concatenate, zip(*positions, strict=True)))
    return np.concatenate(games), np.concatenate(moves), joined


def _rated_twice(judge: Judge, positions: Observations, actions: np.ndarray) -> RatedMoves:
    """The highest of several noisy ratings is too high, so a move often seems worse than it is.
    Each move that seems a mistake therefore gets a second, deeper look, and only that one counts.
    """
    rated = judge.rate(positions, actions, nodes=0)
    if judge.is_exact:
        return rated
    doubted = rated.cost > 0
    closer = judge.rate(positions.rows(doubted), actions[doubted], NODES)
    for first, second in zip(rated, closer, strict=True):
        first[doubted] = second
    return rated


def _possible_mistakes(chances: np.ndarray) -> np.ndarray:
    """A column for each of the KINDS."""
    drawing = chances[:, -1]
    best_card = np.nanmax(chances[:, :-1], 1)
    worst_card = np.nanmin(chances[:, :-1], 1)
    should_draw = drawing > best_card
    should_play = drawing < best_card
    has_a_wrong_card = (worst_card < best_card) & ~should_draw
    return np.column_stack([should_draw, should_play, has_a_wrong_card])
