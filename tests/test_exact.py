"""Small games: their rules against the referee, and their tables against a naive recursion."""

import json
import pickle
import signal
import subprocess
import sys
import time
from collections import Counter
from itertools import permutations

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3 import DQN, PPO

import referee
from helpers import assert_same, make, plain, played, posix_only, tripeaks
from intervals import every_deal_of_tiny
from tripeaks_agents import (
    Results,
    TriPeaksQ,
    diagnose,
    evaluate,
    exact_win_rate,
    feature_names,
    feature_rows,
    features,
    hint,
    load,
    review,
    train,
)
from tripeaks_env import Layout, Variant
from tripeaks_env.exact import outcomes, tabulate
from tripeaks_env.replay import Replay
from tripeaks_env.solver import solve
from tripeaks_env.widget import Board, ReplayViewer


def random_game(seed, most_cards=10):
    rng = np.random.default_rng(seed)
    suits = int(rng.integers(1, min(most_cards // 3, 4) + 1))
    ranks = int(rng.integers(3, min(most_cards // suits, 13) + 1))
    size = int(rng.integers(1, min(ranks * suits - 1, most_cards // 2 + 2)))
    covers = [[c for c in range(at + 1, size) if rng.random() < 0.4] for at in range(size)]
    hides, wrap, king = (rng.random(3) < [0.75, 0.5, 0.75]).tolist()
    layout = Layout("random", covers, [(at, 0) for at in range(size)], hides=hides, wrap=True)
    return Variant(layout, ranks=ranks, suits=suits, wrap=wrap, play_on_king=king)


def referee_for(variant, deck):
    rules = {"wrap": variant.wrap, "play_on_king": variant.play_on_king}
    layout = variant.layout
    return referee.Referee(deck, coverers=layout.covered_by, hides=layout.hides, **rules)


def test_peaks():
    assert Layout.peaks(3, 4) == Variant.of().layout
    assert Layout.peaks(2, 2).covered_by == ((2, 3), (3, 4), (), (), ())
    with pytest.raises(ValueError, match="1 to 51 positions"):
        Layout.peaks(9, 9)


@pytest.mark.parametrize("seed", range(4))
def test_any_deck_plays_as_the_referee_says(seed):
    variant, rng = random_game(seed, most_cards=45), np.random.default_rng(seed)
    env = make(game=variant, observation="full")
    batch = gym.make_vec("TriPeaks-v0", 2, game=variant, observation="full")
    for deal in range(25):
        judge = referee_for(variant, referee.deck_of(deal, variant.ranks, variant.suits))
        alone, rows = env.reset(options={"deal": deal}), batch.reset(options={"deal": deal})
        while True:
            assert (
                plain(alone[0]) == judge.observation("full") and alone[0] in env.observation_space
            )
            assert {key: each[1] for key, each in plain(rows[0]).items()} == plain(alone[0])
            for key, expected in judge.info().items():
                assert plain(alone[-1])[key] == plain(rows[-1])[key][1] == expected
            if not judge.legal():
                break
            action = rng.choice(judge.legal())
            alone, rows = env.step(action), batch.step([action] * 2)
            assert alone[1] == rows[1][1] == pytest.approx(judge.step(action)["win"])


def naive_optimum(variant, reward, gamma):
    """Over whole decks: games that look the same so far must get the same move."""

    def value(judges):
        groups = {}
        for judge in judges:
            groups.setdefault(str(judge.observation()), []).append(judge)
        return sum(len(group) * best(group) for group in groups.values()) / len(judges)

    def best(group):
        def after(action):
            moved = [judge.copy() for judge in group]
            rewards = [judge.step(action)[reward] for judge in moved]
            return rewards[0] + gamma * value(moved)

        return max(map(after, group[0].legal()), default=0)

    decks = set(permutations(referee.ORDER[: variant.ranks] * variant.suits))
    return value([referee_for(variant, deck) for deck in decks])


@pytest.mark.parametrize("seed", range(14))
def test_the_optimum_is_that_of_a_naive_recursion(seed):
    variant = random_game(seed, most_cards=6)
    reward, gamma = [("win", 1.0), ("progress", 0.9)][seed % 2]
    assert tabulate(variant, reward, gamma).optimum == pytest.approx(
        naive_optimum(variant, reward, gamma)
    )


@pytest.mark.parametrize(
    ("env_id", "states", "rates"),
    [
        ("TriPeaksTiny-v0", 5_680, (0.690476190, 0.507936508, 0.154541446)),
        ("TriPeaksSmall-v0", 47_395, (0.814462081, 0.734656085, 0.175631641)),
        ("TriPeaksMedium-v0", 1_381_372, (0.647663674, 0.479940677, 0.062936377)),
    ],
)
def test_the_three_games(env_id, states, rates):
    env = gym.make(env_id, render_mode="rgb_array")
    check_env(env.unwrapped, skip_render_check=True)
    table, variant = tabulate(env), env.unwrapped.variant
    assert (~table.observe(np.arange(len(table)))[1]["is_success"]).sum() == states
    found = [exact_win_rate(name, game=variant) for name in ("optimal", "greedy", "random")]
    assert found == pytest.approx(rates, abs=1e-9) and table.optimum == pytest.approx(rates[0])
    uniform = table.masks / np.maximum(table.masks.sum(1, keepdims=True), 1)
    assert table.start @ table.evaluate(uniform) == pytest.approx(rates[2])


@pytest.mark.parametrize("seed", range(6))
def test_every_step_of_the_environment_is_in_the_model(seed):
    variant, rng = random_game(seed), np.random.default_rng(0)
    env, numbered = make(game=variant), make(game=variant, observation="index")
    table = tabulate(env)
    for deal in range(40):
        obs, info = env.reset(options={"deal": deal})
        state = numbered.reset(options={"deal": deal})[0]
        assert numbered.initial_state_distrib[state] > 0
        while info["action_mask"].any():
            assert table.index(obs, info) == state
            assert_same(table.observe(state)[0], obs)
            action = rng.choice(np.flatnonzero(info["action_mask"]))
            listed, possible = (
                numbered.P[state][action],
                outcomes(obs, info, action, variant),
            )
            obs, reward, over, _, info = env.step(action)
            state = numbered.step(action)[0]
            info.pop("deal", None)
            (real,) = (each for each in possible if plain(each.obs) == plain(obs))
            assert_same(real[1:], (obs, info, reward, over))
            assert pytest.approx((real.probability, state, reward, over)) in listed
            assert len(listed) == len(possible)


@pytest.mark.parametrize(("game", "reward"), [("tripeaks", "score"), ("golf", "progress")])
def test_outcomes_in_the_full_games_are_as_likely_as_they_say(game, reward):
    envs = gym.make_vec("TriPeaks-v0", 4_000, game=game, reward=reward)
    sizes = set()
    for moves in range(0, 30, 3):
        _, obs, info = played(3, moves, game=game)
        for action in np.flatnonzero(info["action_mask"]):
            envs.reset(seed=0, options={"view": (obs, info)})
            after, rewards, *_ = envs.step(np.full(4_000, action))
            met = Counter(map(bytes, np.column_stack([after["ranks"], after["waste_top"]])))
            possible = outcomes(obs, info, action, reward=reward)
            assert sum(each.probability for each in possible) == pytest.approx(1)
            for each in possible:
                share = (
                    met.pop(bytes(np.append(each.obs["ranks"], each.obs["waste_top"])), 0) / 4_000
                )
                assert abs(share - each.probability) < 0.025 and each.reward == rewards[0]
            assert not met
            sizes.add(len(possible))
    assert min(sizes) == 1 and max(sizes) >= 10
    with pytest.raises(ValueError, match="illegal"):
        outcomes(*played(3, 0)[1:], 0)


def test_the_tables_arrays_satisfy_bellmans_equation():
    table = tabulate("tiny", "progress", 0.8)
    later = (table.transitions @ table.values).reshape(table.masks.shape)
    expected = np.where(table.masks, table.rewards + 0.8 * later, np.nan)
    np.testing.assert_allclose(table.q_values, expected)
    np.testing.assert_allclose(table.transitions.sum(1), table.masks.ravel())
    np.testing.assert_allclose(
        table.evaluate(np.nan_to_num(expected, nan=-1).argmax(1)), table.values
    )
    with pytest.raises(ValueError, match="among the legal actions"):
        table.evaluate(np.zeros(len(table), int))
    with pytest.raises(ValueError, match="is from"):
        table.index(*played(0, 0, game="tiny", wrap=True)[1:])


def test_a_courses_value_iteration_runs_on_it():
    env = gym.make("TriPeaksTiny-v0", observation="index")
    model, values = env.unwrapped.P, np.zeros(env.observation_space.n)

    def q(state, action):
        return sum(
            p * (r + values[after] * (not done)) for p, after, r, done in model[state][action]
        )

    for _ in range(8):
        values = np.array([max(q(s, a) for a in range(env.action_space.n)) for s in model])
    assert env.unwrapped.initial_state_distrib @ values == pytest.approx(0.690476190)
    state = env.reset(seed=0)[0]
    assert type(state) is int and model[state][0] == [(1.0, *env.step(0)[:3])]
    assert pickle.loads(pickle.dumps(env.unwrapped)).P[3] == model[3]
    assert not hasattr(gym.make("TriPeaksTiny-v0").unwrapped, "P")
    states = gym.make_vec("TriPeaksTiny-v0", 2, observation="index").reset(seed=[0, 1])[0]
    assert states[0] == state


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"game": "tripeaks"}, "52 cards"),
        ({"game": "small", "max_states": 1_000}, "more than 1,000 states.*max_states"),
        (
            {"game": Variant(Layout.peaks(3, 3), ranks=7, suits=4), "max_states": 10**5},
            "too large|more than",
        ),
        ({"game": Variant(Layout.peaks(2, 3), ranks=5, suits=3), "max_states": 10**5}, "more than"),
        ({"game": "tiny", "reward": "score"}, "streak"),
        ({"game": "tiny", "gamma": 2}, "gamma"),
    ],
)
def test_what_cannot_be_tabulated(arguments, message):
    with pytest.raises(ValueError, match=message):
        tabulate(**arguments)


@posix_only
def test_a_long_tabulation_stops_on_ctrl_c():
    code = """
from tripeaks_env import Layout, Variant
from tripeaks_env.exact import tabulate
print(tabulate("tiny"), flush=True)
tabulate(Variant(Layout.peaks(2, 3), ranks=6, suits=3), max_states=10**8)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        process.stdout.readline()
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate(timeout=20)[1]


class Lowest:
    def act(self, obs, info):
        return info["action_mask"].argmax(1)


@pytest.mark.parametrize(
    ("agent", "form"),
    [
        (Lowest, {}),
        (lambda: PPO("MlpPolicy", gym.make("TriPeaksTiny-v0", choices=True), seed=0), {}),
        (
            lambda: DQN(
                "MlpPolicy", gym.make("TriPeaksTiny-v0", observation="index"), buffer_size=9
            ),
            {},
        ),
        (lambda: TriPeaksQ(env="TriPeaksTiny-v0", seed=0).learn(1), {}),
    ],
)
def test_the_exact_win_rate_is_that_over_every_deal_and_regret_is_the_true_gap(agent, form):
    agent, deals = agent(), every_deal_of_tiny()
    assert len(deals) == 2_520
    found = diagnose({"a": agent}, deals, game="tiny", **form)
    exact = exact_win_rate(agent, game="tiny", **form)
    assert exact == pytest.approx(found.results.win_rate("a").value, abs=1e-12)
    assert found.regret.value == pytest.approx(tabulate("tiny").optimum - exact, abs=1e-8)
    assert found.judge == "optimal" and "judged by optimal" in str(found)


@pytest.mark.parametrize(
    ("method", "message"),
    [("reseed", "at random"), ("act", "different moves")],
)
def test_an_agent_whose_move_the_state_does_not_decide_has_no_exact_win_rate(method, message):
    agent = Lowest()
    setattr(agent, method, load("random", seed=0).act)
    with pytest.raises(ValueError, match=message):
        exact_win_rate(agent, game="tiny")


def test_the_optimal_agent():
    _, obs, info = played(5, 1, game="small")
    table, agent = tabulate("small"), load("optimal")
    np.testing.assert_allclose(agent.preferences(obs, info), table.q_values[table.index(obs, info)])
    assert agent.value(obs, info) == pytest.approx(table.values[table.index(obs, info)])
    with pytest.raises(ValueError, match="52 cards"):
        load("optimal", game="tripeaks")
    steadied = evaluate("optimal", 500, game="small", remove_luck=True, workers=2)
    assert steadied.win_rate("optimal", remove_luck=True).value == pytest.approx(
        table.optimum, abs=1e-4
    )


def test_a_review_and_a_hint_are_exact():
    results, table = evaluate("greedy", 20, game="tiny"), tabulate("tiny")
    reviews = [review(results.replay("greedy", deal)) for deal in range(20)]
    for found in reviews:
        assert found.average - found.cost + found.luck == pytest.approx(
            int(found.game.won), abs=1e-8
        )
        assert len(found.mistakes) == sum(move.cost > 0 for move in found.moves)
    assert any(found.mistakes for found in reviews)
    _, obs, info = played(1, 0, game="tiny")
    hints = hint(["?", "?", *obs["ranks"][2:]], obs["waste_top"], 2, game="tiny")
    assert hints[0].chance == pytest.approx(table.values[table.index(obs, info)])
    with pytest.raises(ValueError, match="rank 9: the deck has 0"):
        hint("? ? 1 2 9", 1, 2, game="tiny")


def test_features_count_ranks_round_a_smaller_ring():
    obs, info = gym.make_vec("TriPeaksSmall-v0", 50).reset(seed=0)
    rows, (action, rank, direction) = features(obs, info), feature_rows(obs, info)
    first = feature_names(game="small").index("unseen_0")
    for game, row in zip(*np.nonzero(action >= 0), strict=True):
        order = (rank[game, row] - 1 + direction[game, row] * np.arange(5)) % 5
        assert rows[game, row, first : first + 13].tolist() == [
            *info["unseen"][game, order],
            *[0] * 8,
        ]


def test_the_solver_files_and_widgets_on_a_small_game(tmp_path):
    def can_win(judge):
        return not judge.board or any(can_win(judge.after(action)) for action in judge.legal())

    variant = Variant.of("medium")
    results = evaluate("greedy", 60, game="medium")
    decks = (referee.deck_of(deal, 6, 2) for deal in range(60))
    assert results.winnable.tolist() == [can_win(referee_for(variant, deck)) for deck in decks]
    assert solve(0, game="medium", best_score=True).score >= results.outcomes["greedy"]["score"][0]
    results.save(tmp_path / "r.csv")
    results.replay("greedy", 0).save(tmp_path / "game.json")
    assert Results.load(tmp_path / "r.csv").to_dict() == results.to_dict()
    assert Replay.load(tmp_path / "game.json") == results.replay("greedy", 0)
    assert Board(0, agent=load("optimal", game="tiny")).replay.variant == Variant.of("tiny")
    assert ReplayViewer(tmp_path / "game.json").replay.variant == variant
    with pytest.raises(ValueError, match="games of 52 cards"):
        make(game="tiny").reset(options={"deck": "A A 2 2 3 3 4 4"})
    printed = json.loads(tripeaks("evaluate", "--game=tiny", "--deals=9", "--json").stdout)
    assert [agent["name"] for agent in printed["agents"]] == ["random", "greedy", "optimal"]


@pytest.mark.parametrize("settings", [{}, {"agent": "ppo"}, {"imitate": True}, {"agent": "search"}])
@pytest.mark.slow
def test_every_learner_beats_greedy_on_a_small_game(settings, tmp_path):
    steps = 40_000 if settings.get("agent") == "search" else 200_000
    run = train(tmp_path, game="tiny", steps=steps, **settings)
    assert exact_win_rate(run) > 0.6


def test_policy_iteration_ends_when_an_illegal_action_ends_the_episode():
    env = gym.make("TriPeaksTiny-v0", observation="index", illegal_action="terminate")
    P = env.unwrapped.P
    policy, improved, values = None, dict.fromkeys(P, 0), np.zeros(len(P))

    def q(state, action):
        return sum(p * (reward + (not end) * values[to]) for p, to, reward, end in P[state][action])

    while improved != policy:
        policy = improved
        for state in reversed(range(len(P))):
            values[state] = q(state, policy[state])
        improved = {state: max(P[state], key=lambda action: q(state, action)) for state in P}
    table = tabulate("tiny")
    assert np.allclose(table.evaluate(policy), table.values)
