import json
from functools import cache
from itertools import permutations

import numpy as np
import pytest
import torch

import referee
from headroom import AT_TRIPEAKS, rollouts
from helpers import SAMPLES, greedy, played, tripeaks
from tripeaks_agents import evaluate, hint, load, review
from tripeaks_agents.players.search.expectimax import EXACT, EXACT_CARDS, EXACT_UNSEEN
from tripeaks_agents.training import self_play
from tripeaks_agents.training import value as training
from tripeaks_env.core.bits import members
from tripeaks_env.core.information import hidden_places
from tripeaks_env.engine.observations import INFO_STATE, Observations
from upper_bound import maximum

COVERERS = referee.peak_coverers()


@cache
def brute_force(board, top, stock, unseen, wrap):
    """Chances by action, or under None while a card is to be shown. In `board`, 0 is face down."""
    cards = dict(board)
    if not cards:
        return {None: 1.0}
    free = [at for at in cards if not cards.keys() & COVERERS[at]]
    turning = [at for at in free if not cards[at]]

    def best(cards, top, stock, unseen):
        return max(brute_force(tuple(cards.items()), top, stock, unseen, wrap).values(), default=0)

    if turning or not top:
        total = 0
        for i, rank in enumerate(unseen):
            rest = unseen[:i] + unseen[i + 1 :]
            shown = (cards | {turning[0]: rank}, top) if turning else (cards, rank)
            total += best(*shown, stock, rest)
        return {None: total / len(unseen)}
    chances = {28: best(cards, 0, stock - 1, unseen)} if stock else {}
    for at in free:
        if abs(cards[at] - top) in ((1, 12) if wrap else (1,)):
            chances[at] = best(
                {k: v for k, v in cards.items() if k != at}, cards[at], stock, unseen
            )
    return chances


def exact_chances(obs, info, wrap):
    present = np.flatnonzero(obs["ranks"] + obs["face_down"]).tolist()
    board = tuple((at, int(obs["ranks"][at])) for at in present)
    unseen = tuple(np.repeat(range(1, 14), info["unseen"]).tolist())
    return brute_force(board, int(obs["waste_top"]), int(obs["stock_count"]), unseen, wrap)


@pytest.mark.parametrize("wrap", [True, False])
def test_small_endgames_are_exact(wrap):
    agent, uncertain = load("search", nodes=0, wrap=wrap), 0
    for deal in range(120):
        env, obs, info = played(deal, 0, wrap=wrap)
        while info["action_mask"].any() and (
            info["unseen"].sum() > EXACT_UNSEEN or info["cards_left"] > EXACT_CARDS
        ):
            obs, _, _, _, info = env.step(greedy(info))
        if not info["action_mask"].any():
            continue
        exact = exact_chances(obs, info, wrap)
        assert agent.preferences(obs, info)[list(exact)] == pytest.approx(list(exact.values()))
        assert exact[agent.act(obs, info)] == pytest.approx(max(exact.values()))
        uncertain += 0 < max(exact.values()) < 1
    assert uncertain >= 10


@pytest.mark.parametrize("game", ["tripeaks", "golf"])
def test_the_compiled_network_is_the_torch_one(game):
    agent = load("search", game=game)
    agent.platt = ()  # training has none
    rules, packed, memory = agent.workspace()
    examples = training.blank_examples(agent.variant.layout, 300)
    made, _ = self_play.play_games((rules, packed, memory), np.zeros(1, INFO_STATE), 0, examples)
    model, stages = training.ValueNetwork(agent.tensors), examples[3][:made]
    assert made > 200 and set(stages) == set(range(len(agent.tensors["out"])))
    for stage in set(stages):
        rows = np.flatnonzero(stages == stage)
        logits = model.logits(int(stage), *(torch.from_numpy(part[rows]) for part in examples[:3]))
        np.testing.assert_allclose(examples[5][rows], logits.sigmoid().detach(), atol=1e-4)


