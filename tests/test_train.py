import errno
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter

import numpy as np
import pandas as pd
import pytest
import torch
from sb3_contrib import MaskablePPO
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tripeaks_agents
from helpers import SAMPLES, played, posix_only, tripeaks
from tripeaks_agents import evaluate, load, load_sb3
from tripeaks_agents.soap import Soap
from tripeaks_agents.store import files
from tripeaks_agents.training.policy import stream_seed

TINY = {"num_envs": 128, "actor": [8], "critic": [8]}


def train(folder, seed=0, steps=3000, **rules):
    tripeaks_agents.train(folder, steps=steps, seed=seed, **rules, **TINY)
    return (folder / files.WEIGHTS_FILE).read_bytes()


def test_the_default_learner_is_q_unless_a_setting_is_ppos(tmp_path):
    for name, settings in {"q": {}, "ppo": {"ppo": {"n_epochs": 2}}}.items():
        train(tmp_path / name, steps=1, optimizer="adam", **settings)
        run = tripeaks_agents.train(tmp_path / name, resume=True, steps=1500)
        assert (run.settings.agent, run.steps, run.settings.learning_rate) == (name, 2048, 0.0015)
        assert load_sb3(run).learn(1).num_timesteps


def test_a_seed_repeats_exactly(tmp_path):
    assert train(tmp_path / "a", 1) == train(tmp_path / "b", 1) != train(tmp_path / "c", 2)


def test_seeds_and_resumed_runs_share_no_streams():
    starts = sorted(stream_seed(seed, steps) for seed in range(100) for steps in (0, 16_384))
    assert min(b - a for a, b in zip(starts, starts[1:], strict=False)) > 2**20  # noqa: RUF007


@pytest.mark.slow
def test_a_short_run_beats_greedy(tmp_path):
    tripeaks("train", "--out", tmp_path, "--steps", 500_000)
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


def wait_for_steps(folder, process, saved):
    deadline = time.monotonic() + 200
    while not (folder / "curve.csv").exists() or not saved():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.2)


@posix_only
@pytest.mark.parametrize("how", ["SIGINT", "SIGHUP", "SIGKILL"])
@pytest.mark.slow
def test_a_stopped_run_resumes(how, tmp_path):
    code = "from tripeaks_agents import cli; from tripeaks_agents.training import runs\n"
    code += f"runs.CHECKPOINT_SECONDS = {1 if how == 'SIGKILL' else 99}; cli.main()"
    command = sys.executable, "-c", code, "train", "--out", tmp_path, "--minutes", "9"
    with subprocess.Popen(command) as process:
        # After a kill only a periodic checkpoint is left; other signals save one.
        steps = lambda: files.read_checkpoint(tmp_path).description["steps"]  # noqa: E731
        wait_for_steps(
            tmp_path,
            process,
            steps if how == "SIGKILL" else lambda: any(tmp_path.glob("tensorboard/*")),
        )
        time.sleep(0.5)
        process.send_signal(getattr(signal, how))
    assert process.returncode == (-9 if how == "SIGKILL" else 130)
    tensors, before = attrgetter("tensors", "description")(files.read_checkpoint(tmp_path))
    tripeaks("train", "--out", tmp_path, "--resume", "--steps", before["steps"] + 1)
    resumed, after = attrgetter("tensors", "description")(files.read_checkpoint(tmp_path))
    assert after["steps"] == before["steps"] + 16_384
    assert after["curve"][: len(before["curve"])] == before["curve"]
    updates = "optimizer.value_net.bias.step"
    assert resumed[updates] == tensors[updates] + 16
    assert abs(resumed["value_net.weight"] - tensors["value_net.weight"]).max() < 0.03


def test_a_full_disk_leaves_the_checkpoint_whole(tmp_path, monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    train(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(OSError, match=r"checkpoint\.safetensors: No space"):
        tripeaks_agents.train(tmp_path, resume=True, steps=10_000)
    assert {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == before


def test_a_golf_agent_plays_golf_alone(tmp_path):
    train(tmp_path, game="golf")
    assert evaluate([tmp_path], 20, game="golf").outcomes[str(tmp_path)]["cards_cleared"].min() > 0
    assert load_sb3(tmp_path).action_space.n == 36
    with pytest.raises(ValueError, match="plays golf without wrap, not tripeaks"):
        evaluate([tmp_path], 20, game="tripeaks")


def test_training_off_the_main_thread_logs_losses(tmp_path):
    with ThreadPoolExecutor() as pool:
        pool.submit(train, tmp_path, agent="ppo").result()
    log = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    for name in ("value_loss", "policy_gradient_loss", "approx_kl", "entropy_loss"):
        assert [event.step for event in log.Scalars(f"train/{name}")] == [1024, 2048, 3072]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"resume": True, "seed": 1}, "seed=0, and keeps it"),
        ({"resume": True, "imitate": True}, "without imitate"),
        ({"resume": True, "agent": "search"}, "agent='q'"),
        ({"stepz": 5}, "cannot be 'stepz'"),
        ({"steps": 5, "minutes": 1}, "steps or minutes"),
        ({}, "resume=True"),
    ],
)
def test_errors_name_arguments(settings, message, tmp_path):
    before = train(tmp_path, steps=1)
    with pytest.raises((ValueError, FileExistsError), match=message):
        tripeaks_agents.train(tmp_path, **settings)
    assert (tmp_path / files.WEIGHTS_FILE).read_bytes() == before


