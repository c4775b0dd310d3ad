import copy
import pickle
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

import referee
from helpers import assert_same, greedy, make, plain, played, python, reshuffle_hidden
from tripeaks_env.wrappers import FlatMaskedObservation


@pytest.mark.parametrize("observation", ["visible", "counts", "full"])
@pytest.mark.parametrize("env_id", ["TriPeaks-v0", "Golf-v0"])
def test_gymnasium_checker(env_id, observation):
    check_env(gym.make(env_id, observation=observation).unwrapped)


def test_import_and_play_load_nothing_heavy():
    loaded = python(
        "import sys, gymnasium as gym\n"
        "env = gym.make('tripeaks_env:TriPeaks-v0'); env.reset(); env.step(28)\n"
        "print(*sys.modules)"
    ).split()
    assert not {"torch", "numba", "PIL", "pygame", "ray", "minari", "matplotlib"} & set(loaded)


@pytest.mark.parametrize("keyword", ["observation", "reward", "wrap", "illegal_action", "game"])
def test_a_bad_keyword_names_the_choices(keyword):
    with pytest.raises(ValueError, match=f"{keyword} cannot be 'nope': choose .* or "):
        make(**{keyword: "nope"})


@pytest.mark.parametrize("action", [28, np.int8(28), np.uint64(28), np.array(28)])
def test_every_kind_of_integer_is_an_action(action):
    assert played(0, 0)[0].step(action)[0]["stock_count"] == 22


@pytest.mark.parametrize("action", [-1, 29, 2**70, 1.0, "3", None, True, np.array([1, 2])])
def test_a_bad_action_changes_nothing(action):
    env = played(0, 5)[0]
    before = env.get_state()
    with pytest.raises(ValueError, match="from 0 to 28"):
        env.step(action)
    assert env.get_state() == before


@pytest.mark.parametrize(
    "options",
    [{"deal": -1}, {"deal": 2**64}, {"deal": 1.5}, {"deck": "Ah"}, {"deal": 1, "deck": "x"}],
)
def test_a_bad_reset_keeps_the_game_and_its_future(options):
    env = played(0, 5)[0]
    twin = copy.deepcopy(env)
    with pytest.raises(ValueError):
        env.reset(seed=9, options=options)
    assert env.get_state() == twin.get_state()
    assert_same(env.reset(), twin.reset())


def test_a_deck_has_no_number_and_other_options_are_left_alone():
    env, options = make(), {"deck": referee.deck_of(7), "minari_autoseed": False}
    assert_same(env.reset(options=options), played(7, 0)[1:])
    assert env.deal is None
    assert list(options) == ["deck", "minari_autoseed"]


def test_illegal_actions():
    env, start, _ = played(0, 0)
    steps = [env.step(0) for _ in range(100)]
    assert [step[1:4] for step in steps] == [(-0.1, False, False)] * 99 + [(-0.1, False, True)]
    assert steps[-1][4]["illegal_action"]
    assert_same(steps[-1][0], start)
    with pytest.raises(gym.error.ResetNeeded, match=r"reset\(\)"):
        env.step(28)
    assert played(0, 0, illegal_action="terminate")[0].step(0)[1:4] == (-0.1, True, False)
    with pytest.raises(ValueError, match=r"legal actions are \[28\]"):
        played(0, 0, illegal_action="raise")[0].step(0)


def test_undo_retraces_a_whole_game_and_arrays_never_change():
    env, *first = played(3, 0, observation="counts")
    handed_out, copies = [tuple(first)], [copy.deepcopy(first)]
    while handed_out[-1][1]["action_mask"].any():
        obs, _, _, _, info = env.step(greedy(handed_out[-1][1]))
        handed_out.append((obs, info))
        copies.append(copy.deepcopy((obs, info)))
    for expected in copies[-2::-1]:
        assert_same(env.undo(), expected)
    assert_same(handed_out, copies)
    with pytest.raises(ValueError, match="no move to undo"):
        env.undo()


def test_history_does_not_outlive_its_episode():
    env, sizes = make(), []
    for _ in range(50):
        _, info = env.reset(seed=1)
        while info["action_mask"].any():
            info = env.step(greedy(info))[4]
        sizes.append(sum(map(sys.getsizeof, vars(env).values())))
    assert len(set(sizes)) == 1


def test_snapshots_move_between_environments_with_the_same_rules():
    env, *seen = played(5, 12)
    snapshot = env.get_state()
    env.step(28)
    other = make()
    assert_same(other.set_state(pickle.loads(pickle.dumps(snapshot))), seen)
    assert other.deal == 5
    assert hash(snapshot) == hash(other.get_state())
    with pytest.raises(AttributeError):
        snapshot.game = None
    with pytest.raises(ValueError, match="without wrap"):
        make(wrap=False).set_state(snapshot)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_keeps_the_game_and_its_future_deals(clone):
    env = gym.make("TriPeaks-v0")
    env.reset()
    env.step(28)
    twin = clone(env)
    assert_same(twin.step(28), env.step(28))
    assert_same(twin.reset(), env.reset())


@given(st.integers(0, 2**64 - 1), st.integers(0, 30), st.sampled_from(["ansi", "rgb_array"]))
def test_hidden_cards_show_nowhere(deal, moves, mode):
    env, *seen = played(deal, moves, observation="counts", render_mode=mode)
    frame, deck = env.render(), env.get_state().game.deck
    assert_same(reshuffle_hidden(env, 1), seen)
    assert_same(env.render(), frame)
    assert env.deal is None
    shuffled = env.get_state().game.deck
    assert sorted(shuffled) == sorted(deck)
    assert shuffled != deck or seen[1]["unseen"].sum() < 6


def test_standard_wrappers():
    env = gym.wrappers.RecordEpisodeStatistics(gym.make("TriPeaks-v0"))
    env = gym.wrappers.FlattenObservation(env)
    (obs, info), moves = env.reset(options={"deal": 1}), 0
    while info["action_mask"].any():
        assert obs in env.observation_space
        assert (env.get_wrapper_attr("action_masks")() == info["action_mask"]).all()
        obs, _, _, _, info = env.step(greedy(info))
        moves += 1
    assert info["episode"]["l"] == moves
    assert info["episode"]["r"] == pytest.approx(1 - info["cards_left"] / 28 + info["is_success"])


def test_the_flat_masked_form():
    env = FlatMaskedObservation(gym.make("TriPeaks-v0"))
    env.reset(options={"deal": 0})
    obs, *_, info = env.step(28)
    assert obs in env.observation_space
    assert obs["action_mask"].tolist() == info["action_mask"].tolist()
    unflattened = gym.spaces.unflatten(env.unwrapped.observation_space, obs["observations"])
    assert plain(unflattened) == plain(played(0, 1)[1])


def test_the_feature_wrapper_needs_no_sb3():
    code = (
        "import sys; sys.modules['torch'] = sys.modules['stable_baselines3'] = None\n"
        "import gymnasium as gym; from tripeaks_agents import FeatureWrapper\n"
        "print(FeatureWrapper(gym.make('TriPeaks-v0')).reset()[0].shape)"
    )
    assert python(code) == "(9, 113)\n"