def uncertain_endgames(unseen):
    """Four positions with a card still face down, and each one's exact chances."""
    found = []
    for deal in range(200):
        env, obs, info = played(deal, 0)
        while info["action_mask"].any() and info["unseen"].sum() > unseen:
            obs, _, _, _, info = env.step(greedy(info))
        if info["action_mask"].any() and obs["face_down"].any():
            chances = exact_chances(obs, info, True)
            found += [(env, obs, info, chances)] * (0.1 < max(chances.values()) < 0.9)
        if len(found) == 4:
            return found
    raise AssertionError("too few")


def test_rollouts_without_luck_come_close_to_the_exact_chances():
    agent, rng = load("search"), np.random.default_rng(0)
    for _, obs, info, chances in uncertain_endgames(8):
        seen = Observations.of(obs, info, agent.variant)
        results = rollouts(agent, seen, list(chances), AT_TRIPEAKS, rng)
        np.testing.assert_allclose(results.mean(1), list(chances.values()), atol=0.005)


@pytest.mark.slow
def test_the_bound_is_exact_on_tiny_boards():
    """With exact values each deck gives the best fair chance; with the network's, at least that on
    average."""
    agent = load("search", nodes=0)
    rules, records = agent.variant.rules, agent.workspace()
    for env, obs, info, chances in uncertain_endgames(5):
        best, state = max(chances.values()), env.get_state().game.state
        places, ranks = members(hidden_places(rules, state)), np.array(state.ranks, np.int8)
        position, maxima = Observations.of(obs, info, agent.variant).info_states(agent.variant), []
        for order in permutations(ranks[places]):
            ranks[places] = order
            assert maximum(records, position, ranks, EXACT)[0] == pytest.approx(best)
            maxima.append(maximum(records, position, ranks, 0)[0])
        assert best - 1e-5 <= np.mean(maxima) < best + 0.05


def test_golf_is_played_hinted_and_reviewed():
    agents = {"search": load("search", game="golf", nodes=0), "ppo": "ppo"}
    results = evaluate(agents, 600, first_deal=10**6, game="golf", ceiling=False, remove_luck=True)
    raw, steadied = (results.win_rate("search", remove_luck=choice) for choice in (False, True))
    assert steadied.low > 0.08 and raw.low < steadied.value < raw.high
    assert steadied.width < 0.8 * raw.width and results.difference("ppo").value > 0
    game = results.replay("ppo", 10**6)
    assert len(review(game, nodes=0).cards) == game.actions.count(35)
    _, obs, info = played(10**6, 0, game="golf")
    rows = "/".join(" ".join(map(str, row)) for row in obs["ranks"].reshape(5, 7))
    hints = hint(rows, obs["waste_top"], 16, game="golf", nodes=0)
    expected = agents["search"].preferences(obs, info)
    assert [h.chance for h in hints] == sorted(expected[info["action_mask"] == 1], reverse=True)


@pytest.mark.slow
def test_hints_without_the_seen_cards_do_not_run_low():
    agent, errors = load("search", nodes=0), []
    for deal in range(10**6, 10**6 + 60):
        _, obs, info = played(deal, 26)
        rough = hint(typed(obs), obs["waste_top"], obs["stock_count"], nodes=0)[0].chance
        errors.append(rough - np.nanmax(agent.preferences(obs, info)))
    assert abs(np.mean(errors)) < 0.06  # uniform guesses are 15 points low here


def test_the_hint_command_draws_the_board():
    lines = tripeaks("hint", START, "--waste=4h", "--stock=23", "--nodes=0").stdout.splitlines()
    at = next(number for number, line in enumerate(lines) if "10♦" in line)
    assert lines[at + 1].index("(23)") == lines[at].index("10♦") - 1


def test_a_game_depends_on_nothing_but_its_deal():
    together = evaluate("search", 4, first_deal=10**6, ceiling=False)
    alone = evaluate("search", 1, first_deal=10**6 + 3, ceiling=False)
    assert together.replay("search", 10**6 + 3) == alone.replay("search", 10**6 + 3)


