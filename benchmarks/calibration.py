"""Whether hints come true: python benchmarks/calibration.py [GAMES [GAME [PLAYER]]]

One position is drawn from each of a player's games, and `search` with no look-ahead plays on from
it. That is the default player too. The hint's chance for its move is set against how the game
ended, with the later cards' luck taken out.
"""

import sys
from typing import Any

import numpy as np

from common import print_table
from tripeaks_agents import evaluate, hint, load
from tripeaks_agents.analysis.luck import luck_of
from tripeaks_agents.evaluation.intervals import Estimate, rate
from tripeaks_env.core.cards import card_name, ranks_of
from tripeaks_env.core.game import Game
from tripeaks_env.envs.observer import observe

EDGES = (0, 0.2, 0.4, 0.6, 0.8, 1)


def chance(game: Game, action: int, remembers: bool) -> float:
    board = [
        card_name(game.deck[at]) if game.state.board >> at & 1 else "." for at in range(game.draw)
    ]
    board = ["?" if at in game.face_down else card for at, card in enumerate(board)]
    seen = [card_name(earlier.waste_card) for earlier in game.history()][:-1] if remembers else ()
    top, name = card_name(game.waste_card), game.variant.layout.name
    hints = hint(board, top, game.state.stock, seen, game=name, nodes=0)
    return next(move.chance for move in hints if move.action == action)


def luck(judge: Any, game: Game) -> float:
    return luck_of(judge, np.array([ranks_of(game.deck)]), np.array([[*game.actions, -1]])).sum()


def main(games: int, name: str, player: str | None) -> None:
    agent, rng, found = load("search", game=name, nodes=0), np.random.default_rng(0), []
    results = evaluate({"player": player or agent}, games, game=name, ceiling=False)
    for deal in results.deals.numbers:
        game = results.replay("player", deal)
        game = then = game.rewound(move := int(rng.integers(len(game.actions))))
        while game.legal_actions:
            game = game.after(int(agent.act(*observe(game))))
        ratings = (chance(then, game.actions[move], remembers) for remembers in (True, False))
        found.append([game.won, game.won - luck(agent, game) + luck(agent, then), *ratings])
    (won, steadied, *ratings), rows = np.transpose(found), []
    for label, rated in zip(("given", "left out"), ratings, strict=True):
        bands = np.digitize(rated, EDGES[1:-1])
        for band in np.unique(bands):
            inside = bands == band
            errors = (rated - steadied)[inside]
            half = 1.96 * errors.std(ddof=1) / len(errors) ** 0.5
            error = Estimate(errors.mean(), errors.mean() - half, errors.mean() + half)
            means = f"{rated[inside].mean():.1%}", rate(won[inside] > 0).as_rate()
            span = f"{EDGES[band]:.0%} to {EDGES[band + 1]:.0%}"
            rows.append([label, span, f"{inside.sum():,}", *means, error.as_points()])
    print_table(["seen cards", "band", "positions", "mean rating", "won", "error"], rows)


if __name__ == "__main__":
    given = dict(enumerate(sys.argv))
    main(int(given.get(1, 3_000)), given.get(2, "tripeaks"), given.get(3))
