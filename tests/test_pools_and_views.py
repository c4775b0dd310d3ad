import tracemalloc
from collections import Counter
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

import referee
from helpers import assert_same, greedy, make, mostly_legal, plain, played
from tripeaks_agents import Results, evaluate, load, train
from tripeaks_env.core.game import Start
from tripeaks_env.engine.resuming import resumed_rows
from tripeaks_env.sb3 import TriPeaksVecEnv
from tripeaks_env.solver import solve


@pytest.mark.parametrize(
    ("pool", "deals"),
    [
        (range(5, 8), [5, 6, 7]),
        ("5:8", [5, 6, 7]),
        (range(9, 0, -2), [1, 3, 5, 7, 9]),
        (np.array([2**64 - 1, 3], np.uint64), [3, 2**64 - 1]),
        ([np.int32(4)], [4]),
    ],
)
def test_every_reset_draws_uniformly_from_the_pool(pool, deals):
    envs, met = gym.make_vec("TriPeaks-v0", 300, deal_pool=pool, max_episode_steps=1), Counter()
    envs.reset(seed=0)
    for _ in range(10):
        met.update(envs.get_attr("deal"))
        envs.step(np.full(300, 28))
        envs.step(np.full(300, 28))
    assert sorted(met) == deals
    assert len(deals) == 1 or chisquare(list(met.values())).pvalue > 0.001


def test_a_huge_range_is_not_expanded_and_is_still_uniform():
    gym.make_vec("TriPeaks-v0", 1).reset()
    tracemalloc.start()
    envs = gym.make_vec("TriPeaks-v0", 3000, deal_pool=range(3 * 2**62))
    envs.reset(seed=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    assert np.mean([deal < 2**62 for deal in envs.get_attr("deal")]) == pytest.approx(
        1 / 3, abs=0.03
    )


@pytest.mark.parametrize(
    "pool", [[], "5:5", "many", 50, [-1], [1.5], range(2**64 + 1), np.ones((2, 2), int)]
)
def test_bad_pools(pool):
    with pytest.raises(ValueError, match="deal_pool"):
        make(deal_pool=pool)


def test_train_keeps_its_pool(tmp_path):
    train(tmp_path, steps=1, num_envs=64, deal_pool=np.arange(10**6, 10**6 + 4))
    train(tmp_path, steps=2000, resume=True)
    assert "trained on 4 of these deals" in repr(evaluate([tmp_path], 9, first_deal=10**6))
    with pytest.raises(ValueError, match="keeps it"):
        train(tmp_path, steps=3000, resume=True, deal_pool="0:5")


@pytest.mark.parametrize("form", [list, tuple, iter, lambda deals: np.array(deals, np.uint64)])
def test_evaluate_takes_any_list_of_deals(form, tmp_path):
    deals = [99_999, 20, 2**64 - 1, 3, 100_000, 0]
    results = evaluate("greedy", form(deals))
    assert results.winnable.tolist() == [solve(deal).winnable for deal in deals]
    assert [results.replay("greedy", deal) for deal in deals] == [
        played(deal)[0].get_replay() for deal in deals
    ]
    assert results.to_dict()["agents"][0]["mean_score"] == np.mean(
        [referees_score(deal) for deal in deals]
    )
    results.save(tmp_path / "r.csv")
    assert Results.load(tmp_path / "r.csv").to_dataframe().deal.tolist() == deals
    with pytest.raises(ValueError, match="deal 3 twice"):
        evaluate("greedy", form([*deals, 3]))


def referees_score(deal):
    judge = referee.Referee(referee.deck_of(deal))
    return sum(judge.step(action)["score"] for action in played(deal)[0].get_replay().actions)


@given(
    st.integers(0, 2**64 - 1),
    st.integers(0, 60),
    st.sampled_from(["tripeaks", "golf"]),
    st.booleans(),
)
def test_a_view_starts_a_game_that_looks_the_same_and_plays_on(deal, moves, game, wrap):
    _, obs, info = played(deal, moves, game=game, wrap=wrap)
    info.pop("deal", None)
    env, envs = make(game=game, wrap=wrap), gym.make_vec("TriPeaks-v0", 2, game=game, wrap=wrap)
    assert_same(env.reset(seed=5, options={"view": (obs, info)}), (obs, info))
    envs.reset(seed=[5, 6], options={"view": (obs, info)})
    first, second = envs.call("get_state")
    assert first == env.get_state()
    assert first != second or info["unseen"].sum() < 8
    while info["action_mask"].any():
        rows, info = envs.step(np.full(2, greedy(info)))[4], env.step(greedy(info))[4]
        assert_same(rows["unseen"][0], info["unseen"])
    assert_same(env.set_state(first), env.reset(options={"state": first}))
    with pytest.raises(ValueError, match="no move to undo"):
        env.undo()
    with pytest.raises(ValueError, match="no past"):
        env.get_replay()


def test_hidden_cards_are_uniform_given_the_unseen():
    _, obs, info = played(1, 20)
    given = {key: info[key] for key in ("unseen", "action_mask")}
    envs = gym.make_vec("TriPeaks-v0", 20_000, observation="full")
    full = envs.reset(seed=0, options={"view": (obs, given)})[0]
    hidden = np.hstack(
        [full["ranks"][:, obs["face_down"] == 1], full["stock"][:, : obs["stock_count"]]]
    )
    odds, there = info["unseen"] / info["unseen"].sum(), info["unseen"] > 0
    assert (np.sort(hidden) == np.repeat(np.arange(1, 14), info["unseen"])).all()
    for place in hidden.T:
        assert (
            chisquare(np.bincount(place, minlength=14)[1:][there], 20_000 * odds[there]).pvalue
            > 1e-4
        )
    copies = info["unseen"].astype(int)
    alike = (copies * (copies - 1)).sum() / (copies.sum() * (copies.sum() - 1))
    assert (hidden[:, 0] == hidden[:, -1]).mean() == pytest.approx(alike, abs=0.006)


def changed(values, at, value):
    return np.where(np.arange(len(values)) == at, value, values)


OBS, INFO = played(3, 0)[1:]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"stock_count": 22}, "counts 41 cards, but 40 are hidden"),
        ({"waste_top": 0}, "no top card"),
        ({"waste_top": 8}, "over 4 of rank 8"),
        ({"waste_top": 14}, "from 0 to 13"),
        ({"waste_top": 9.5}, "whole numbers"),
        ({"ranks": changed(OBS["ranks"], 0, 5)}, "both face up and face down"),
        ({"face_down": changed(OBS["face_down"], 0, 0)}, "position 0 is gone"),
        ({"action_mask": changed(INFO["action_mask"], 0, 1)}, "action_mask is not that of"),
        ({"streak": 3}, "streak"),
        ({"ranks": np.tile(OBS["ranks"], (2, 1))}, "shape"),
    ],
)
def test_an_impossible_view_is_refused_with_the_reason(change, message):
    for env in (make(), gym.make_vec("TriPeaks-v0", 2)):
        with pytest.raises(ValueError, match=message):
            env.reset(options={"view": (OBS, INFO | change)})