@pytest.mark.slow
def test_imitation_agrees_with_its_teacher_where_greedy_does_not(tmp_path):
    tripeaks("train", "--imitate", "--out", tmp_path, "--steps", 300_000)
    agents, agreed = [load("search", nodes=0), load("greedy"), load(tmp_path)], []
    for deal in range(10**6, 10**6 + 1500):
        _, obs, info = played(deal, deal % 30)
        if info["action_mask"].sum() > 1:
            teacher, greedy, pupil = (agent.act(obs, info) for agent in agents)
            agreed += [pupil == teacher] if teacher != greedy else []
    assert len(agreed) > 100
    assert np.mean(agreed) > 0.5


@pytest.mark.slow
def test_a_short_run_makes_a_search_that_clears_cards(tmp_path):
    tripeaks("train-search", "--out", tmp_path, "--steps", 130_000)
    results = evaluate({"new": load(tmp_path, nodes=0)}, 500, first_deal=10**6, ceiling=False)
    assert results.outcomes["new"]["cards_cleared"].mean() > 20
    curve = pd.read_csv(tmp_path / "curve.csv")
    assert curve.win_rate.iloc[0] < 0.05  # the targets' mean is over 0.2 here
    assert curve.win_rate.iloc[-1] < results.win_rate("new").high + 0.03


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--steps", 5, "--minutes", 1], "not both"),
        (["--minutes", "nan"], "positive"),
        (["--resume"], "nothing to resume"),
        (["--device", "cuda:99"], "cannot be used"),
    ],
)
@pytest.mark.slow
def test_bad_input_exits_with_2(arguments, message, tmp_path):
    assert message in tripeaks("train", "--out", tmp_path, *arguments, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_a_search_starts_from_anothers_weights(tmp_path):
    small = {"agent": "search", "steps": 1, "examples": 1024, "stages": 2, "learning_rate": 1e-6}
    tripeaks_agents.train(tmp_path / "a", start_from=SAMPLES / "value-v1", **small)
    ring = load(tmp_path / "a").tensors["ring"]
    assert len(ring) == 2 and abs(ring - load(SAMPLES / "value-v1").tensors["ring"]).max() < 1e-4
    with pytest.raises(ValueError, match="not a search agent for golf"):
        tripeaks_agents.train(tmp_path / "b", start_from=tmp_path / "a", game="golf", **small)
    assert not (tmp_path / "b").exists()


def test_soap_treats_a_stack_as_separate_matrices():
    torch.manual_seed(0)
    stack = torch.zeros(2, 3, 2, 5, dtype=torch.float64)
    singles = [torch.zeros(6, 5, dtype=torch.float64) for _ in stack]
    optimizer = Soap([stack, *singles], 0.1)
    for _ in range(70):
        stack.grad = torch.randn_like(stack) * torch.arange(1, 6)
        for single, gradient in zip(singles, stack.grad, strict=True):
            single.grad = gradient.view(6, 5)
        optimizer.step()
    assert stack.abs().mean() > 0.01
    torch.testing.assert_close(stack.view(2, 6, 5), torch.stack(singles), atol=1e-4, rtol=0)


def test_a_search_trained_with_soap_resumes_with_its_state(tmp_path):
    tripeaks_agents.train(tmp_path, agent="search", steps=1, examples=1024, optimizer="soap")
    before = files.read_checkpoint(tmp_path).tensors
    tripeaks_agents.train(tmp_path, resume=True, steps=1500)
    after = files.read_checkpoint(tmp_path).tensors
    assert after["optimizer.ring.step"] == 2 * before["optimizer.ring.step"]
    assert after["optimizer.ring.rows"].shape == (1, *[after["ring"][..., 0].size] * 2)
    assert (after["ring"] != before["ring"]).any()


def test_the_rate_and_the_entropy_bonus_fall_and_every_step_is_a_choice(tmp_path, monkeypatch):
    updates, update = [], MaskablePPO.train

    def watched(model):
        choices = (model.rollout_buffer.action_masks.sum(-1) > 1).mean()
        update(model)
        updates.append((model.policy.optimizer.param_groups[0]["lr"], model.ent_coef, choices))

    monkeypatch.setattr(MaskablePPO, "train", watched)
    train(tmp_path, steps=4096, agent="ppo")
    rates, bonuses, choices = np.transpose(updates)
    assert rates == pytest.approx(0.007 * np.array([1, 0.75, 0.5, 0.25]))
    assert bonuses == pytest.approx(0.045 * np.array([1, 0.75, 0.5, 0.25]))
    assert choices.min() > 0.99


@pytest.mark.parametrize("transposed", [False, True])
def test_soaps_second_moments_follow_their_axes_when_those_change_places(transposed):
    weights = torch.zeros((3, 2) if transposed else (2, 3), dtype=torch.float64)
    optimizer = Soap([weights], 0.1)
    for sizes in ([2.0, 1.0], [0.0, 10.0]):  # the second axis overtakes the first
        weights.grad = torch.zeros_like(weights)
        weights.grad.diagonal()[:] = torch.tensor(sizes)
        optimizer.step()
    moments = optimizer.state[weights]["exp_avg_sq"].diagonal().tolist()
    assert moments == pytest.approx([0.01 * (0.99 * 1 + 100), 0.01 * 0.99 * 4])
