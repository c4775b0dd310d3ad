"""What a user needs for a network of their own."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO

from helpers import assert_same, make, played, python
from tripeaks_agents import (
    FeatureVecEnv,
    FeatureWrapper,
    Soap,
    TriPeaksPolicy,
    feature_names,
    feature_rows,
    features,
    load,
    load_sb3,
    save,
)
from tripeaks_agents.players.baselines import greedy_actions
from tripeaks_env.sb3 import TriPeaksVecEnv

RULES = [{}, {"wrap": False}, {"game": "golf"}]


def positions(rules, steps=40):
    envs = gym.make_vec("TriPeaks-v0", 16, **rules)
    obs, info = envs.reset(seed=0)
    for _ in range(steps):
        yield obs, info
        obs, *_, info = envs.step(greedy_actions(info["action_mask"]))


def test_every_environment_has_its_layout():
    for env in (gym.make("TriPeaks-v0"), gym.make_vec("TriPeaks-v0", 2), TriPeaksVecEnv(2)):
        cover = np.array(env.unwrapped.layout.cover_matrix)
        assert cover.shape == (28, 28) and cover.sum() == 36
        assert cover[0].nonzero()[0].tolist() == [3, 4] and not cover[18:].any()
    assert len(gym.make("Golf-v0").unwrapped.layout.places) == 35


@pytest.mark.parametrize("rules", RULES)
def test_features_are_the_policys_for_one_game(rules):
    wrapped, env = FeatureWrapper(make(**rules)), make(**rules)
    for seed in range(5):
        assert_same(features(*env.reset(seed=seed), **rules), wrapped.reset(seed=seed)[0])


@pytest.mark.parametrize("rules", RULES)
def test_columns_and_rows_are_what_their_names_say(rules):
    names = feature_names(**rules)
    for obs, info in positions(rules, 52):
        rows, (action, rank, direction) = (
            features(obs, info, **rules),
            feature_rows(obs, info, **rules),
        )
        assert rows.shape[2] == len(set(names))
        for game, row in zip(*np.nonzero(action >= 0), strict=True):
            named = dict(zip(names, rows[game, row].tolist(), strict=True))
            assert info["action_mask"][game, action[game, row]]
            assert named["is_draw"] == (row == 0) and named["stock"] == obs["stock_count"][game]
            assert named["cards_left"] == info["cards_left"][game] - (row > 0)
            assert not row or named[f"position_{action[game, row]}"] == 0
            order = (rank[game, row] - 1 + direction[game, row] * np.arange(13)) % 13
            assert [named[f"unseen_{k}"] for k in range(13)] == info["unseen"][game, order].tolist()
        assert_same((action >= 0).sum(1), info["action_mask"].sum(1))


def test_the_names_are_those_of_the_sources_constants():
    from tripeaks_env.core import features as source

    for column, name in enumerate(feature_names()[1 : source.BY_RANK], 1):
        assert getattr(source, name.upper()) == column
    for group in ("exposed", "unseen", "frees", "blocked", "later"):
        assert feature_names().index(f"{group}_0") == getattr(source, f"RANK_{group.upper()}")


def test_without_counts_every_card_out_of_sight_is_unseen():
    _, obs, info = played(0, 20)
    sight = np.bincount([*obs["ranks"], obs["waste_top"]], minlength=14)[1:]
    assert_same(features(obs, counts=False), features(obs, {"unseen": 4 - sight}))
    assert_same(features(obs, counts=False), features(obs, info, counts=False))
    assert (features(obs, counts=False) != features(obs, info)).any()
    with pytest.raises(ValueError, match="counts of the unseen cards"):
        features(obs)
    assert_same(features(obs | {"unseen": info["unseen"]}), features(obs, info))


def test_features_refuse_hidden_cards_and_follow_the_rules_of_the_info():
    with pytest.raises(ValueError, match="do not peek"):
        features(*make(observation="full").reset())
    for obs, info in positions({"wrap": False}):
        assert_same(features(obs, info), features(obs, {"unseen": info["unseen"]}, wrap=False))
    with pytest.raises(ValueError, match="from tripeaks without wrap, not tripeaks with wrap"):
        features(obs, info, wrap=True)


@pytest.mark.parametrize("rules", RULES)
def test_the_names_of_the_choices(rules):
    env, names = make(choices=True, **rules), feature_names(choices=True, **rules)
    for seed in range(20):
        named = dict(zip(names, env.reset(seed=seed)[0].tolist(), strict=True))
        game = env.get_state().game
        assert len(named) == len(names)
        assert sum(named[f"choice_{n}_in_use"] for n in range(9)) == len(game.legal_actions)
        assert named["now_stock"] == pytest.approx(0.03 * game.state.stock)
        assert named["choice_0_cards_left"] == pytest.approx(0.03 * (game.cards_left - 1))


def test_a_searchs_value_is_its_best_moves_and_the_result_at_the_end():
    agent, ends = load("search", nodes=0), set()
    for obs, info in positions({}, 56):
        values, live = agent.value(obs, info), info["action_mask"].any(1)
        assert_same(values[live], np.nanmax(agent.preferences(obs, info)[live], 1, initial=0))
        assert (values[~live] == info["is_success"][~live]).all()
        ends |= set(values[~live])
    assert ends == {0, 1} and type(agent.value(*played(0, 3)[1:])) is float
    with pytest.raises(ValueError, match="only a search"):
        load("ppo").value(obs, info)


def test_the_kit_needs_no_torch():
    code = """
import sys, gymnasium as gym
from tripeaks_agents import feature_names, feature_rows, features, load
position = gym.make("TriPeaks-v0").reset()
features(*position), feature_rows(*position), feature_names(True), load("search").value(*position)
print("torch" in sys.modules)
"""
    assert python(code) == "False\n"


def test_a_model_with_soap_saves_loads_and_goes_on(tmp_path):
    settings = {"n_steps": 8, "batch_size": 1024, "n_epochs": 1}
    network = {"optimizer_class": Soap}
    model = MaskablePPO(TriPeaksPolicy, FeatureVecEnv(256), policy_kwargs=network, **settings)
    model.learn(4 * 2048).save(tmp_path / "model.zip")
    again = MaskablePPO.load(tmp_path / "model.zip", FeatureVecEnv(256)).learn(1)
    assert type(again.policy.optimizer) is Soap
    assert {float(each["step"]) for each in again.policy.optimizer.state.values()} == {10}
    save(model, tmp_path / "folder")
    assert load_sb3(tmp_path / "folder").learn(1).num_timesteps


def test_soap_takes_a_closure_and_weights_of_any_shape():
    torch.manual_seed(0)
    weights = [torch.randn(shape, requires_grad=True) for shape in [(), (3,), (3, 4), (2, 3, 2, 2)]]
    optimizer = Soap(weights, lr=0.05)

    def closure():
        optimizer.zero_grad()
        loss = sum(each.square().sum() for each in weights)
        loss.backward()
        return loss

    losses = [optimizer.step(closure).item() for _ in range(200)]
    assert losses[-1] < losses[0] / 100
