from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecMonitor

from helpers import assert_same, make, mostly_legal
from tripeaks_agents import FeatureVecEnv, TriPeaksPolicy, evaluate, save
from tripeaks_env.sb3 import TriPeaksVecEnv

DRAW, LAST = 28, 2**64 - 1
DECK = [rank + suit for suit in "cdhs" for rank in "A23456789TJQK"]


def infos_of_a_game(env, **options):
    infos, over = [env.reset(seed=0, options=options)[1]], False
    while not over:
        *_, over, _, info = env.step(infos[-1]["action_mask"].argmax())
        infos.append(info)
    return infos


@pytest.mark.parametrize("keywords", [{}, {"choices": True}, {"flatten": True, "game": "golf"}])
def test_only_the_last_info_has_the_deal(keywords):
    env = make(**keywords)
    *earlier, last = infos_of_a_game(env, deal=LAST)
    assert last["deal"] == LAST and not any("deal" in info for info in earlier)
    assert infos_of_a_game(env)[-1]["deal"] == env.deal
    assert "deal" not in infos_of_a_game(env, deck=DECK)[-1]


@pytest.mark.parametrize("copy", [True, False])
def test_a_batch_gives_away_no_deal_that_is_in_play(copy):
    envs = gym.make_vec("TriPeaks-v0", 3, illegal_action="terminate", copy=copy)
    envs.reset(options={"deals": [7, 8, LAST]})
    assert "deal" not in envs.step([DRAW] * 3)[4]
    for actions, deals in (([DRAW, DRAW, 0], [0, 0, LAST]), ([0, DRAW, DRAW], [7, 0, 0])):
        info = envs.step(actions)[4]
        assert (info["deal"].tolist(), info["_deal"].tolist()) == (deals, [d > 0 for d in deals])
    envs.reset(options={"deck": DECK})
    assert "deal" not in envs.step([0] * 3)[4]


@pytest.mark.parametrize("kind", [TriPeaksVecEnv, FeatureVecEnv])
def test_a_batchs_own_time_limit_tells_the_deal(kind):
    envs = kind(2, deal_pool=[LAST], max_episode_steps=2)
    envs.reset()
    deals = [[info.get("deal") for info in envs.step(np.full(2, DRAW))[3]] for _ in range(3)]
    assert deals == [[None] * 2, [LAST] * 2, [None] * 2]


def test_a_new_pool_holds_from_the_next_reset():
    env = make(deal_pool=[5])
    env.reset(seed=0)
    env.set_deal_pool("9:10")
    with pytest.raises(ValueError, match="deal_pool is empty"):
        env.set_deal_pool([])
    assert env.deal == 5
    assert infos_of_a_game(env)[-1]["deal"] == 9
    env.set_deal_pool(None)
    env.reset()
    assert env.deal >= 2**32


def test_a_deal_that_is_listed_twice_is_drawn_twice_as_often():
    envs = gym.make_vec("TriPeaks-v0", 3_000)
    envs.set_deal_pool([4, 6, 4])
    envs.reset(seed=0)
    met = Counter(envs.get_attr("deal"))
    assert met.keys() == {4, 6} and met[4] / 3_000 == pytest.approx(2 / 3, abs=0.03)


POOLS = [[3, LAST, 3], range(50, 0, -7), None, np.arange(100, 105), "8:12"]


def test_a_batch_changes_its_pool_as_sync_vector_env_does():
    both = [gym.make_vec("TriPeaks-v0", 5, mode, deal_pool=[1]) for mode in (None, "sync")]
    rng, (_, expected) = np.random.default_rng(0), [envs.reset(seed=[*range(5)]) for envs in both]
    for turn in range(400):
        if turn % 80 == 20:
            assert_same(*(envs.call("set_deal_pool", POOLS[turn // 80]) for envs in both))
        actions = mostly_legal(expected[-1]["action_mask"], rng)
        mine, expected = (envs.step(actions) for envs in both)
        assert_same(mine, expected)


def test_each_row_of_a_vec_env_can_have_its_own_pool():
    both = TriPeaksVecEnv(6, seed=0, spread_seeds=False), make_vec_env("TriPeaks-v0", 6, seed=0)
    rng, met = np.random.default_rng(0), set()
    for envs in both:
        envs.reset()
    for turn in range(600):
        if turn % 30 == 0:
            pool, rows = POOLS[turn // 30 % 5], [None, 2, [0, -1], range(3)][turn // 30 % 4]
            assert_same(*(e.env_method("set_deal_pool", pool, indices=rows) for e in both))
        if turn % 100 == 35:
            assert_same(*(e.env_method("reset", indices=[2, 4]) for e in both))
        actions = mostly_legal(np.array(both[1].env_method("action_masks")), rng, 0)
        mine, expected = ([info.get("deal") for info in e.step(actions)[3]] for e in both)
        assert mine == expected
        met.update(mine)
    assert met >= {3, LAST, 8, 100}
    both[0].get_attr("unwrapped")[1].set_deal_pool([77])
    both[0].reset()
    assert [deal == 77 for deal in both[0].get_attr("deal")] == [row == 1 for row in range(6)]


ROUTES = {
    "batch": lambda **pool: VecMonitor(FeatureVecEnv(2, **pool)),
    "dummy": lambda **pool: make_vec_env("TriPeaks-v0", 2, env_kwargs=pool),
    "workers": lambda **pool: make_vec_env(
        "tripeaks_env:TriPeaks-v0", 2, env_kwargs=pool, vec_env_cls=SubprocVecEnv
    ),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.filterwarnings("ignore:The environment is already wrapped")
def test_the_note_covers_every_pool_that_was_used(route, tmp_path):
    def note(agent):
        return evaluate({"a": agent}, range(20), ceiling=False, trust_pickle=True).notes["a"]

    envs = ROUTES[route](deal_pool=range(2))
    model = MaskablePPO(TriPeaksPolicy, envs, n_steps=32)
    for pool in ([5, 6, 5], range(1, 4), [6, 9], None):
        envs.env_method("set_deal_pool", pool)
        model.learn(1)
    save(model, tmp_path / "agent")
    model.save(tmp_path / "model.zip")
    for agent in (model, tmp_path / "agent", tmp_path / "model.zip")[: 2 + (route != "workers")]:
        assert note(agent) == "it was trained on 7 of these deals"
    envs.env_method("set_deal_pool", [19], indices=1)
    assert "8 of these" in note(model)
    envs.close()
    assert "trained on" in note(model)
