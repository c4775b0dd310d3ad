"""Which benchmark deals can be won, stored so that `evaluate` need not solve them each time.

`python -m tripeaks_env.solver.verdicts` rebuilds the file.
"""

import base64
from functools import cache
from pathlib import Path

import numpy as np

from tripeaks_env.core.deals import BENCHMARK_DEALS
from tripeaks_env.core.variants import Variant
from tripeaks_env.files import parse_document, write_json
from tripeaks_env.solver import solve

FORMAT, VERSION = "tripeaks-verdicts", 1
_PATH = Path(__file__).with_suffix(".json")
_VARIANTS = Variant.of(wrap=True), Variant.of(wrap=False)


@cache
def stored_verdicts(variant: Variant) -> np.ndarray:
    """A boolean for each deal from 0 up; empty for a variant that has none stored."""
    bits = parse_document(_PATH.read_bytes(), _PATH, {FORMAT: VERSION}).get(variant.key, "")
    return np.unpackbits(np.frombuffer(base64.b64decode(bits), np.uint8)).view(np.bool_)


def rebuild() -> None:
    document: dict[str, object] = {"format": FORMAT, "version": VERSION}
    for variant in _VARIANTS:
        verdicts = [solve(deal, **variant.keywords).winnable for deal in range(BENCHMARK_DEALS)]
        document[variant.key] = base64.b64encode(np.packbits(verdicts).tobytes()).decode()
    write_json(_PATH, document, overwrite=True)


if __name__ == "__main__":
    rebuild()
