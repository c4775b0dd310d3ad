"""A batch's `outcomes`, views and snapshots are those of a plain loop of single calls."""

import copy
from functools import cache

import gymnasium as gym
import numpy as np
import pytest

from helpers import assert_same, make, mostly_legal, played, python
from tripeaks_env.checks import InputError
from tripeaks_env.core.cards import deck_text
from tripeaks_env.engine.fields import INFO_KEYS
from tripeaks_env.exact import outcomes

ROWS = 24
SEEDS = list(range(100, 100 + ROWS))
GAMES = ["tripeaks", "golf", "tiny"]


def row_of(row, *batches):
    return tuple({key: batch[key][row] for key in batch} for batch in batches)


def shown(obs, info):
    return obs, {key: info[key] for key in INFO_KEYS}


@cache
def _positions(game, observation):
    envs = gym.make_vec("TriPeaks-v0", ROWS, game=game, observation=observation)
    obs, info = envs.reset(seed=0)
    for move in range(200):
        if move < 2 * ROWS:
            obs, info = envs.reset(options={"reset_mask": 2 * np.arange(ROWS) == move})
        obs, _, terminated, _, info = envs.step(some_actions(info))
        if move > 2 * ROWS and terminated.any():
            return shown(obs, info)


def positions(game="tripeaks", observation="visible"):
    """Games at all stages, at least one of them over."""
    return copy.deepcopy(_positions(game, observation))


def some_actions(info):
    """Legal ones, and few draws, so that there are streaks and wins."""
    scores = np.random.default_rng(1).random(info["action_mask"].shape) * info["action_mask"]
    scores[:, -1] *= 0.3
    return scores.argmax(1)


def refusal(call, *arguments, **keywords):
    with pytest.raises(InputError) as caught:
        call(*arguments, **keywords)
    return str(caught.value)


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize(("observation", "reward"), [("visible", None), ("counts", "score")])
def test_a_batchs_outcomes_are_those_of_each_game(game, observation, reward):
    obs, info = positions(game, observation)
    actions = some_actions(info)
    live = info["action_mask"].any(1)
    actions[~live] = 99  # ignored
    expected = [
        (*outcome, row)
        for row in np.flatnonzero(live)
        for outcome in outcomes(*row_of(row, obs, info), actions[row], reward=reward)
    ]
    found = outcomes(obs, info, actions, reward=reward)
    assert len(found.parent) == len(expected)
    for row, outcome in enumerate(expected):
        rest = found.reward[row], found.terminated[row], found.parent[row]
        assert_same((found.probability[row], *row_of(row, found.obs, found.info), *rest), outcome)
    assert_same((obs, info), positions(game, observation))


@pytest.mark.parametrize("game", GAMES)
def test_what_a_vector_environment_does_is_one_of_the_outcomes(game):
    envs = gym.make_vec("TriPeaks-v0", ROWS, game=game, reward="score")
    obs, info = envs.reset(seed=0)
    for _ in range(40):
        live = info["action_mask"].any(1)
        actions = some_actions(info)
        found = outcomes(obs, info, actions, envs)
        obs, rewards, terminated, _, info = envs.step(actions)
        real = (found.obs["ranks"] == obs["ranks"][found.parent]).all(1)
        real &= found.obs["waste_top"] == obs["waste_top"][found.parent]
        assert_same(row_of(real, found.obs, found.info), row_of(live, *shown(obs, info)))
        assert_same((found.reward[real], found.terminated[real]), (rewards[live], terminated[live]))


def test_a_search_may_run_out_of_games():
    obs, info = positions("tiny")
    over = row_of(~info["action_mask"].any(1), obs, info)
    none = outcomes(*over, some_actions(over[1]))
    assert len(none.parent) == 0
    assert_same(outcomes(none.obs, none.info, []), none)
    assert "illegal" in refusal(outcomes, *row_of(0, *over), 0)


