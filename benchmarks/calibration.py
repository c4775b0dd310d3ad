"""Whether hints come true: python benchmarks/calibration.py RESULTS.csv

The file has one agent's games, as `tripeaks evaluate search --out RESULTS.csv` writes them. At
random positions, the hint's chance for the move that was played is set against how the game ended,
with the later cards' luck taken out. A hint without the seen cards is a range, which should hold
the chance that they give.
"""

import sys
from typing import Any

import numpy as np

from common import print_table
from tripeaks_agents import Results, hint
from tripeaks_agents.analysis.judge import judge_for
from tripeaks_agents.evaluation.intervals import Estimate, rate
from tripeaks_env.core.cards import card_name, ranks_of
from tripeaks_env.core.game import Game

EDGES = (0, 0.2, 0.4, 0.6, 0.8, 1)
ROUNDING = 0.005  # a range is printed in whole points
POSITIONS = 4  # of each game, with the seen cards
FORGETFUL_EVERY = 3  # games, for one position without them: such a hint takes much longer


def hint_at(game: Game, action: int, remembers: bool) -> Any:
    board = [
        card_name(game.deck[at]) if game.state.board >> at & 1 else "." for at in range(game.draw)
    ]
    board = ["?" if at in game.face_down else card for at, card in enumerate(board)]
    seen = [card_name(earlier.waste_card) for earlier in game.history()][:-1] if remembers else ()
    hints = hint(board, card_name(game.waste_card), game.state.stock, seen, game=game.variant)
    return next(move for move in hints if move.action == action)


def mean_error(games: np.ndarray, errors: np.ndarray) -> Estimate:
    """Positions of one game share its end, so the interval treats each game as one sample."""
    by_game = np.bincount(games.astype(int), errors - errors.mean())
    half = 1.96 * np.linalg.norm(by_game) / len(errors)
    return Estimate(errors.mean(), errors.mean() - half, errors.mean() + half)


def main(results: Results) -> None:
    judge, rng = judge_for(results.variant, "a hint"), np.random.default_rng(0)
    found, ranges = [], []
    for index, deal in enumerate(results.deals.numbers):
        game = results.replay(results.agents[0], deal)
        luck = judge.luck_by_place([ranks_of(game.deck)], [[*game.actions, -1]], depth=1)[0]
        for move in rng.choice(len(game.actions), POSITIONS, replace=False).tolist():
            then = game.rewound(move)
            outcome = game.won - luck[[*then.face_down, *then.in_stock]].sum()
            chance = hint_at(then, game.actions[move], remembers=True).chance
            found.append((index, chance, outcome))
        if index % FORGETFUL_EVERY == 0:
            rough = hint_at(then, game.actions[move], remembers=False)
            holds = rough.low - ROUNDING <= chance <= rough.high + ROUNDING
            ranges.append((holds, rough.high - rough.low))
    rows = []
    games, rated, outcomes = np.transpose(found)
    bands = np.digitize(rated, EDGES[1:-1])
    for band in np.unique(bands):
        inside, span = bands == band, f"{EDGES[band]:.0%} to {EDGES[band + 1]:.0%}"
        error = mean_error(games[inside], (rated - outcomes)[inside]).as_points()
        rows.append([span, f"{inside.sum():,}", f"{rated[inside].mean():.1%}", error])
    print_table(["band", "positions", "mean rating", "error"], rows)
    holds, widths = np.transpose(ranges)
    print(f"Of {len(holds)} ranges, {rate(holds).as_rate()} hold the chance with the seen cards.")
    print(f"Their mean width is {100 * widths.mean():.0f} points.")


if __name__ == "__main__":
    main(Results.load(sys.argv[1]))
