"""Stores a network's mean opening value beside it: python benchmarks/openings.py FOLDER"""

import sys
from pathlib import Path

from tripeaks_agents import storage
from tripeaks_agents.analysis.luck import mean_opening
from tripeaks_agents.search.player import SearchAgent
from tripeaks_env.files import write_json

OPENINGS = 20_000_000

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    mean = mean_opening(SearchAgent(folder, 0), OPENINGS)
    measured = {"mean_opening": round(mean, 6), "openings": OPENINGS}
    description = storage.read_model(folder)[1] | measured
    write_json(folder / storage.DESCRIPTION_FILE, description, overwrite=True)
    print(measured)
