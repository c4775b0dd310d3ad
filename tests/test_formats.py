"""Every stored format has a frozen sample. Never regenerate one: add the next version's."""

import json
import pickle
import shutil

import gymnasium as gym
import pytest
from sb3_contrib import MaskablePPO

from helpers import SAMPLES, assert_same, played
from tripeaks_agents import (
    FeatureVecEnv,
    Results,
    TriPeaksQ,
    evaluate,
    features,
    load,
    load_sb3,
    train,
)
from tripeaks_agents.store import files
from tripeaks_env.core.layouts import LAYOUTS, Layout
from tripeaks_env.replay import Replay


@pytest.mark.parametrize(
    "name",
    [
        "policy-v4",
        "value-v5",
        "policy-v3",
        "value-v4",
        "policy-v1",
        "value-v1",
        "policy-v2",
        "policy-v2-no-counts",
        "value-v2",
        "value-v3",
    ],
)
def test_frozen_agents_rate_moves_as_they_did(name):
    agent = load(SAMPLES / name, **({"nodes": 0} if "value" in name else {}))
    for deal, moves, expected in json.loads((SAMPLES / name / "expected.json").read_text()):
        _, obs, info = played(deal, moves, game=agent.variant)
        liking = agent.preferences(obs, info)[info["action_mask"] == 1]
        assert liking == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["policy-v1", "policy-v2", "checkpoint-v3"])
def test_the_frozen_checkpoints_resume(name, tmp_path):
    folder = shutil.copytree(SAMPLES / name, tmp_path / "run")
    assert load_sb3(folder).policy.net_arch["pi"] == [8]
    before = files.read_model(folder).description["steps"]
    train(folder, resume=True, steps=before + 1)
    after = files.read_model(folder).description
    assert after["steps"] > before > 0
    kept = after["settings"]["optimizer"], after["settings"]["skip_forced"]
    assert kept == (("soap", True) if name == "checkpoint-v3" else ("adam", False))


def test_a_value_networks_earlier_checkpoint_resumes(tmp_path):
    folder = shutil.copytree(SAMPLES / "value-checkpoint-v2", tmp_path / "run")
    checkpoint = files.read_checkpoint(folder)
    before, description = checkpoint.tensors, checkpoint.description
    train(folder, resume=True, steps=description["steps"] + 1)
    after = files.read_checkpoint(folder).tensors
    assert after["optimizer.out.step"] > before["optimizer.out.step"] > 0
    assert abs(after["ring"] - before["ring"]).max() < 0.01 and load(folder).tensors


def test_the_frozen_results_and_replay():
    frozen, fresh = Results.load(SAMPLES / "results-v1.csv"), evaluate("greedy", 5)
    assert frozen.to_dict() == fresh.to_dict()
    assert Replay.load(SAMPLES / "replay-v1.json") == fresh.replay("greedy", 3)


def test_a_replay_from_the_environment(tmp_path):
    env, path = played(2**64 - 1, 20, game="golf", play_on_king=False)[0], tmp_path / "game.json"
    env.get_replay().save(path)
    with pytest.raises(FileExistsError):
        env.get_replay().save(path)
    path.write_text(path.read_text(), "utf-16", newline="\r\n")
    assert Replay.load(path) == env.get_replay()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "upgrade tripeaks-env"),
        ({"format": "other"}, "not a tripeaks-replay"),
        ({"actions": [28, 0]}, r"move 2 \(action 0\) is illegal"),
        ({"actions": [-1]}, "move 1"),
        ({"actions": ["28"]}, "whole numbers"),
        ({"deal": "4"}, "not deal 4"),
        ({"deck": None}, "a deck is text"),
        ({"rules": {"game": "chess"}}, "rules"),
    ],
)
def test_a_bad_replay(change, message, tmp_path):
    document = json.loads((SAMPLES / "replay-v1.json").read_text())
    (tmp_path / "game.json").write_text(json.dumps(document | change))
    with pytest.raises(ValueError, match=message):
        Replay.load(tmp_path / "game.json")


