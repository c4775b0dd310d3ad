"""What taking the luck out saves, and what it costs: python benchmarks/luck.py"""

import time
from functools import partial
from timeit import timeit

from common import print_table
from tripeaks_agents import evaluate

DEALS = 4_000


def added_milliseconds(agent: str) -> float:
    """For each deal. Greedy is always played too, as the baseline."""
    raw, with_luck = (
        timeit(
            partial(evaluate, agent, 1_000, remove_luck=choice), timer=time.process_time, number=1
        )
        for choice in (False, True)
    )
    return with_luck - raw


if __name__ == "__main__":
    results, rows = evaluate(["ppo", "greedy", "random"], DEALS, remove_luck=True), []
    for name in results.agents:
        raw, steadied = (results.win_rate(name, remove_luck=choice) for choice in (False, True))
        rows.append(
            [name, raw.as_rate(), steadied.as_rate(), f"{(raw.width / steadied.width) ** 2:.0f}×"]
        )
    print_table(["agent", "raw", "with variance reduction", "fewer deals"], rows)
    greedy, both = map(added_milliseconds, ("greedy", "ppo"))
    print(
        f"It adds {greedy:.1f} ms to a game of greedy's, and {both - greedy:.1f} to one of ppo's."
    )
