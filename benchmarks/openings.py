"""Stores a network's mean opening value and its error: python benchmarks/openings.py FOLDER"""

import json
import sys
from pathlib import Path

import numpy as np

from tripeaks_agents.analysis.luck import open_deal
from tripeaks_agents.players.search.player import SearchAgent
from tripeaks_agents.store import files
from tripeaks_agents.training.self_play import play_games
from tripeaks_agents.training.value import blank_examples, error_in
from tripeaks_env.compiled import kernel
from tripeaks_env.core.cards import DECK_SIZE, ranks_of
from tripeaks_env.engine.observations import INFO_STATE
from tripeaks_env.files import write_json

OPENINGS = 20_000_000


def mean_opening(judge: SearchAgent, openings: int, seed: int = 0) -> float:
    """The network's mean value of a deal, just before the last of its face-up cards is shown."""
    rng, total, workspace = np.random.default_rng(seed), 0.0, judge.workspace()
    deck = np.array(ranks_of(tuple(range(DECK_SIZE))), np.int8)
    for first in range(0, openings, 10_000):
        ranks = rng.permuted(np.tile(deck, (min(openings - first, 10_000), 1)), axis=1)
        total += _sum_openings(workspace, np.zeros(1, INFO_STATE), ranks)
    return total / openings


@kernel
def _sum_openings(workspace: tuple[np.ndarray, ...], state: np.ndarray, ranks: np.ndarray) -> float:
    total = 0.0
    for game in range(len(ranks)):
        total += open_deal(workspace[0][0], state[0], workspace[1][0], ranks[game])
    return total


def error_of(judge: SearchAgent, size: int = 200_000) -> float:
    """On its own games, as training measures it."""
    examples = blank_examples(judge.variant.layout, size)
    play_games(judge.workspace(), np.zeros(1, INFO_STATE), 0, examples)
    return error_in(examples)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    judge = SearchAgent(files.read_model(folder))
    mean = mean_opening(judge, OPENINGS)
    measured = {"mean_opening": round(mean, 6), "openings": OPENINGS, "error": error_of(judge)}
    path = folder / files.DESCRIPTION_FILE
    write_json(path, json.loads(path.read_bytes()) | measured, overwrite=True)
    print(measured)