SNAPSHOT = played(3, 9)[0].get_state()
DECK = SNAPSHOT.game.deck


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"deck": DECK[:-1]}, "not 52 cards"),
        ({"deck": (999, *DECK[1:])}, "not 52 cards"),
        ({"deck": (DECK[1], *DECK[1:])}, "a card twice"),
        ({"deck": (DECK[1], DECK[0], *DECK[2:])}, "not deal 3"),
        ({"actions": (28, 0)}, r"move 2 \(action 0\) is illegal"),
        ({"actions": (28.0,)}, "whole number"),
        ({"actions": None}, "impossible"),
        ({"start": Start(2**40, 1, 1)}, "its board"),
        ({"start": Start(1, 99, 1)}, "waste's top"),
        ({"deal": None, "start": Start(1, 99, 1)}, "waste's top"),
        ({"deal": None, "start": Start(1, 1, -1)}, "its stock"),
        ({"deal": None, "start": Start(1.5, 1, 1)}, "impossible"),
        ({"deal": None, "deck": ((DECK[0] + 13) % 52, *DECK[1:])}, "a card twice"),
        ({"deal": None, "deck": (DECK[1] % 13 + 52, *DECK[1:])}, "each rank"),
        ({"deal": None, "deck": (DECK[0] % 13 + 65, *DECK[1:])}, "not 52 cards"),
        ({"deal": None, "deck": (DECK[0] + 256, *DECK[1:])}, "not 52 cards"),
        ({"deal": -1}, "a deal must be"),
        ({"actions": (28,) * 60}, "move 24"),
        ({"actions": (28 + 64,)}, "illegal"),
    ],
)
def test_a_hand_edited_snapshot_is_refused_with_the_reason(change, message):
    edited = replace(SNAPSHOT, game=replace(SNAPSHOT.game, **change))
    envs = gym.make_vec("TriPeaks-v0", 2)
    for start in (
        make().set_state,
        lambda state: envs.reset(options={"states": [SNAPSHOT, state]}),
    ):
        with pytest.raises(ValueError, match=message):
            start(edited)


