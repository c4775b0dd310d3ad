"""`tabulate` against another exact solver: python benchmarks/tables.py [PEER]

PEER is a program that takes `PEAKS ROWS RANKS SUITS [nowrap] best`, and prints the optimum.
"""

from common import print_table, race, run_timed, use_one_core

use_one_core()

import sys
from functools import partial

#: Peaks, rows, ranks, suits and wrap.
GAMES = {"medium": (3, 2, 6, 2, False), "one peak of three rows, 7 × 2": (1, 3, 7, 2, True)}
SOLVE = """
import resource, time
from tripeaks_env import Layout, Variant
from tripeaks_env.exact import tabulate
tabulate("tiny")  # loads the compiled code
started = time.process_time()
table = tabulate(Variant(Layout.peaks({}, {}), ranks={}, suits={}, wrap={}))
seconds = time.process_time() - started
print(seconds, len(table), table.optimum, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def compared(name: str, peer: list[str]) -> list[str]:
    *sizes, wraps = GAMES[name]
    found: dict[str, str] = {}

    def ours(with_start_up: bool) -> float:
        whole, found["ours"] = run_timed([sys.executable, "-c", SOLVE.format(*GAMES[name])])
        return whole if with_start_up else float(found["ours"].split()[0])

    def theirs() -> float:
        command = [*peer, *map(str, sizes), *["nowrap"] * (not wraps), "best"]
        seconds, found["theirs"] = run_timed(command)
        return seconds

    seconds = ours(False)
    _, states, optimum, kilobytes = found["ours"].split()
    row = [name, f"{int(states):,}", f"{int(kilobytes) / 1000:.0f} MB"]
    if not peer:
        return [*row, f"{seconds:.2f} s"]
    for with_start_up in (False, True):
        mine, other = race(partial(ours, with_start_up), theirs, 5)
        row.append(f"{mine:.2f} s against {other:.2f} s: {mine / other:.2f}×")
    if f"{float(optimum):.9f}" not in found["theirs"]:
        sys.exit("the two solvers disagree")
    return row


if __name__ == "__main__":
    header = ["game", "states", "memory", "CPU time", "with start-up"][: 4 + bool(sys.argv[1:])]
    print_table(header, (compared(name, sys.argv[1:]) for name in GAMES))
