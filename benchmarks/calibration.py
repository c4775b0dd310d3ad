"""Whether hints come true: python benchmarks/calibration.py RESULTS.csv

The file has one agent's games, as `tripeaks evaluate search --out RESULTS.csv` writes them. At
random positions, the hint's chance for the move that was played is set against how the game ended,
with the later cards' luck taken out.
"""

import sys
import warnings

import numpy as np

from common import print_table
from tripeaks_agents import Results, hint
from tripeaks_agents.analysis.judge import judge_for
from tripeaks_agents.evaluation.intervals import Estimate
from tripeaks_env.core.cards import card_name, ranks_of
from tripeaks_env.core.game import Game

EDGES = (0, 0.2, 0.4, 0.6, 0.8, 1)
POSITIONS = 4  # of each game, with the seen cards
FORGETFUL_EVERY = 3  # games, for one position without them: such a hint takes much longer


def chance(game: Game, action: int, remembers: bool) -> float:
    board = [
        card_name(game.deck[at]) if game.state.board >> at & 1 else "." for at in range(game.draw)
    ]
    board = ["?" if at in game.face_down else card for at, card in enumerate(board)]
    seen = [card_name(earlier.waste_card) for earlier in game.history()][:-1] if remembers else ()
    top, rules = card_name(game.waste_card), game.variant
    hints = hint(board, top, game.state.stock, seen, game=rules.layout.name, wrap=rules.wrap)
    return next(move.chance for move in hints if move.action == action)


def mean_error(games: np.ndarray, errors: np.ndarray) -> Estimate:
    """Positions of one game share its end, so the interval treats each game as one sample."""
    by_game = np.bincount(games.astype(int), errors - errors.mean())
    half = 1.96 * np.linalg.norm(by_game) / len(errors)
    return Estimate(errors.mean(), errors.mean() - half, errors.mean() + half)


def main(results: Results) -> None:
    judge, rng = judge_for(results.variant, "a hint"), np.random.default_rng(0)
    found: dict[bool, list[tuple[int, float, float]]] = {True: [], False: []}
    for index, deal in enumerate(results.deals.numbers):
        game = results.replay(results.agents[0], deal)
        luck = judge.luck([ranks_of(game.deck)], [[*game.actions, -1]], depth=1)[0]
        moves = rng.choice(len(game.actions), POSITIONS + 1, replace=False).tolist()
        asked = [True] * POSITIONS + [False] * (index % FORGETFUL_EVERY == 0)
        for move, remembers in zip(moves, asked, strict=False):
            then = game.rewound(move)
            outcome = game.won - luck[[*then.face_down, *then.in_stock]].sum()
            found[remembers].append((index, chance(then, game.actions[move], remembers), outcome))
    rows = []
    for remembers, label in ((True, "given"), (False, "left out")):
        games, rated, outcomes = np.transpose(found[remembers])
        bands = np.digitize(rated, EDGES[1:-1])
        for band in np.unique(bands):
            inside, span = bands == band, f"{EDGES[band]:.0%} to {EDGES[band + 1]:.0%}"
            error = mean_error(games[inside], (rated - outcomes)[inside]).as_points()
            rows.append([label, span, f"{inside.sum():,}", f"{rated[inside].mean():.1%}", error])
    print_table(["seen cards", "band", "positions", "mean rating", "error"], rows)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "without all the seen cards")
    main(Results.load(sys.argv[1]))
