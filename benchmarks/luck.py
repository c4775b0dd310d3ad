"""What taking the luck out saves, and what it costs: python benchmarks/luck.py"""

import time
from typing import Any

from common import print_table
from tripeaks_agents import evaluate

DEALS = 4_000


def cpu_seconds(**keywords: Any) -> float:
    started = time.process_time()
    evaluate("greedy", 1_000, **keywords)
    return time.process_time() - started


if __name__ == "__main__":
    results, rows = evaluate(["ppo", "greedy", "random"], DEALS, remove_luck=True), []
    for name in results.agents:
        raw, steadied = (results.win_rate(name, remove_luck=choice) for choice in (False, True))
        rows.append(
            [name, raw.as_rate(), steadied.as_rate(), f"{(raw.width / steadied.width) ** 2:.0f}×"]
        )
    print_table(["agent", "raw", "luck taken out", "fewer deals"], rows)
    print(f"It adds {cpu_seconds(remove_luck=True) - cpu_seconds():.1f} ms a game.")
