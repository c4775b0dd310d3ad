"""With default settings a figure is right, or the call is refused."""

import csv
import json
import math
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch
from gymnasium.vector import AutoresetMode
from sb3_contrib import MaskablePPO
from stable_baselines3.common.evaluation import evaluate_policy

import referee
from helpers import SAMPLES, assert_same, played, tripeaks
from tripeaks_agents import (
    FeatureVecEnv,
    FeatureWrapper,
    HeldOutCallback,
    Results,
    TriPeaksPolicy,
    diagnose,
    evaluate,
    features,
    hint,
    load,
    load_sb3,
    plots,
)
from tripeaks_agents.cli import app
from tripeaks_agents.evaluation import tournament
from tripeaks_agents.evaluation.intervals import mean_cost
from tripeaks_env.files import atomic_file
from tripeaks_env.sb3 import TriPeaksVecEnv

SMALL = {"n_steps": 16, "batch_size": 32, "n_epochs": 1}


def test_of_two_writers_at_once_the_loser_is_kept_beside_the_winner(tmp_path):
    path = tmp_path / "both.csv"
    with (
        pytest.raises(FileExistsError, match="the new one is"),
        atomic_file(path, overwrite=False) as loser,
        atomic_file(path, overwrite=False) as winner,
    ):
        loser.write(b"loser")
        winner.write(b"winner")
    assert path.read_bytes() == b"winner"
    assert [each.read_bytes() for each in tmp_path.glob("both-*.csv")] == [b"loser"]


def test_an_evaluation_that_is_overtaken_keeps_its_files(tmp_path, monkeypatch):
    def overtaken(*arguments, **keywords):
        Path("both.csv").write_text("theirs")
        Path("games").mkdir()
        shutil.copy(SAMPLES / "replay-v1.json", "games/greedy-0.json")
        return lineup(*arguments, **keywords)

    lineup = tournament.line_up
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tournament, "line_up", overtaken)
    with pytest.raises(FileExistsError, match="meanwhile"):
        app(["evaluate", "greedy", "--deals=2", "--out=both.csv", "--replays=games"])
    assert Path("both.csv").read_text() == "theirs"
    assert Path("games/greedy-0.json").read_bytes() == (SAMPLES / "replay-v1.json").read_bytes()
    assert [len(Results.load(path).deals) for path in tmp_path.glob("both-*.csv")] == [2]
    assert len(list(tmp_path.glob("games-*/greedy-*.json"))) == 2


def test_the_second_callback_on_a_folder_is_refused_before_it_trains(tmp_path):
    first, second = (HeldOutCallback(tmp_path, deals=10, regret_deals=0) for _ in range(2))
    load_sb3("ppo", FeatureVecEnv(2), **SMALL).learn(1, first)
    best = (tmp_path / "best_model.zip").read_bytes()
    model = MaskablePPO(TriPeaksPolicy, FeatureVecEnv(2), **SMALL)
    with pytest.raises(FileExistsError):
        model.learn(1, second)
    assert (tmp_path / "best_model.zip").read_bytes() == best and not model.num_timesteps


@pytest.mark.filterwarnings("ignore")
def test_a_policy_without_counts_never_gets_them():
    folder = SAMPLES / "policy-v2-no-counts"
    for counting in (FeatureWrapper(gym.make("TriPeaks-v0")), FeatureVecEnv(2)):
        with pytest.raises(ValueError, match="counts=False"):
            load_sb3(folder, counting)
    _, obs, info = played(0, 20)
    policy = load_sb3(folder).policy
    with pytest.raises(ValueError, match="counts=False"):
        policy(torch.as_tensor(features(obs, info))[None])
    with pytest.raises(ValueError, match="counts=False"):
        torch.jit.trace(policy, torch.as_tensor(features(*played(0, 0)[1:]))[None])

    env = FeatureWrapper(gym.make("TriPeaks-v0"), counts=False)
    model, expected = load_sb3(folder, env), evaluate({"a": folder}, 10)
    assert_same(evaluate({"a": model}, 10).outcomes, expected.outcomes)
    for deal in range(10):
        (obs, _), over = env.reset(options={"deal": deal}), False
        while not over:
            obs, _, over, _, _ = env.step(model.predict(obs, deterministic=True)[0])
        assert env.unwrapped.get_replay() == expected.replay("a", deal)
    batch = FeatureVecEnv(1, seed=0, spread_seeds=False, counts=False)
    batch.reset(), env.reset(seed=0)
    assert_same(batch.step(np.array([28]))[0][0], env.step(28)[0])


@pytest.mark.parametrize("observation", ["visible", "counts"])
def test_features_after_a_partial_reset_of_a_sync_environment(observation):
    envs = gym.make_vec("TriPeaks-v0", 2, "sync", observation=observation)
    before = features(*envs.reset(seed=0))
    after = envs.reset(options={"reset_mask": np.array([True, False])})
    if observation == "counts":
        assert_same(features(*after)[1], before[1])
    else:
        with pytest.raises(ValueError, match="partial reset"):
            features(*after)


