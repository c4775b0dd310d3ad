import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import referee
from helpers import assert_same, greedy, mostly_legal, played, without_deals
from tripeaks_agents import load
from tripeaks_env.sb3 import TriPeaksVecEnv


def pair(env_id="TriPeaks-v0", size=6, mode=AutoresetMode.NEXT_STEP, **keywords):
    ours = gym.make_vec(env_id, size, autoreset_mode=mode, spread_seeds=False, **keywords)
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
        (
            "Golf-v0",
            {"flatten": True, "observation": "counts", "deal_pool": [5, 2**64 - 1, 9]},
            0.1,
        ),
        ("TriPeaksChoices-v0", {"reward": "scaled_score", "deal_pool": "10:1000"}, 0),
        ("GolfChoices-v0", {"max_episode_steps": 9}, 0),
        ("TriPeaks-v0", {"skip_forced": True, "reward": "score"}, 0.1),
        ("Golf-v0", {"skip_forced": True, "illegal_action": "terminate"}, 0.05),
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
    if "max_episode_steps" in keywords:
        mine, expected = without_deals(mine), without_deals(expected)
    assert_same(mine, expected)


def test_partial_resets_and_rendering_match_too():
    ours, theirs = pair(size=3, mode=AutoresetMode.DISABLED, render_mode="ansi")
    for act in (
        lambda env: env.reset(seed=[4, 5, 6]),
        lambda env: env.step(np.array([28, 28, 28])),
        lambda env: env.reset(options={"reset_mask": np.array([False, True, False])})[0],
        lambda env: env.get_attr("deal"),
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
    "actions",
    [[28, 29], [-1, 28], [28, 2**40], np.array([28, 2**63], np.uint64), [0.0, 1.0], [0], 3],
)
@pytest.mark.parametrize("mode", ["penalize", "raise"])
def test_a_bad_action_is_refused_before_any_row_moves(actions, mode):
    envs = gym.make_vec("TriPeaks-v0", 2, illegal_action=mode)
    envs.reset(seed=0)
    before = envs.call("get_state")
    with pytest.raises(ValueError, match="whole number"):
        envs.step(actions)
    assert envs.call("get_state") == before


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
    assert_same(ours.reset(seed=[1, 2]), theirs.reset(seed=1))
    assert_same(ours.step(np.array([28, 0])), theirs.step(np.array([28, 0])))
    theirs.close()


def test_vector_episode_statistics_and_masked_sampling():
    envs = gym.wrappers.vector.RecordEpisodeStatistics(gym.make_vec("TriPeaks-v0", 4))
    _, info = envs.reset(seed=0)
    for _ in range(60):
        info = envs.step(envs.action_space.sample(mask=tuple(info["action_mask"])))[4]
        assert not info["illegal_action"].any()
    assert len(envs.length_queue) >= 4


@pytest.mark.parametrize("observation", ["visible", "counts", "full"])
@pytest.mark.parametrize("env_id", ["TriPeaks-v0", "Golf-v0"])
def test_flatten_is_gymnasiums(env_id, observation):
    ours = gym.make(env_id, observation=observation, flatten=True)
    theirs = gym.wrappers.FlattenObservation(gym.make(env_id, observation=observation))
    (mine, info), (expected, _) = ours.reset(seed=0), theirs.reset(seed=0)
    while info["action_mask"].any():
        assert_same(mine, expected.astype(np.float32))
        assert mine in ours.observation_space
        expected, (mine, *_, info) = theirs.step(greedy(info))[0], ours.step(greedy(info))


def test_rows_have_the_attributes_and_methods_of_single_environments():
    ours, theirs = pair(size=3, max_episode_steps=-1, disable_env_checker=True)
    for act in (
        lambda env: env.reset(seed=4),
        lambda env: env.get_attr("np_random_seed"),
        lambda env: env.step(np.array([28, 28, 28])),
        lambda env: env.call("get_state"),
        lambda env: env.call("set_state", played(3, 4)[0].get_state()),
        lambda env: env.get_attr("deal"),
        lambda env: env.call("undo"),
        lambda env: env.step(np.array([28, 0, 28])),
        lambda env: env.call("action_masks"),
        lambda env: env.set_attr("label", ["a", "b", "c"]),
        lambda env: env.get_attr("label"),
        lambda env: env.reset(),
        lambda env: env.set_attr("np_random", [np.random.default_rng(n) for n in range(3)]),
        lambda env: env.reset(),
    ):
        assert_same(act(ours), act(theirs))
    with pytest.raises(AttributeError, match="fixed when it is made"):
        ours.set_attr("wrap", False)
    with pytest.raises(AttributeError):
        ours.get_attr("nothing")


@pytest.mark.parametrize("make", [gym.make, lambda env_id: gym.make_vec(env_id, 2)])
def test_gymnasiums_own_generator_decides_the_deals(make):
    env = make("TriPeaks-v0")
    first = [env.reset(), env.reset()]
    assert_same([env.reset(seed=env.np_random_seed), env.reset()], first)
    deals = []
    for seed in (1, 1, 2):
        env.np_random = np.random.default_rng(seed)
        deals.append([env.reset()[0]["ranks"].tolist() for _ in range(2)])
    assert deals[0] == deals[1] != deals[2]
    assert deals[0][0] != deals[0][1]


@pytest.mark.parametrize("name", ["greedy", "ppo"])
def test_an_agent_plays_on_after_a_partial_reset(name):
    agent, (ours, theirs) = load(name), pair(size=4, mode=AutoresetMode.DISABLED)
    which, seen = np.array([True, False, False, True]), []
    for envs in (ours, theirs):
        envs.reset(seed=0)
        obs, *_, info = envs.step(np.full(4, 28))
        expected = agent.act(obs, info)[~which]
        seen.append(envs.reset(options={"reset_mask": which}))
    assert (expected != 28).any()
    assert_same(agent.act(*seen[0])[~which], expected)
    if name == "greedy":  # it needs no counts
        assert_same(agent.act(*seen[1])[~which], expected)
    else:
        with pytest.raises(ValueError, match="partial reset"):
            agent.act(*seen[1])


