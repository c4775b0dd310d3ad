"""Draws the manual's picture of two plots: `python docs/draw_plots.py`."""

from pathlib import Path

import matplotlib.pyplot as plt

from tripeaks_agents import evaluate, load, plots

agents = {"greedy": "greedy", "ppo": "ppo", "search, 0 nodes": load("search", nodes=0)}
results = evaluate(agents, 2_000, ceiling=False)

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 2.9), layout="constrained")
plots.win_rates(results, ax=left)
plots.differences(results, ax=right)
figure.savefig(Path(__file__).with_name("plots.png"), dpi=90)