def typed(obs):
    pairs = zip(obs["ranks"], obs["face_down"], strict=True)
    return " ".join(str(rank) if rank else "?" if down else "." for rank, down in pairs)


def test_a_hint_with_every_seen_card_is_the_searchs_rating():
    env, obs, info = played(4, 14)
    judge = referee.Referee(referee.deck_of(4))
    for action in env.get_replay().actions:
        judge.step(action)
    expected = load("search", nodes=500).preferences(obs, info)
    for seen in (judge.waste[:-1], " ".join(judge.waste)):
        hints = hint(typed(obs), judge.waste[-1], obs["stock_count"], seen, nodes=500)
        assert {h.action: h.chance for h in hints} == {a: expected[a] for a in judge.legal()}
    rough = hint(typed(obs), judge.waste[-1], obs["stock_count"])
    assert sorted(h.action for h in rough) == judge.legal()
    assert [h.chance for h in rough] == sorted((h.chance for h in rough), reverse=True)


def test_hint_command_on_a_position_worked_out_by_hand():
    # Only a 5 is left, with a 4 and a 9 to come in some order: the 4 is sure to be drawn.
    deck = [rank for rank in referee.ORDER * 4]
    for rank in "549K":
        deck.remove(rank)
    done = tripeaks(
        "hint", "5" + " ." * 27, "--waste=K", "--stock=2", "--seen", " ".join(deck), "--json"
    )
    assert json.loads(done.stdout) == {"moves": [{"action": 28, "move": "draw", "chance": 1.0}]}


START = "? ? ? / ? ? ? ? ? ? / ?? ?? ?? ?? ?? ?? ?? ?? ?? / 3h 5c Ah 6c 4s Td 5d 8h 8d Ad"


def test_ways_to_type_a_position():
    expected = hint(START, "4h", 23, nodes=0)
    for board in (
        "\n".join(START.split("/")[::-1]),
        "?" * 18 + START[-30:].upper().replace("T", "10"),
    ):
        assert hint(board, "4♥", 23, nodes=0) == expected


@pytest.mark.parametrize(
    ("board", "waste", "stock", "seen", "message"),
    [
        (START[2:], "4h", 23, "", "27 positions"),
        ("K" + START[1:], "4h", 23, "", "position 0 is face up, but a card still covers it"),
        ("." + START[1:], "4h", 23, "", "position 0 is gone"),
        (START.replace("3h", "?"), "4h", 23, "", "position 18 is face down, but nothing covers"),
        (START, "3h", 23, "", "3h appears twice"),
        (START, "5", 20, "5 5 2", "5 cards have rank 5"),
        (START, "4h", 24, "", "from 0 to 23"),
        (START, "4h", 22, "K Q", "only 1 lie under"),
        (START, "Zx", 23, "", "'Zx' is not a card"),
    ],
)
def test_impossible_positions_are_refused(board, waste, stock, seen, message):
    with pytest.raises(ValueError, match=message):
        hint(board, waste, stock, seen)


@pytest.mark.parametrize(("wrap", "floor"), [(True, 0.125), (False, 0.105)])
@pytest.mark.slow
def test_both_networks_lead_greedy(wrap, floor):
    agent = load("search", wrap=wrap, nodes=0)
    results = evaluate({"search": agent}, 6000, first_deal=10**6, wrap=wrap, ceiling=False)
    assert results.difference("search").value > floor


def test_frozen_decisions_that_need_the_deepening():
    deep, shallow = load(SAMPLES / "value-v1"), load(SAMPLES / "value-v1", nodes=0)
    for deal, moves, action in json.loads((SAMPLES / "search-decisions.json").read_text()):
        _, obs, info = played(deal, moves)
        assert deep.act(obs, info) == action != shallow.act(obs, info)
