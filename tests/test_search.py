import json
from functools import cache

import numpy as np
import pytest
import torch

import referee
from helpers import SAMPLES, greedy, played, tripeaks
from tripeaks_agents import evaluate, hint, load, storage
from tripeaks_agents.ppo.model import load_weights
from tripeaks_agents.search import network
from tripeaks_agents.search.expectimax import EXACT_CARDS, EXACT_UNSEEN, MEMORY
from tripeaks_agents.training import self_play
from tripeaks_agents.training import value as training
from tripeaks_env.compiled import pack_rules
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.seen import KNOWLEDGE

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
        present = np.flatnonzero(obs["ranks"] + obs["face_down"]).tolist()
        board = tuple((at, int(obs["ranks"][at])) for at in present)
        unseen = tuple(np.repeat(range(1, 14), info["unseen"]).tolist())
        exact = brute_force(board, int(obs["waste_top"]), int(obs["stock_count"]), unseen, wrap)
        assert agent.preferences(obs, info)[list(exact)] == pytest.approx(list(exact.values()))
        assert exact[agent.act(obs, info)] == pytest.approx(max(exact.values()))
        uncertain += 0 < max(exact.values()) < 1
    assert uncertain >= 10


def test_the_compiled_network_is_the_torch_one():
    folder = storage.BUNDLED / "search"
    tensors, model = storage.read_model(folder)[0], training.ValueNetwork()
    load_weights(model, tensors, folder)
    rules, packed = pack_rules(Variant.of().rules), network.pack_network(tensors)
    examples = training.blank_examples(300)
    records = rules, np.zeros(1, KNOWLEDGE), packed, np.zeros(1, MEMORY)
    made, _ = self_play.play_games(records, 0, examples)
    expected = model.logits(*map(torch.from_numpy, examples[:2])).sigmoid().detach().numpy()
    assert made > 200
    np.testing.assert_allclose(examples[3][:made], expected[:made], atol=1e-4)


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
def test_both_networks_lead_greedy(wrap, floor):
    agent = load("search", wrap=wrap, nodes=0)
    results = evaluate({"search": agent}, 6000, first_deal=10**6, wrap=wrap, ceiling=False)
    assert results.difference("search").value > floor


def test_frozen_decisions_that_need_the_deepening():
    deep, shallow = load("search"), load("search", nodes=0)
    for deal, moves, action in json.loads((SAMPLES / "search-decisions.json").read_text()):
        _, obs, info = played(deal, moves)
        assert deep.act(obs, info) == action != shallow.act(obs, info)