def test_outcomes_refuses_a_bad_action_and_names_its_row():
    obs, info = positions()
    actions = some_actions(info)
    row = np.flatnonzero(info["action_mask"].any(1))[3]
    illegal = info["action_mask"][row].argmin()
    alone = refusal(outcomes, *row_of(row, obs, info), illegal)
    actions[row] = illegal
    assert refusal(outcomes, obs, info, actions) == alone.replace(":", f" in row {row}:")
    for actions[row] in (-1, 29, 64 + 28):
        assert f"not {actions[row]} in row {row}" in refusal(outcomes, obs, info, actions)
    for wrong in (28, actions[1:], actions * 1.0):
        assert f"must be {ROWS} whole numbers" in refusal(outcomes, obs, info, wrong)


@pytest.mark.parametrize(
    ("key", "value"), [("unseen", 0), ("waste_top", 0), ("ranks", 14), ("streak", -1)]
)
def test_outcomes_refuses_a_bad_position_and_names_its_row(key, value):
    obs, info = gym.make_vec("TriPeaks-v0", ROWS).reset(seed=0)
    (obs | info)[key][5] = value
    alone = refusal(outcomes, *row_of(5, obs, info), 28).replace("(1,", f"({ROWS},")
    assert refusal(outcomes, obs, info, np.full(ROWS, 28)) == f"{alone} (row 5)"


@pytest.mark.parametrize(
    ("game", "keywords"),
    [(game, {}) for game in GAMES]
    + [("tripeaks", {"observation": "full"}), ("tripeaks", {"skip_forced": True})],
)
def test_a_batch_of_views_starts_the_games_that_each_view_would(game, keywords):
    views = positions(game, keywords.get("observation", "visible"))
    envs = gym.make_vec("TriPeaks-v0", ROWS, game=game, reward="score", **keywords)
    envs.reset(seed=0)
    started = shown(*envs.reset(seed=SEEDS, options={"views": views}))
    states = envs.call("get_state")
    actions = some_actions(started[1])
    obs, rewards, _, _, info = envs.step(actions)
    env = make(game=game, reward="score", **keywords)
    for row, seed in enumerate(SEEDS):
        alone = env.reset(seed=seed, options={"view": row_of(row, *views)})
        assert_same(row_of(row, *started), alone)
        assert states[row] == env.get_state()
        if alone[1]["action_mask"].any():
            after, reward, _, _, told = env.step(actions[row])
            assert_same((*row_of(row, *shown(obs, info)), rewards[row]), (after, told, reward))


@pytest.mark.parametrize("rows", [1, 2, ROWS])
def test_arrays_and_a_list_of_views_are_the_same_with_a_reset_mask(rows):
    views = row_of(slice(rows), *positions())
    which = np.arange(rows) % 3 != 1
    results = []
    for given in (views, [row_of(row, *views) for row in range(rows)]):
        envs = gym.make_vec("TriPeaks-v0", rows)
        envs.reset(seed=0)
        obs, info = envs.reset(options={"views": given, "reset_mask": which})
        assert_same(row_of(which, *shown(obs, info)), row_of(which, *views))
        results.append(envs.call("get_state"))
    assert results[0] == results[1]
    assert [state.game.deal is None for state in results[0]] == which.tolist()


def test_a_view_deals_the_hidden_cards_that_it_always_has():
    env = make()
    env.reset(seed=5, options={"view": played(3, 20)[1:]})
    ranks = deck_text(env.get_state().game.deck).replace(" ", "")
    assert ranks == "3Q2J53972JKQ66A2KK3445566778888999JQJA47TTKA5Q43TT2A"


