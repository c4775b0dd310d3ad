import errno
import json
import os
import signal
import subprocess
import time

import pandas as pd
import pytest

from helpers import COMMAND, tripeaks
from tripeaks_agents import evaluate, load, load_sb3, storage
from tripeaks_agents.ppo.training import SETTINGS, stream_seed, train_policy
from tripeaks_agents.runs import Plan, Run
from tripeaks_env.core.variants import Variant

TINY = SETTINGS | {"num_envs": 64, "actor": [8], "critic": [8]}


def train(folder, seed=0, steps=3000, **rules):
    plan = Plan(steps=steps, seed=seed)
    train_policy(Run.begin(folder, storage.POLICY, plan, Variant.of(**rules).keywords, TINY), "cpu")
    return (folder / storage.WEIGHTS_FILE).read_bytes()


def test_a_seed_repeats_exactly(tmp_path):
    assert train(tmp_path / "a", 1) == train(tmp_path / "b", 1) != train(tmp_path / "c", 2)


def test_seeds_and_resumed_runs_share_no_streams():
    starts = sorted(stream_seed(seed, steps) for seed in range(100) for steps in (0, 16_384))
    assert min(b - a for a, b in zip(starts, starts[1:], strict=False)) > 2**20  # noqa: RUF007


def test_a_short_run_beats_greedy(tmp_path):
    tripeaks("train", "--out", tmp_path, "--steps", 1_000_000)
    assert (
        evaluate([tmp_path], 5000, first_deal=10**6, ceiling=False).difference(str(tmp_path)).low
        > 0.02
    )
    curve = pd.read_csv(tmp_path / "curve.csv")
    assert curve.win_rate.iloc[-5:].mean() > curve.win_rate.iloc[:5].mean()
    assert list((tmp_path / "tensorboard").iterdir())
    description = json.loads((tmp_path / "model.json").read_text())
    assert {"version", "settings", "plan", "steps", "seconds", "libraries"} <= description.keys()
    assert "--resume" in tripeaks("train", "--out", tmp_path, status=2).stderr


def wait_for_steps(folder, process):
    deadline = time.monotonic() + 200
    while not (folder / "curve.csv").exists() or not storage.read_checkpoint(folder)[1]["steps"]:
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.2)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_resumes(how, tmp_path):
    with subprocess.Popen([*COMMAND, "train", "--out", tmp_path, "--minutes", "9"]) as process:
        wait_for_steps(tmp_path, process)
        process.send_signal(how)
    assert process.returncode == (130 if how == signal.SIGINT else -9)
    tensors, before = storage.read_checkpoint(tmp_path)
    tripeaks("train", "--out", tmp_path, "--resume", "--steps", before["steps"] + 1)
    resumed, after = storage.read_checkpoint(tmp_path)
    assert after["steps"] == before["steps"] + 16_384
    assert after["curve"][: len(before["curve"])] == before["curve"]
    updates = "optimizer.value_net.bias.step"
    assert resumed[updates] == tensors[updates] + 16
    assert abs(resumed["value_net.weight"] - tensors["value_net.weight"]).max() < 0.01


def test_a_full_disk_leaves_the_checkpoint_whole(tmp_path, monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    train(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    run = Run.resume(tmp_path, storage.POLICY)
    run.plan = Plan(steps=10_000)
    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(OSError, match=r"checkpoint\.safetensors: No space"):
        train_policy(run, "cpu")
    assert {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == before


def test_a_golf_agent_plays_golf_alone(tmp_path):
    train(tmp_path, game="golf")
    assert evaluate([tmp_path], 20, game="golf").outcomes[str(tmp_path)]["cards_cleared"].min() > 0
    assert load_sb3(tmp_path).action_space.n == 36
    with pytest.raises(ValueError, match="plays golf, not tripeaks"):
        evaluate([tmp_path], 20)


@pytest.mark.parametrize("command", [["train", "--imitate"], ["train-search"]])
def test_the_other_trainers_make_agents(command, tmp_path):
    tripeaks(*command, "--out", tmp_path, "--steps", 50_000)
    assert evaluate({"new": load(tmp_path)}, 30).outcomes["new"]["cards_cleared"].mean() > 20


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--steps", 5, "--minutes", 1], "not both"),
        (["--minutes", "nan"], "positive"),
        (["--resume"], "nothing to resume"),
        (["--device", "cuda:99"], "cannot be used"),
    ],
)
def test_bad_input_exits_with_2(arguments, message, tmp_path):
    assert message in tripeaks("train", "--out", tmp_path, *arguments, status=2).stderr
    assert not list(tmp_path.iterdir())
