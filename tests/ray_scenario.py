"""Run by test_ray.py, inside its own network namespace."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import ray

import referee
from helpers import tripeaks
from tripeaks_agents import evaluate, load, suite
from tripeaks_agents.evaluation.workers import WorkerError

RAY = [sys.executable, "-m", "ray.scripts.scripts"]
ADDRESS = "127.0.0.1:6390"


class Mortal:
    """Greedy. It notes which node it plays on, and its process is killed in the fifth batch."""

    def __init__(self, folder, always):
        self.folder, self.always = folder, always

    def reseed(self, seed):
        (self.folder / f"node-{ray.get_runtime_context().get_node_id()}").touch()
        (self.folder / f"batch-{seed}").touch()

    def act(self, obs, info):
        due = len(list(self.folder.glob("batch-*"))) > 4 and not (self.folder / "killed").exists()
        if self.always or (due and obs["stock_count"].min() < 15):
            (self.folder / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return load("greedy").act(obs, info)


def start_node(*arguments):
    command = [*RAY, "start", "--node-ip-address=127.0.0.1"]
    limits = ["--num-cpus=1", "--object-store-memory=100000000", "--disable-usage-stats"]
    subprocess.run([*command, *limits, *arguments], check=True)


def main(scratch):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    assert "no Ray cluster" in tripeaks("solve", "--deal=0", "--ray", ADDRESS, status=2).stderr
    subprocess.run([*RAY, "get-auth-token", "--generate"], check=True, capture_output=True)
    start_node("--head", "--port=6390", "--include-dashboard=false", f"--temp-dir={scratch}")
    start_node(f"--address={ADDRESS}")

    decks = "\n".join(" ".join(referee.deck_of(deal)) for deal in range(350))
    for command in (["evaluate", "--deals=2500", "--json"], ["solve", "-", "--json"]):
        here = tripeaks(*command, input=decks).stdout
        assert tripeaks(*command, "--ray", ADDRESS, input=decks).stdout == here != ""

    folder = Path.cwd()
    survived = evaluate({"a": Mortal(folder, always=False)}, 10_000, ray=ADDRESS)
    assert (folder / "killed").exists()
    assert len(list(folder.glob("node-*"))) == 2
    assert survived.to_dict() == evaluate({"a": "greedy"}, 10_000).to_dict()
    with pytest.raises(WorkerError):
        evaluate({"a": Mortal(folder, always=True)}, 10, ray=ADDRESS)
    methods = {"random": lambda task, seed: "random", "broken": lambda task, seed: 1 / 0}
    there, here = (suite.run(methods, "planning-v0", 2, **how) for how in ({"ray": ADDRESS}, {}))
    assert [run.status for run in there.runs] == ["scored", "failed"] * 2
    assert there.scores("random").tolist() == here.scores("random").tolist()
    print("all held")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as short_path:
        main(short_path)
