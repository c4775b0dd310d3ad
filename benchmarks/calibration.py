"""Whether hints come true: python benchmarks/calibration.py RESULTS.csv [GAMES]

RESULTS.csv is from `tripeaks evaluate search --out`. One position is drawn from each game, and
the hint's chance for the move that was played is set against how the game ended.
"""

import sys

import numpy as np

from common import print_table
from tripeaks_agents import Results, hint
from tripeaks_agents.evaluation.intervals import rate
from tripeaks_env.core.cards import card_name
from tripeaks_env.core.game import Game

EDGES = (0, 0.2, 0.4, 0.6, 0.8, 1)


def chance(game: Game, action: int, remembers: bool) -> float:
    board = [
        "?"
        if at in game.face_down
        else card_name(game.deck[at])
        if game.state.board >> at & 1
        else "."
        for at in range(game.draw)
    ]
    seen = [card_name(earlier.waste_card) for earlier in game.history()][:-1]
    hints = hint(board, card_name(game.waste_card), game.state.stock, seen if remembers else ())
    return next(move.chance for move in hints if move.action == action)


def main(path: str, games: int) -> None:
    results, rng, ratings = Results.load(path), np.random.default_rng(0), []
    for deal in results.deals.numbers[:games]:
        replay = results.replay("search", deal)
        move = int(rng.integers(len(replay.actions)))
        position = replay.rewound(move), replay.actions[move]
        ratings.append([chance(*position, remembers) for remembers in (True, False)])
    won, rows = results.outcomes["search"]["won"][:games], []
    for band in range(len(EDGES) - 1):
        rows.append([f"{EDGES[band]:.0%} to {EDGES[band + 1]:.0%}"])
        for rated in np.array(ratings).T:
            inside = np.digitize(rated, EDGES[1:-1]) == band
            rows[-1] += [
                f"{rated[inside].mean():.1%}",
                f"{rate(won[inside]).as_rate()} of {inside.sum():,}",
            ]
    print_table(["band", "mean rating", "won", "mean rating, no `--seen`", "won"], rows)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 3_000)