@pytest.mark.parametrize(
    "change", [{"illegal_actions": 100}, {"illegal_actions": 0.5}, {"stopped": "no"}], ids=str
)
def test_a_snapshot_with_an_impossible_end_is_refused_in_a_batch(change):
    with pytest.raises(ValueError, match=f"{next(iter(change))}.*row 1"):
        states = [SNAPSHOT, replace(SNAPSHOT, **change)]
        gym.make_vec("TriPeaks-v0", 2).reset(options={"states": states})


@pytest.mark.parametrize(
    "keywords",
    [{}, {"skip_forced": True, "reward": "score"}, {"game": "tiny", "deal_pool": [4, 9]}],
    ids=str,
)
def test_a_batch_of_snapshots_is_restored_as_they_are_one_by_one(keywords):
    rows, rng = 60, np.random.default_rng(0)
    keywords = keywords | {"illegal_action": "terminate", "autoreset_mode": "NextStep"}
    source = gym.make_vec("TriPeaks-v0", rows, **keywords | {"skip_forced": False})
    obs, info = source.reset(seed=0)
    for move in range(45):
        if move % 10 == 2:
            options = {"views": (obs, info), "reset_mask": rng.random(rows) < 0.2}
            obs, info = source.reset(options=options)
        obs, *_, info = source.step(mostly_legal(info["action_mask"], rng, slips=0.03))
    states = list(source.call("get_state"))
    first = replace(states[0].game, deal=None)
    states[0] = replace(states[0], game=first, illegal_actions=99)
    assert resumed_rows(source.variant, states) is not None
    assert any(each.stopped for each in states) and any(each.game.start for each in states)

    at_once, one_by_one = (gym.make_vec("TriPeaks-v0", rows, **keywords) for _ in range(2))
    which = np.arange(rows) < rows - 1
    steps = []
    for envs, last in (at_once, states[-1]), (one_by_one, None):
        envs.reset(seed=1)
        steps.append(envs.reset(options={"states": [*states[:-1], last], "reset_mask": which}))
    for _ in range(60):
        assert_same(*steps)
        assert at_once.call("get_state") == one_by_one.call("get_state")
        actions = mostly_legal(steps[0][-1]["action_mask"], rng, slips=0.02)
        steps = [envs.step(actions) for envs in (at_once, one_by_one)]


@pytest.mark.parametrize("illegal_action", ["penalize", "terminate"])
@pytest.mark.parametrize("last", [28, 0])
def test_a_snapshot_at_the_time_limit_is_that_of_one_environment(illegal_action, last):
    keywords = {"max_episode_steps": 2, "illegal_action": illegal_action}
    envs, env = gym.make_vec("TriPeaks-v0", 1, **keywords), gym.make("TriPeaks-v0", **keywords)
    for each, form in (envs, np.atleast_1d), (env, int):
        each.reset(options={"deal": 3})
        each.step(form(28))
        assert np.all(each.step(form(last))[3])
    assert envs.call("get_state") == (env.unwrapped.get_state(),)


def test_sb3_is_told_of_a_row_that_was_reset_to_a_finished_game():
    envs = TriPeaksVecEnv(2)
    envs.set_options({"states": [SNAPSHOT, played(3)[0].get_state()]})
    envs.reset()
    obs, rewards, dones, infos = envs.step(np.array([28, 28]))
    assert (dones.tolist(), rewards[1], obs["stock_count"][1]) == ([False, True], 0, 23)
    assert "episode" not in infos[1]


def test_snapshots_move_between_a_batch_and_one_environment():
    envs, agent = gym.make_vec("TriPeaks-v0", 3, reward="score"), load("greedy")
    obs, info = envs.reset(seed=0)
    for _ in range(15):
        obs, *_, info = envs.step(agent.act(obs, info))
    states, other = envs.call("get_state"), gym.make_vec("TriPeaks-v0", 3, reward="score")
    assert_same(other.reset(options={"states": states}), (obs, info))
    assert plain(make().reset(options={"state": states[1]})[0]) == {
        key: obs[key][1].tolist() for key in obs
    }
    assert_same(other.step(agent.act(obs, info)), envs.step(agent.act(obs, info)))
    assert other.get_attr("deal") == envs.get_attr("deal")


@pytest.mark.parametrize("pool", [range(10, 99, 3), np.array([5, 2**63], np.uint64)])
@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_a_spec_with_a_pool_goes_through_json(make, pool):
    env = make("TriPeaks-v0", deal_pool=pool)
    again = make(gym.envs.registration.EnvSpec.from_json(env.spec.to_json()))
    assert list(again.unwrapped.settings.deal_pool) == list(pool)