DAMAGE = {
    "cut short": lambda data: data[: len(data) // 2],
    "empty": lambda data: b"",
    "a pickle": lambda data: pickle.dumps({"weights": [1]}),
    "another's weights": lambda data: (SAMPLES / "value-v1/model.safetensors").read_bytes(),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("file", ["model.json", "model.safetensors", "checkpoint.safetensors"])
def test_a_damaged_file_is_named(file, damage, tmp_path):
    folder = shutil.copytree(SAMPLES / "policy-v1", tmp_path / "run")
    (folder / file).write_bytes(DAMAGE[damage]((folder / file).read_bytes()))
    with pytest.raises(ValueError, match=str(folder)):
        train(folder, resume=True) if "checkpoint" in file else load(folder)


def test_files_from_a_later_release(tmp_path):
    folder = shutil.copytree(SAMPLES / "policy-v1", tmp_path / "run")
    checkpoint = files.read_checkpoint(folder)
    tensors, description = checkpoint.tensors, checkpoint.description
    files.save_checkpoint(folder, tensors, description | {"version": 9})
    files.save_model(folder, files.POLICY, tensors, {"version": 9})
    (folder / "r.csv").write_text((SAMPLES / "results-v1.csv").read_text().replace(",1\n", ",9\n"))
    for read in (load, files.read_checkpoint, lambda f: Results.load(f / "r.csv")):
        with pytest.raises(ValueError, match="upgrade tripeaks-env"):
            read(folder)


def test_a_frozen_sb3_zip_plays_as_it_did_and_learns():
    model = MaskablePPO.load(SAMPLES / "sb3-v1/model.zip", FeatureVecEnv(8))
    frozen = Results.load(SAMPLES / "sb3-v1/results.csv")
    assert_same(
        evaluate({"m": model}, 10, first_deal=10**6).outcomes["m"]["actions"],
        frozen.outcomes["m"]["actions"],
    )
    assert model.learn(1, reset_num_timesteps=False).num_timesteps == 1024 + 128


@pytest.mark.parametrize("name", ["sb3-v2", "sb3-v3"])
def test_later_frozen_zips_play_their_own_rules(name):
    frozen = Results.load(SAMPLES / name / "results.csv")
    again = evaluate({"m": MaskablePPO.load(SAMPLES / name / "model.zip")}, 10, first_deal=10**6)
    assert again.to_dict() == frozen.to_dict() and not again.variant.wrap
    assert_same(again.outcomes, frozen.outcomes)


def test_frozen_q_learners_keep_their_values_and_their_reward():
    folder, zipped = SAMPLES / "policy-v4-q", TriPeaksQ.load(SAMPLES / "sb3-v3-q/model.zip")
    assert zipped.env.settings.reward == load_sb3(folder).env.settings.reward == "progress"
    for name, q_values in [
        ("policy-v4-q", load(folder).q_values),
        ("sb3-v3-q", lambda obs, info: zipped.q_values(features(obs, info))[0]),
    ]:
        for deal, moves, expected in json.loads((SAMPLES / name / "expected.json").read_text()):
            _, obs, info = played(deal, moves, game="tiny")
            found = q_values(obs, info)[info["action_mask"] == 1]
            assert found == pytest.approx(expected, abs=1e-5)


def test_the_frozen_files_of_a_layout_that_has_no_name_here(tmp_path):
    frozen = Results.load(SAMPLES / "results-v3.csv")
    again = evaluate({"m": SAMPLES / "policy-v4", "greedy": "greedy"}, 3)
    assert frozen.to_dict() == again.to_dict()
    assert Replay.load(SAMPLES / "replay-v2.json") == again.replay("m", 1)
    folder = shutil.copytree(SAMPLES / "policy-v4", tmp_path / "run")
    assert train(folder, resume=True, steps=200).steps == 256


def test_earlier_files_that_only_name_their_layout_open_once_it_is_registered(monkeypatch):
    folder = SAMPLES / "named-layout-v1"
    with pytest.raises(ValueError, match="register_layout"):
        load(folder)
    layout = Layout("Named", [[1, 2], [], []], [(1, 0), (0, 1), (2, 1)], hides=True, wrap=False)
    monkeypatch.setitem(LAYOUTS, "Named", layout)
    again = evaluate({"m": folder}, 3)
    assert Results.load(folder / "results.csv").to_dict() == again.to_dict()
    assert Replay.load(folder / "replay.json") == again.replay("m", 0)


def test_a_frozen_environment_spec():
    spec = gym.envs.registration.EnvSpec.from_json((SAMPLES / "spec-v1.json").read_text())
    assert gym.make(spec).reset(options={"deal": 0})[0]["waste_top"] == 12
    assert gym.make_vec(spec, 2).reset(options={"deal": 0})[0]["waste_top"].tolist() == [12, 12]


def test_the_frozen_results_with_runs_luck_and_notes():
    frozen = Results.load(SAMPLES / "results-v2.csv")
    assert (frozen.runs, list(frozen.deals.numbers)) == ({"mixed": 2}, [7, 1, 4])
    assert frozen.notes == {"mixed #2": "it was trained for tripeaks with wrap"}
    assert frozen.replay("mixed #1", 4) == evaluate("greedy", [4], wrap=False).replay("greedy", 4)
    assert_same(frozen.greedy_luck, frozen.outcomes["mixed #1"]["luck"])
    assert frozen.greedy_luck.all()


@pytest.mark.parametrize(
    "frozen", json.loads((SAMPLES / "choices-observation-v1.json").read_text())
)
def test_the_choices_observation_that_stored_models_read(frozen):
    env, shown = gym.make(frozen["id"], **frozen["keywords"]), []
    for deal in range(10**6, 10**6 + 60):
        (obs, _), done, steps = env.reset(options={"deal": deal}), False, 0
        while not done:
            shown.append(obs.astype(float))
            steps += 1
            obs, _, done, _, _ = env.step((deal + steps) % 3 if steps % 7 else 8)
    assert shown[3] == pytest.approx(frozen["fourth"], abs=1e-5)
    assert sum(map(abs, shown)) == pytest.approx(frozen["totals"], abs=2e-3)