def test_a_staggered_environment_counts_only_the_agents_own_games():
    model = load_sb3("ppo", FeatureVecEnv(2048, 0, skip_forced=True, stagger=True, reward="win"))
    assert evaluate_policy(model, model.get_env(), 2048)[0] == pytest.approx(0.65, abs=0.03)


@pytest.mark.parametrize("pool", [range(3, 30), [*range(5, 29, 7), 29], range(29, -1, -1)])
def test_the_default_deals_are_clear_of_those_trained_on(pool):
    model = MaskablePPO(TriPeaksPolicy, TriPeaksVecEnv(2, deal_pool=pool))
    results = evaluate({"a": model, "greedy": "greedy"}, 10)
    assert results.deals.numbers == range(30, 40) and not results.notes
    named = evaluate({"a": model}, 10, first_deal=0)
    assert named.deals.numbers == range(10) and "trained on" in named.notes["a"]
    with pytest.raises(ValueError, match="would bias remove_luck"):
        evaluate({"a": model}, range(10), remove_luck=True)


def test_held_out_deals_are_too():
    model = load_sb3("ppo", FeatureVecEnv(2, deal_pool=range(10**6, 10**9)), **SMALL)
    callback = HeldOutCallback(deals=300, regret_deals=0)
    model.learn(1, callback)
    clear, met = (evaluate("ppo", 300, first_deal=first) for first in (10**9, 10**6))
    assert callback.curve["win_rate"][0] == clear.win_rate("ppo").value != met.win_rate("ppo").value
    model.env.set_deal_pool(range(2**64))
    with pytest.raises(ValueError, match="name the deals"):
        evaluate({"a": model})


def test_a_deck_that_comes_twice_is_refused(tmp_path):
    decks = [" ".join(referee.deck_of(deal)) for deal in (0, 1, 0)]
    decks[2] = decks[2].translate(str.maketrans("cd", "dc"))
    (tmp_path / "decks").write_text("\n".join(decks))
    with pytest.raises(ValueError, match="deck 3 is the same game as deck 1"):
        evaluate("greedy", deal_file=tmp_path / "decks")


@pytest.mark.parametrize(
    "key", ["deal_id", "deal_num", "deal_number", "dealNo", "dael", "Deal", "dekc", "seed", "State"]
)
def test_an_option_that_was_meant_to_choose_the_deal_is_refused(key):
    for env in (gym.make("TriPeaks-v0"), gym.make_vec("TriPeaks-v0", 2)):
        with pytest.raises(ValueError, match=f"no option '{key}'"):
            env.reset(options={key: 7})


@pytest.mark.parametrize("key", ["level", "delay", "ideal", "real", "dealer", "deal_bonus", 3])
def test_an_option_for_a_wrapper_passes(key):
    env = gym.make("TriPeaks-v0")
    assert_same(env.reset(seed=1, options={key: 7}), env.reset(seed=1))


@pytest.fixture(scope="module")
def costs():
    """What each of many games cost `ppo`, in all and by kind and stage."""
    frame = diagnose("ppo", 3_000, first_deal=10**6).to_dataframe()
    parts = [frame, *(part for key in ("kind", "stage") for _, part in frame.groupby(key))]
    deals = range(10**6, 10**6 + 3_000)
    return np.array(
        [part.groupby("deal").cost.sum().reindex(deals, fill_value=0) for part in parts]
    )


@pytest.mark.parametrize(("deals", "rows", "least"), [(30, 1, 0.93), (200, 7, 0.9)])
def test_regrets_intervals_cover_the_truth(costs, deals, rows, least):
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        sample = costs[:rows, rng.integers(3_000, size=deals)]
        found = [mean_cost(row[None]) for row in sample]
        covered.append(
            [low <= row.mean() <= high for row, (_, low, high) in zip(costs, found, strict=False)]
        )
    assert np.mean(covered, 0).min() >= least


@pytest.mark.parametrize(("deals", "in_all", "parts"), [(29, 0, 0), (30, 1, 0), (200, 1, 1)])
def test_regret_has_no_interval_where_it_could_not_be_true(deals, in_all, parts):
    found = diagnose("greedy", deals)
    assert (found.regret.low < found.regret.value < found.regret.high) == in_all
    assert {each.width > 0 for each in (found.by_kind | found.by_stage).values()} == {parts}
    assert "NaN" not in json.dumps(found.to_dict()) and "nan" not in repr(found)
    assert plots.regret(found)


@pytest.mark.slow
def test_a_hint_without_the_seen_cards_is_a_range_that_holds_the_true_figure():
    agent, inside = load("search", nodes=0), []
    for deal in range(10**6, 10**6 + 30):
        _, obs, info = played(deal, 24)
        pairs = zip(obs["ranks"], obs["face_down"], strict=True)
        board = " ".join(str(rank or ".?"[down]) for rank, down in pairs)
        best = hint(board, obs["waste_top"], obs["stock_count"], nodes=0)[0]
        inside.append(best.low <= agent.preferences(obs, info)[best.action] <= best.high)
    assert sum(inside) >= 26
    printed = tripeaks(
        "hint", board, f"--waste={obs['waste_top']}", f"--stock={obs['stock_count']}", "--nodes=0"
    )
    assert f"{best.low:.0%} to {best.high:.0%}  {best.move}" in printed.stdout


