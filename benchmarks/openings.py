"""Stores each bundled network's mean opening value beside it: python benchmarks/openings.py"""

from tripeaks_agents import storage
from tripeaks_agents.analysis.luck import judge_for, mean_opening
from tripeaks_agents.storage import NETWORKS
from tripeaks_env.files import write_json

OPENINGS = 20_000_000

if __name__ == "__main__":
    for variant, folder in NETWORKS.items():
        mean = mean_opening(judge_for(variant, "this"), OPENINGS)
        measured = {"mean_opening": round(mean, 6), "openings": OPENINGS}
        write_json(
            folder / storage.DESCRIPTION_FILE,
            storage.read_model(folder)[1] | measured,
            overwrite=True,
        )
        print(variant, measured)
