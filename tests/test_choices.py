import copy

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_checker import check_env as check_for_sb3

import referee
from helpers import assert_same, deck_with, make, played, reshuffle_hidden
from tripeaks_agents import FeatureVecEnv, FeatureWrapper, evaluate, load
from tripeaks_env.sb3 import TriPeaksVecEnv

IDS = {"tripeaks": "TriPeaksChoices-v0", "golf": "GolfChoices-v0"}


@pytest.mark.parametrize("env_id", IDS.values())
def test_both_checkers(env_id):
    check_env(gym.make(env_id).unwrapped)
    check_for_sb3(gym.make(env_id))


def forced(judge):
    reward = 0
    while len(judge.legal()) == 1:
        reward += judge.step(judge.legal()[0])["score"]
    return reward


@given(
    st.integers(0, 2**64 - 1),
    st.sampled_from(list(IDS)),
    st.booleans(),
    st.randoms(use_true_random=False),
)
def test_the_referee_agrees_and_hidden_cards_show_nowhere(deal, game, wrap, random):
    env = gym.make(IDS[game], wrap=wrap, reward="score").unwrapped
    judge = referee.Referee(referee.deck_of(deal), game, wrap)
    (obs, info), owed, terminated = env.reset(options={"deal": deal}), forced(judge), False
    while not terminated:
        cards = [action for action in judge.legal()[::-1] if action != judge.draw]
        assert obs in env.observation_space
        assert obs[:9].tolist() == [n < len(cards) for n in range(8)] + [
            judge.draw in judge.legal()
        ]
        if cards:
            assert_same(reshuffle_hidden(copy.deepcopy(env), 1), (obs, info))
        choice = random.randrange(9)
        obs, reward, terminated, truncated, info = env.step(choice)
        if cards:
            meant = (
                judge.draw
                if choice == 8 and judge.stock
                else cards[choice if choice < len(cards) else 0]
            )
            owed += judge.step(meant)["score"] + forced(judge)
        assert (reward, terminated, truncated) == (owed, not judge.legal(), False)
        assert (info["cards_left"], info["illegal_action"]) == (len(judge.board), False)
        owed = 0


def test_eight_cards_that_fit_and_the_draw_each_have_an_action():
    fitting = [rank + suit for rank in "46" for suit in "cdhs"]
    deck, env, played = deck_with(dict(enumerate(fitting, 20)) | {28: "5c"}), make(choices=True), []
    for choice in range(9):
        env.reset(options={"deck": deck})
        env.step(choice)
        played.append(env.get_replay().actions[0])
    assert played == [*range(27, 19, -1), 28]


def test_a_game_with_no_choice_has_one_step():
    # Jacks, Queens and Kings are exposed, and no card that is drawn is next to one.
    buried = [rank + suit for rank in "ATJ" for suit in "cdhs"]
    exposed = [rank + suit for rank in "KQ" for suit in "cdhs"]
    rest = [rank + suit for rank in "23456789" for suit in "cdhs"]
    deck = buried[:10] + rest[:8] + exposed + buried[10:] + rest[8:]
    envs = gym.make_vec("TriPeaksChoices-v0", 2)
    envs.reset(options={"deck": deck})
    assert envs.step([0, 8])[2].all()
    env = make(choices=True)
    env.reset(options={"deck": deck})
    assert env.step(3)[1:4] == (0, True, False)


def test_undo_goes_back_a_choice():
    env = make(choices=True)
    seen = [env.reset(options={"deal": 0})]
    seen += [env.step(0)[::4] for _ in range(6)]
    for expected in seen[-2::-1]:
        assert_same(env.undo(), expected)
    with pytest.raises(ValueError, match="no move to undo"):
        env.undo()


@pytest.mark.parametrize("game", IDS)
def test_the_first_choice_is_greedy_and_evaluate_plays_a_models_own_games(game):
    greedy, env = evaluate("greedy", 20, game=game), gym.make(IDS[game])
    for model in (
        PPO("MlpPolicy", env, seed=0),
        DQN("MlpPolicy", env, buffer_size=9, seed=0),
        None,
    ):
        results = evaluate({"greedy": model}, 20, game=game) if model else greedy
        for deal in range(20):
            (obs, _), over = env.reset(options={"deal": deal}), False
            while not over:
                obs, _, over, _, _ = env.step(
                    model.predict(obs, deterministic=True)[0] if model else 0
                )
            assert env.unwrapped.get_replay() == results.replay("greedy", deal)


@pytest.mark.parametrize("name", ["greedy", "ppo"])
def test_bundled_agents_refuse_the_choices(name):
    with pytest.raises(ValueError, match="choices"):
        load(name).act(*make(choices=True).reset())


@pytest.mark.parametrize(
    "make",
    [
        lambda **given: gym.make("TriPeaksChoices-v0", **given),
        lambda **given: gym.make_vec("GolfChoices-v0", 2, **given),
        lambda **given: TriPeaksVecEnv(2, choices=True, **given),
        lambda **given: FeatureVecEnv(2, **given),
        lambda **given: FeatureWrapper(gym.make("TriPeaks-v0", **given)),
    ],
)
@pytest.mark.filterwarnings("error")
def test_asking_for_no_counts_where_cards_are_always_counted_is_refused(make):
    assert make().observation_space == make(observation="counts").observation_space
    with pytest.raises(ValueError, match="count cards"):
        make(observation="visible")


@given(st.integers(0, 10**6), st.sampled_from(list(IDS)), st.randoms(use_true_random=False))
def test_skipping_forced_moves_is_the_referees_game(deal, game, random):
    env, judge = (
        make(game=game, skip_forced=True, reward="score"),
        referee.Referee(referee.deck_of(deal), game=game),
    )
    (_, info), owed = env.reset(options={"deal": deal}), forced(judge)
    while judge.legal():
        assert info["action_mask"].nonzero()[0].tolist() == judge.legal() and len(judge.legal()) > 1
        state, illegal = env.get_state().game, int(info["action_mask"].argmin())
        if random.random() < 0.1:
            assert (
                env.step(illegal)[1] == pytest.approx(owed - 0.1) and env.get_state().game == state
            )
            owed = 0
        action = random.choice(judge.legal())
        _, reward, terminated, _, info = env.step(action)
        assert reward == owed + judge.step(action)["score"] + forced(judge)
        assert terminated == (not judge.legal())
        owed = 0
    env.undo()
    assert env.get_state().game == state


@pytest.mark.parametrize("batch", [False, True])
def test_a_game_with_no_choice_left_ends_at_its_first_step(batch):
    env = played(3)[0]
    env.undo()
    keywords = {"skip_forced": True, "illegal_action": "raise"}
    other = gym.make_vec("TriPeaks-v0", 1, **keywords) if batch else make(**keywords)
    assert not other.reset(options={"state": env.get_state()})[1]["action_mask"].any()
    assert other.step([5] if batch else 5)[2]