def test_deals_for_many_rows_work_or_are_refused():
    env = gym.make("TriPeaks-v0")
    env.reset(options={"deals": [7]})
    assert env.unwrapped.deal == 7
    with pytest.raises(ValueError, match="compiled batch"):
        gym.make_vec("TriPeaks-v0", 2, "sync").reset(options={"deals": [1, 2]})


def test_spread_seeds_share_no_deals():
    def deals(seed, **keywords):
        envs = gym.make_vec("TriPeaks-v0", 64, **keywords)
        envs.reset(seed=seed)
        return set(envs.get_attr("deal"))

    assert len(deals(0) | deals(1) | deals(42)) == 192
    assert deals(0) == deals(0)
    assert len(deals(0, spread_seeds=False) & deals(1, spread_seeds=False)) == 63


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
@pytest.mark.parametrize("keywords", [{}, {"observation": "full"}, {"choices": True}])
def test_without_copies_nothing_differs_even_if_the_arrays_are_spoilt(mode, keywords):
    def spoil(value):
        for part in value.values() if isinstance(value, dict) else value:
            if isinstance(part, dict):
                spoil(part)
            elif part.dtype != object:
                part[...] = part == 0

    ours, theirs = (
        gym.make_vec("TriPeaks-v0", 70, autoreset_mode=mode, copy=copy, **keywords)
        for copy in (False, True)
    )
    rng = np.random.default_rng(0)
    assert_same(ours.reset(seed=1), theirs.reset(seed=1))
    for _ in range(120):
        actions = mostly_legal(theirs.action_masks(), rng)
        got, expected = ours.step(actions), theirs.step(actions)
        assert_same(got, expected)
        if mode == "Disabled" and expected[2].any():
            got = ours.reset(options={"reset_mask": got[2]})
            assert_same(got, theirs.reset(options={"reset_mask": expected[2]}))
        spoil(got)


def test_without_copies_the_arrays_are_used_again():
    envs = gym.make_vec("TriPeaks-v0", 3, copy=False)
    assert envs.reset(seed=0)[0]["ranks"] is envs.step([28] * 3)[0]["ranks"]


@pytest.mark.parametrize("size", [1, 11, 12, 13, 25])
@pytest.mark.parametrize("limit", [1, 5, 38])
def test_every_row_at_the_edges_of_a_time_limit_and_of_partial_resets(size, limit):
    ours, theirs = pair(size=size, mode=AutoresetMode.DISABLED, max_episode_steps=limit)
    rng, expected = np.random.default_rng(size), theirs.reset(seed=0)
    assert_same(ours.reset(seed=0), expected)
    for turn in range(90):
        actions = mostly_legal(np.array(theirs.call("action_masks")), rng, 0.01)
        expected = theirs.step(actions)
        assert_same(without_deals(ours.step(actions)), without_deals(expected))
        which = expected[2] | expected[3] | (rng.random(size) < 0.01)
        which[-1] |= turn % 41 == 3
        if which.any():
            seed = turn if turn % 2 else None
            got, expected = (
                e.reset(seed=seed, options={"reset_mask": which}) for e in (ours, theirs)
            )
            assert_same(got[0], expected[0])
            assert_same(got[1]["_action_mask"], which)
            assert_same(ours.get_attr("deal"), theirs.get_attr("deal"))


def test_a_state_starts_a_new_time_limit_and_a_finished_row_ignores_its_action():
    envs = gym.make_vec("TriPeaks-v0", 2, max_episode_steps=2, illegal_action="raise")
    envs.reset(seed=0)
    envs.step([28, 28])
    envs.reset(options={"states": envs.call("get_state")})
    assert [envs.step([28, 28])[3].tolist() for _ in range(2)] == [[False] * 2, [True] * 2]
    obs, reward, terminated, truncated, _ = envs.step([0, 99])
    assert obs["stock_count"].tolist() == [23, 23]
    assert not (reward.any() or terminated.any() or truncated.any())


def test_a_game_that_ends_at_its_time_limit_is_terminated_too():
    moves = played(3)[0].get_replay().actions
    envs = gym.make_vec("TriPeaks-v0", 1, max_episode_steps=len(moves))
    vec_env = TriPeaksVecEnv(1, max_episode_steps=len(moves))
    envs.reset(options={"deal": 3})
    vec_env.set_options({"deal": 3})
    vec_env.reset()
    for move in moves:
        _, _, terminated, truncated, _ = envs.step([move])
        _, _, done, (info,) = vec_env.step(np.array([move]))
    assert terminated.all() and truncated.all() and done.all() and not info["TimeLimit.truncated"]


def test_what_a_partial_reset_may_not_leave_or_touch():
    envs = gym.make_vec("TriPeaks-v0", 2, max_episode_steps=1, autoreset_mode="Disabled")
    first = {"reset_mask": np.array([True, False])}
    with pytest.raises(gym.error.ResetNeeded, match="every row"):
        envs.reset(options=first)
    envs.reset(options={"deals": [1, 2]})
    envs.step([28, 28])
    obs, _ = envs.reset(options=first | {"deals": [3, 4]})
    assert envs.get_attr("deal") == (3, 2) and obs["stock_count"].tolist() == [23, 22]
    with pytest.raises(gym.error.ResetNeeded, match="reset_mask"):
        envs.step([28, 28])
