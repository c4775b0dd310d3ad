"""The luck of the cards: each one's worth when it is shown, less the average over the unseen.

Its mean is 0 for any value network and any player who does not peek, so wins less luck estimate
the same win rate, with far less noise. This is how backgammon programs measure play, and the idea
behind AIVAT (Burch, Schmid, Moravčík and Bowling, 2016).
"""

import numpy as np

from tripeaks_agents.search.expectimax import begin_search, value
from tripeaks_agents.search.network import estimate
from tripeaks_agents.search.player import SearchAgent
from tripeaks_agents.storage import NETWORKS
from tripeaks_env.checks import InputError
from tripeaks_env.compiled import Struct, helper, kernel
from tripeaks_env.core.bits import count, members
from tripeaks_env.core.cards import DECK_SIZE, RANKS, ranks_of
from tripeaks_env.core.choices import move_of
from tripeaks_env.core.knowledge import (
    hide,
    make_move,
    place_in_deck,
    show,
    take_back,
    undeal,
    waiting,
)
from tripeaks_env.core.rules import face_up, full_board, legal_actions
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.seen import KNOWLEDGE

#: In place of a depth: rate a card by what greedy would do with it, and not by the best play.
#: Any rating is unbiased; one that foresees the player's moves is steadier.
AS_GREEDY = -1
_GAMES_A_CALL = 50  # compiled code cannot be interrupted


def judge_for(variant: Variant, purpose: str, nodes: int = 0) -> SearchAgent:
    if variant not in NETWORKS:
        raise InputError(
            f"{purpose} needs a value network, and there is none for {variant}; "
            f"there is for {', '.join(map(str, NETWORKS))}"
        )
    return SearchAgent(NETWORKS[variant], nodes)


def luck_of(
    judge: SearchAgent, ranks: np.ndarray, actions: np.ndarray, depth: int = 0
) -> np.ndarray:
    """For each game, the luck of each place in its deck; the waste's has the whole opening's.

    `actions` are legal, and padded with -1.
    """
    luck, records, size = np.zeros(ranks.shape), judge.records(), judge.variant.layout.size
    ranks, actions = np.array(ranks, np.int8), np.array(actions, np.int64)
    for first in range(0, len(ranks), _GAMES_A_CALL):
        part = slice(first, first + _GAMES_A_CALL)
        _measure(records, np.zeros(1, KNOWLEDGE), ranks[part], actions[part], depth, luck[part])
    rules = judge.variant.rules
    opening = members(rules.opening if rules.hides else full_board(rules))
    luck[:, size] += luck[:, opening].sum(1) - judge.mean_opening
    luck[:, opening] = 0
    return luck


def mean_opening(judge: SearchAgent, openings: int, seed: int = 0) -> float:
    """The network's mean value of a deal, just before the last of its face-up cards is shown."""
    rng, total, records = np.random.default_rng(seed), 0.0, judge.records()
    deck = np.array(ranks_of(tuple(range(DECK_SIZE))), np.int8)
    for first in range(0, openings, 10_000):
        ranks = rng.permuted(np.tile(deck, (min(openings - first, 10_000), 1)), axis=1)
        total += _sum_openings(records, np.zeros(1, KNOWLEDGE), ranks)
    return total / openings


@helper
def open_deal(rules: Struct, at: Struct, net: Struct, ranks: np.ndarray) -> float:
    """Show all of a deal's face-up cards but one, which is what the network is trained to rate."""
    undeal(rules, at)
    for _ in range(count(face_up(rules, at))):
        show(rules, at, waiting(rules, at), ranks[waiting(rules, at)])
    return estimate(rules, at, net)


@helper
def _worth(rules: Struct, at: Struct, net: Struct, memory: Struct, depth: int) -> float:
    before = at.board, at.exposed, at.top, at.stock
    while depth == AS_GREEDY and waiting(rules, at) < 0 and legal_actions(rules, at):
        make_move(rules, at, move_of(rules, legal_actions(rules, at), 0))
    worth = value(rules, at, net, memory, max(depth, 0))
    take_back(at, before)
    return worth


@helper
def luck_of_card(
    rules: Struct, at: Struct, net: Struct, memory: Struct, shown: int, depth: int
) -> float:
    """If the card that is waiting turns out to have this rank."""
    place, luck = waiting(rules, at), 0.0
    for rank in range(1, RANKS + 1):
        if at.unseen[rank]:
            surprise = (rank == shown) - at.unseen[rank] / at.unseen_total
            show(rules, at, place, rank)
            luck += surprise * _worth(rules, at, net, memory, depth)
            hide(rules, at, place, rank)
    return luck


@kernel
def _sum_openings(records: tuple[np.ndarray, ...], at: np.ndarray, ranks: np.ndarray) -> float:
    total = 0.0
    for game in range(len(ranks)):
        total += open_deal(records[0][0], at[0], records[1][0], ranks[game])
    return total


@kernel
def _measure(
    records: tuple[np.ndarray, ...],
    position: np.ndarray,
    ranks: np.ndarray,
    actions: np.ndarray,
    depth: int,
    luck: np.ndarray,
) -> None:
    rules, net, memory, at = records[0][0], records[1][0], records[2][0], position[0]
    for game in range(len(ranks)):
        begin_search(net, memory)
        luck[game, rules.size] = open_deal(rules, at, net, ranks[game])
        for move in range(actions.shape[1] + 1):
            while waiting(rules, at) >= 0:
                place = waiting(rules, at)
                card = place_in_deck(rules, at, place)
                luck[game, card] += luck_of_card(rules, at, net, memory, ranks[game, card], depth)
                show(rules, at, place, ranks[game, card])
            if move == actions.shape[1] or actions[game, move] < 0:
                break
            make_move(rules, at, actions[game, move])
