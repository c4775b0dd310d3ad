"""Calibrates a Golf network to the search's play: python benchmarks/platt.py FOLDER [GAMES]

The search plays tuning deals. Before each draw, the network's estimate is set against how the game
went on: the exact value near its end, less the luck of the cards until then. A logistic regression
for each size of the stock gives the correction. Run openings.py afterwards.
"""

import json
import sys
from pathlib import Path

import numpy as np
from scipy import optimize, special

from tripeaks_agents import Results, evaluate
from tripeaks_agents.analysis.judge import judge_for
from tripeaks_agents.evaluation.games import play_out
from tripeaks_agents.players.search.player import SearchAgent
from tripeaks_agents.store import files
from tripeaks_env.core.cards import ranks_of
from tripeaks_env.core.deals import FIRST_TUNING_DEAL
from tripeaks_env.engine.batch import Step
from tripeaks_env.engine.observations import Observations
from tripeaks_env.files import write_json

DRAW, STOCK = 35, 16
EXACT_STOCK, EXACT_NODES = 6, 20_000


def estimates_and_outcomes(search: SearchAgent, results: Results) -> np.ndarray:
    """Each has a row for each size of the stock, and a column for each game."""
    games, network = results.outcomes["search"], search.with_nodes(0)
    estimates, outcomes = found = np.zeros((2, STOCK + 1, len(games)))

    def follow(step: Step, live: np.ndarray, move: int) -> np.ndarray:
        drawing = np.flatnonzero(live & (games["actions"][:, move] == DRAW))
        seen = Observations.of(step.observation, step.info, search.variant).rows(drawing)
        estimates[seen.stock_count, drawing] = network.prefer(seen)[:, DRAW]
        late = seen.stock_count <= EXACT_STOCK
        exact = search.with_nodes(EXACT_NODES).prefer(seen.rows(late))[:, DRAW]
        outcomes[seen.stock_count[late], drawing[late]] = exact
        return games["actions"][:, move]

    play_out(search.variant, results.deals, follow)
    decks = [ranks_of(results.deals.deck(index, results.variant)) for index in range(len(games))]
    judge = judge_for(search.variant, "the fit", network)
    luck = judge.luck_by_place(decks, games["actions"], depth=1)
    for stock in range(EXACT_STOCK + 1, STOCK + 1):
        drew_again = games["draws"] > STOCK - stock + 1
        outcomes[stock] = np.where(drew_again, outcomes[stock - 1], games["won"]) - luck[:, -stock]
    return found


def fitted(estimates: np.ndarray, outcomes: np.ndarray) -> list[float]:
    used = (estimates > 0) & (estimates < 1)  # the others are proofs, or games that had ended
    logits = special.logit(estimates[used])

    def loss(pair: np.ndarray) -> float:
        corrected = logits + pair[0] + pair[1] * logits
        prior = 10 * pair @ pair  # with one card left there are hardly any estimates
        return np.sum(np.logaddexp(0, corrected) - outcomes[used] * corrected) + prior

    return optimize.minimize(loss, np.zeros(2)).x.round(2).tolist()


def main(folder: Path, games: int) -> None:
    search = SearchAgent(files.read_model(folder))
    search.platt = ()
    deals = {"first_deal": 3 * FIRST_TUNING_DEAL, "game": "golf", "ceiling": False}
    results = evaluate({"search": search}, games, progress=True, **deals)
    estimates, outcomes = estimates_and_outcomes(search, results)
    platt = [[0, 0], *map(fitted, estimates[1:], outcomes[1:])]
    platt.append(platt[-1])  # for the opening, before the first waste card is shown
    path = folder / files.DESCRIPTION_FILE
    write_json(path, json.loads(path.read_bytes()) | {"platt": platt}, overwrite=True)
    print(platt)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 4_000)
