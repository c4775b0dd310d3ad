import gymnasium as gym
import numpy as np
import pytest

import referee
from helpers import SAMPLES, played, python
from tripeaks_agents import Results, evaluate, load

NAMES = ["random", "greedy", "ppo", "search"]


def test_greedy_wins_exactly_4993_and_ppo_clearly_more():
    results = evaluate(["greedy", "ppo"])
    assert results.to_dict()["agents"][0]["wins"] == 4993
    assert results.win_rate("ppo").value > 0.61


@pytest.mark.parametrize("name", NAMES)
def test_the_hidden_cards_change_no_action_until_one_is_shown(name, tmp_path):
    """Each deck is played beside a twin whose last five stock cards and summits are exchanged."""
    decks = [referee.deck_of(deal) for deal in range(10**6, 10**6 + 20)]
    places, games = [0, 1, 2, 47, 48, 49, 50, 51], []
    for order in (places, places[::-1]):
        moved = dict(zip(places, order, strict=True))
        lines = [" ".join(deck[moved.get(at, at)] for at in range(52)) for deck in decks]
        (tmp_path / "decks").write_text("\n".join(lines))
        results = evaluate(name, deal_file=tmp_path / "decks", ceiling=False)
        games.append([results.replay(name, number) for number in range(1, 21)])
    compared = 0
    for game, twin in zip(*games, strict=True):
        for now in game.history():
            if now.state.stock < 5 or now.state.exposed & 0b111:
                break
            assert twin.actions[: len(now.actions) + 1] == game.actions[: len(now.actions) + 1]
            compared += len(now.legal_actions) > 1
    assert compared > 100


@pytest.mark.parametrize("wrap", [True, False])
@pytest.mark.parametrize("name", NAMES)
def test_agents_play_a_batch_with_finished_rows(name, wrap):
    envs, agent = (
        gym.make_vec("TriPeaks-v0", 4, wrap=wrap, illegal_action="raise"),
        load(name, wrap=wrap),
    )
    (obs, info), ended = envs.reset(seed=0), 0
    for _ in range(60):
        obs, _, terminated, _, info = envs.step(agent.act(obs, info))
        ended += terminated.sum()
        assert (np.isnan(agent.preferences(obs, info)) == (info["action_mask"] == 0)).all()
    assert ended >= 4


def test_random_is_uniform_over_the_legal_actions():
    mask = np.zeros((9000, 29), np.int8)
    mask[:, [0, 7, 28]] = 1
    actions = load("random", seed=0).act({"waste_top": np.ones(9000)}, {"action_mask": mask})
    assert np.abs(np.bincount(actions) - 3000.0 * mask[0]).max() < 150


def test_ppo_and_search_play_without_torch():
    code = (
        "import sys; sys.modules['torch'] = sys.modules['stable_baselines3'] = None\n"
        "import tripeaks_agents as a; print(a.evaluate(['ppo', 'search'], 3).agents)\n"
        "try: a.load_sb3('ppo')\nexcept ImportError as error: print(error)"
    )
    first, second = python(code).splitlines()
    assert first == "['ppo', 'search']"
    assert 'pip install ".[train]"' in second


@pytest.mark.parametrize("name", ["ppo", "search"])
@pytest.mark.parametrize(
    ("key", "value"), [("waste_top", 99), ("ranks", [-1] * 28), ("ranks", [1])]
)
def test_a_bad_observation_never_reaches_compiled_code(name, key, value):
    _, obs, info = played(0, 3)
    with pytest.raises(ValueError):
        load(name).act(obs | {key: value}, info)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("gredy", {}, "choose random, greedy, ppo, search"),
        ("model.zip", {}, "pickles"),
        ("greedy", {"nodes": 5}, "no setting 'nodes'"),
        ("search", {"nodes": -1}, "nodes must be"),
        (SAMPLES / "policy-v3", {"game": "golf"}, "policy-v3: it plays tripeaks .*, not golf"),
        ("search", {"play_on_king": False}, "agent search: .* cannot play"),
    ],
)
def test_load_says_what_is_wrong(name, settings, message):
    with pytest.raises(ValueError, match=message):
        load(name, **settings)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["ppo", "search"])
def test_a_mask_that_bars_the_best_move_is_obeyed(name):
    _, obs, info = played(3, 0)
    info["action_mask"][load(name).act(obs, info)] = 0
    assert info["action_mask"][load(name).act(obs, info)]


def test_the_table_says_what_an_agent_was_trained_for(tmp_path):
    agents = {"ppo": load("ppo", wrap=True), "search": load("search", nodes=0)}
    results = evaluate(agents, 5, wrap=False)
    assert "Note on ppo: it was trained for tripeaks with wrap." in repr(results)
    assert list(results.notes) == ["ppo"]
    results.save(tmp_path / "r.csv")
    assert Results.load(tmp_path / "r.csv").notes == results.notes


def test_the_reward_threshold_lies_between_a_fixed_order_and_a_real_player():
    text = "23 24 20 22 21 25 19 26 18 27 13 10 16 17 14 9 15 11 12 5 7 3 6 8 4 1 0 2 28"
    order = list(map(int, text.split()))

    class Fixed:
        def act(self, obs, info):
            return (info["action_mask"] * (29 - np.argsort(order))).argmax(1)

    def mean_return(agent, deals):
        games = evaluate({"a": agent}, deals, first_deal=10**6, ceiling=False).outcomes["a"]
        return np.mean(games["cards_cleared"] / 28 + games["won"])

    threshold = gym.spec("TriPeaks-v0").reward_threshold
    assert threshold - 0.02 < mean_return(Fixed(), 40_000) < threshold < mean_return("ppo", 1_000)