def test_sb3s_own_arrays_work_too():
    from tripeaks_env.sb3 import TriPeaksVecEnv

    sb3 = TriPeaksVecEnv(ROWS, seed=0)
    sb3.reset()
    for _ in range(9):
        obs, _, _, infos = sb3.step(sb3.action_masks().argmax(1))
    actions = sb3.action_masks().argmax(1)
    info = {key: np.array([each[key] for each in infos]) for key in INFO_KEYS}
    assert_same(outcomes(obs, infos, actions), outcomes(obs, info, actions))
    seeds = sb3.seed(1)
    sb3.set_options({"views": (obs, infos)})
    assert_same(sb3.reset(), obs)
    assert_same(sb3.reset_infos, [row_of(row, info)[0] for row in range(ROWS)])
    env = make()
    for row, state in zip([7, 2], sb3.env_method("get_state", indices=[7, 2]), strict=True):
        env.reset(seed=seeds[row], options={"view": row_of(row, obs, info)})
        assert state == env.get_state()


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ([("ranks", 0, 5)], "position 0 is both face up and face down"),
        ([("ranks", 27, 0), ("face_down", 27, 1)], "27 is face down, but nothing covers it"),
        ([("ranks", 0, 5), ("face_down", 0, 0)], "0 is face up, but a card still covers it"),
        ([("face_down", 0, 0)], "position 0 is gone"),
        ([("waste_top", ..., 0)], "no top card"),
        ([("stock_count", ..., 22)], "counts 41 cards, but 40 are hidden"),
        ([("waste_top", ..., 8)], "over 4 of rank 8"),
        ([("action_mask", 0, 1)], "action_mask is not that of tripeaks"),
        ([("streak", ..., 1)], "streak is more than longest_streak"),
        ([("longest_streak", ..., 1)], "more than the 0 cards that are gone"),
        ([("unseen", 2, 5)], "from 0 to 4"),
        ([("ranks", 27, 256)], "from 0 to 13"),
    ],
)
def test_an_impossible_view_is_refused_by_its_row_and_changes_nothing(changes, reason):
    envs = gym.make_vec("TriPeaks-v0", ROWS)
    views = envs.reset(seed=0, options={"deal": 3})
    before = envs.call("get_state"), envs.batch.streams.tolist()
    for key, place, value in changes:
        (views[0] | views[1])[key][5, place] = value
    alone = refusal(make().reset, options={"view": row_of(5, *views)})
    assert reason in alone
    listed = [row_of(row, *views) for row in range(ROWS)]
    assert refusal(envs.reset, seed=1, options={"views": listed}) == f"{alone} (row 5)"
    together = refusal(envs.reset, seed=1, options={"views": views})
    assert together == f"{alone} (row 5)".replace("(1,", f"({ROWS},")
    assert (envs.call("get_state"), envs.batch.streams.tolist()) == before


def test_views_of_another_size_form_or_game_are_refused():
    obs, info = positions()
    reset = gym.make_vec("TriPeaks-v0", ROWS).reset
    assert f"shape ({ROWS}, 28)" in refusal(reset, options={"views": row_of(slice(3), obs, info)})
    assert "as a dictionary" in refusal(reset, options={"views": (obs["ranks"], info)})
    assert "it is from golf" in refusal(reset, options={"views": positions("golf")})
    info["variant"][5] ^= 2
    assert "different games (row 5)" in refusal(reset, options={"views": (obs, info)})


@pytest.mark.parametrize("game", GAMES)
def test_a_batchs_snapshots_are_those_of_single_environments(game):
    keywords = {"game": game, "illegal_action": "terminate"}
    envs = gym.make_vec("TriPeaks-v0", ROWS, **keywords)
    singles = gym.make_vec("TriPeaks-v0", ROWS, "sync", **keywords)
    deck = deck_text(played(1, 0, game=game)[0].get_state().game.deck)
    rng = np.random.default_rng(0)
    for options in (None, {"deal": 2**64 - 1}, *[{"deck": deck}] * (game != "tiny")):
        info = envs.reset(seed=SEEDS, options=options)[1]
        singles.reset(seed=SEEDS, options=options)
        for _ in range(6):
            actions = mostly_legal(info["action_mask"], rng)
            info = envs.step(actions)[4]
            singles.step(actions)
            assert envs.call("get_state") == singles.call("get_state")


def test_one_environment_starts_from_a_view_without_the_compiler():
    code = """
import sys, gymnasium as gym
env = gym.make("tripeaks_env:TriPeaks-v0")
env.reset(options={"view": env.reset()})
print("numba" in sys.modules)
"""
    assert python(code).strip() == "False"