@pytest.mark.parametrize(
    ("sample", "key", "value"),
    [
        *(("value-v4", "error", each) for each in (math.nan, math.inf, -1, "0.01", None)),
        *(("value-v4", "nodes", each) for each in (math.nan, -1, 2.5, "many", True)),
        *(("value-v4", "platt", each) for each in ([[0, math.nan]], [1, 2], 3, [[0, 0]] * 99)),
        ("value-v4", "mean_opening", math.nan),
        ("policy-v3", "counts", "false"),
        ("policy-v3", "actor", ["8"]),
        ("policy-v3", "deal_pool", 7),
    ],
)
def test_a_bad_value_in_a_description_is_refused_by_name(sample, key, value, tmp_path):
    path = shutil.copytree(SAMPLES / sample, tmp_path / "agent") / "model.json"
    description = json.loads(path.read_text())
    (description if "value" in sample else description["settings"])[key] = value
    path.write_text(json.dumps(description))
    with pytest.raises(ValueError, match=rf"model\.json is damaged: '{key}' must be"):
        load(path.parent)


@pytest.fixture(scope="module")
def results():
    return evaluate(["ppo", "random"], 30, first_deal=10**6, remove_luck=True)


@pytest.mark.parametrize("separator", [",", ".", "\u202f", "'"])
def test_results_with_thousands_and_totals_from_a_spreadsheet(results, separator, tmp_path):
    frame = results.to_dataframe()
    totals = frame.select_dtypes(["number", "bool"]).sum().to_dict() | {"agent": "Total"}
    for column in ("deal", "score", "check"):
        frame[column] = [f"{value:,}".replace(",", separator) for value in frame[column]]
    frame.to_csv(tmp_path / "r.csv", index=False)
    with open(tmp_path / "r.csv", "a", newline="") as file:
        csv.DictWriter(file, frame.columns).writerows([totals, {"score": "=SUM(P2:P61)"}])
    assert Results.load(tmp_path / "r.csv").to_dict() == results.to_dict()


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("luck", lambda luck: luck + 0.01),
        ("greedy_luck", lambda luck: luck.round(2)),
        ("greedy_won", lambda won: ~won),
        ("winnable", lambda _: None),
    ],
)
def test_an_edited_column_is_noticed(results, column, change, tmp_path):
    frame = results.to_dataframe()
    frame[column] = change(frame[column])
    frame.to_csv(tmp_path / "r.csv", index=False)
    with pytest.raises(ValueError, match=f"line 2, .*{column}"):
        Results.load(tmp_path / "r.csv")


def test_greedys_wins_are_checked_in_an_earlier_releases_file(tmp_path):
    frame = pd.read_csv(SAMPLES / "results-v2.csv").assign(greedy_won=True)
    frame.to_csv(tmp_path / "r.csv", index=False)
    with pytest.raises(ValueError, match="greedy's own game"):
        Results.load(tmp_path / "r.csv")


def test_several_agents_or_none_are_refused_at_once():
    with pytest.raises(ValueError, match="one agent"):
        diagnose({"a": "greedy", "b": "ppo"}.values(), 10**7)
    with pytest.raises(ValueError, match="at least one"):
        plots.regret([])


@pytest.mark.parametrize("name", ["deal_pool", "wrap", "skip_forced"])
def test_a_keyword_cannot_be_set_as_an_attribute(name):
    for env in (gym.make("TriPeaks-v0"), gym.make_vec("TriPeaks-v0", 2), TriPeaksVecEnv(2)):
        with pytest.raises(AttributeError, match="set_deal_pool"):
            setattr(env.unwrapped, name, [1])
    with pytest.raises(AttributeError, match="set_deal_pool"):
        gym.make("TriPeaks-v0").set_wrapper_attr(name, [1])


@pytest.mark.parametrize("keywords", [{"reward": "win"}, {"wrap": False}, {"game": "golf"}])
def test_the_reward_threshold_is_only_for_the_default_game(keywords):
    assert gym.make("TriPeaks-v0", **keywords).spec.reward_threshold is None
    assert gym.make_vec("TriPeaks-v0", 2, **keywords).spec.reward_threshold is None
    assert gym.make("TriPeaks-v0", observation="counts").spec.reward_threshold == 1.5


def test_a_spec_with_enums_and_numpy_values_is_json():
    mode = AutoresetMode.SAME_STEP
    envs = gym.make_vec("TriPeaks-v0", np.int64(2), autoreset_mode=mode, wrap=np.False_)
    again = gym.make_vec(gym.envs.registration.EnvSpec.from_json(envs.spec.to_json()))
    assert (again.autoreset_mode, again.num_envs, again.variant) == (mode, 2, envs.variant)


@pytest.mark.parametrize("data", [b"", b"\xef\xbb\xbf", b"\xff\xfe"])
def test_an_empty_deck_file_gives_its_error_alone(data, tmp_path):
    (tmp_path / "decks").write_bytes(data)
    (line,) = tripeaks("solve", tmp_path / "decks", status=2).stderr.splitlines()
    assert "the deck is empty" in line
