"""Solves the benchmark deals again for `evaluate`'s ceiling: python benchmarks/verdicts.py"""

import base64
from pathlib import Path

import numpy as np

from tripeaks_agents import evaluation
from tripeaks_env.core.deals import BENCHMARK_DEALS
from tripeaks_env.core.variants import Variant
from tripeaks_env.files import write_json
from tripeaks_env.solver import solve

if __name__ == "__main__":
    document = {"format": "tripeaks-verdicts", "version": 1}
    for wrap in (True, False):
        verdicts = np.packbits([solve(deal, wrap=wrap).winnable for deal in range(BENCHMARK_DEALS)])
        document[Variant.of(wrap=wrap).key] = base64.b64encode(verdicts.tobytes()).decode()
    write_json(Path(evaluation.__file__).with_name("verdicts.json"), document, overwrite=True)
