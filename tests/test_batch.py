import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import referee
from helpers import assert_same, mostly_legal
from tripeaks_env.engine import kernels


def pair(env_id="TriPeaks-v0", size=6, mode=AutoresetMode.NEXT_STEP, **keywords):
    ours = gym.make_vec(env_id, size, autoreset_mode=mode, **keywords)
    return ours, gym.make_vec(env_id, size, "sync", {"autoreset_mode": mode}, **keywords)


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize(
    ("env_id", "keywords", "slips"),
    [
        ("TriPeaks-v0", {}, 0.1),
        ("TriPeaks-v0", {"observation": "counts", "reward": "score", "wrap": False}, 0.9),
        ("TriPeaks-v0", {"observation": "full", "reward": "score"}, 0),
        ("TriPeaks-v0", {"illegal_action": "terminate", "reward": "win"}, 0.02),
        ("TriPeaks-v0", {"max_episode_steps": 44}, 0.02),
        ("Golf-v0", {"observation": "full", "play_on_king": False}, 0.1),
    ],
)
def test_matches_sync_vector_env(env_id, keywords, slips, mode):
    ours, theirs = pair(env_id, mode=mode, **keywords)
    assert ours.observation_space == theirs.observation_space
    assert ours.metadata["autoreset_mode"] == mode
    seed, rng = 2**64 - 3, np.random.default_rng(0)
    mine, expected = [ours.reset(seed=seed)], [theirs.reset(seed=seed)]
    for _ in range(250):
        actions = mostly_legal(expected[-1][-1]["action_mask"], rng, slips)
        mine.append(ours.step(actions))
        expected.append(theirs.step(actions))
    assert any(step[2].any() or step[3].any() for step in expected[1:])
    # Compared only now, so that an array changed after it was handed out would show.
    assert_same(mine, expected)


def test_partial_resets_and_rendering_match_too():
    ours, theirs = pair(size=3, mode=AutoresetMode.DISABLED, render_mode="ansi")
    for act in (
        lambda env: env.reset(seed=[4, 5, 6]),
        lambda env: env.step(np.array([28, 28, 28])),
        lambda env: env.reset(options={"reset_mask": np.array([False, True, False])}),
        lambda env: env.render(),
        lambda env: env.reset(options={"deal": 3}),
        lambda env: env.reset(),
    ):
        assert_same(act(ours), act(theirs))


def test_compiled_deals_are_the_referees():
    deals = [0, 1, 2**32, 2**63, 2**64 - 1, *range(10**6, 10**6 + 2000)]
    envs = gym.make_vec("TriPeaks-v0", len(deals), observation="full")
    obs, _ = envs.reset(options={"deals": deals})
    dealt = np.column_stack([obs["ranks"], obs["waste_top"], obs["stock"]])
    assert dealt.tolist() == [list(map(referee.rank, referee.deck_of(deal))) for deal in deals]
    assert_same(envs.reset(options={"decks": list(map(referee.deck_of, deals))})[0], obs)


@pytest.mark.parametrize(
    "actions", [[0, 29], [-1, 0], [0, 2**40], np.array([0, 2**63], np.uint64), [0.0, 1.0], [0], 3]
)
def test_a_bad_action_never_reaches_compiled_code(actions, monkeypatch):
    envs = gym.make_vec("TriPeaks-v0", 2)
    envs.reset(seed=0)
    monkeypatch.setattr(kernels, "step_rows", lambda *_: pytest.fail("it got through"))
    with pytest.raises(ValueError, match="whole number"):
        envs.step(actions)


def test_a_refused_step_or_reset_changes_no_row():
    envs = gym.make_vec("TriPeaks-v0", 2, illegal_action="raise")
    envs.reset(seed=0)
    twin = pickle.loads(pickle.dumps(copy.deepcopy(envs)))
    with pytest.raises(ValueError, match="illegal in row 1"):
        envs.step([28, 0])
    with pytest.raises(ValueError, match="a deal must be"):
        envs.reset(seed=5, options={"deals": [1, -1]})
    assert_same(envs.step([28, 28]), twin.step([28, 28]))
    assert_same(envs.reset(), twin.reset())


@pytest.mark.parametrize("size", [0, 2**20 + 1, 1.5])
def test_the_limit_on_num_envs(size):
    with pytest.raises(ValueError, match="1,048,576"):
        gym.make_vec("TriPeaks-v0", size)


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_async_vector_env(context):
    theirs = gym.make_vec("TriPeaks-v0", 2, "async", {"context": context})
    ours = gym.make_vec("TriPeaks-v0", 2)
    assert_same(ours.reset(seed=1), theirs.reset(seed=1))
    assert_same(ours.step(np.array([28, 0])), theirs.step(np.array([28, 0])))
    theirs.close()


def test_vector_episode_statistics_and_masked_sampling():
    envs = gym.wrappers.vector.RecordEpisodeStatistics(gym.make_vec("TriPeaks-v0", 4))
    _, info = envs.reset(seed=0)
    for _ in range(60):
        info = envs.step(envs.action_space.sample(mask=tuple(info["action_mask"])))[4]
        assert not info["illegal_action"].any()
    assert len(envs.length_queue) >= 4
