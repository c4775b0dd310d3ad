"""The luck of the cards: each one's worth when it is shown, less the average over the unseen.

Its mean is 0 for any value network and any player who does not peek, so wins less luck estimate
the same win rate, with far less noise. This is how backgammon programs measure play, and the idea
behind AIVAT (Burch, Schmid, Moravčík and Bowling, 2016).
"""

from collections.abc import Callable

import numpy as np

from tripeaks_agents.players.search.expectimax import Workspace, begin_search, value
from tripeaks_agents.players.search.network import estimate
from tripeaks_agents.players.search.player import SearchAgent
from tripeaks_env.compiled import Struct, count, helper, highest, kernel
from tripeaks_env.core.cards import RANKS, make_card
from tripeaks_env.core.information import (
    hide,
    make_move,
    place_in_deck,
    show,
    take_back,
    undeal,
    waiting,
)
from tripeaks_env.core.rules import face_up, legal_actions
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.batch import Batch
from tripeaks_env.engine.chance import successors
from tripeaks_env.engine.observations import INFO_STATE, Observations
from tripeaks_env.engine.settings import Settings

#: In place of a depth: rate a card by what greedy would do with it, and not by the best play.
#: Any rating is unbiased; one that foresees the player's moves is steadier.
AS_GREEDY = -1
_GAMES_A_CALL = 50  # compiled code cannot be interrupted


def luck_by_values(
    values_of: Callable[[Observations], np.ndarray],
    variant: Variant,
    ranks: np.ndarray,
    actions: np.ndarray,
) -> np.ndarray:
    """For each game, the luck of each place in its deck, and at the waste's the opening's value.

    It asks for the value of every position that a move could have led to.
    """
    games = np.arange(len(ranks))
    draw = variant.layout.size
    batch = Batch(len(ranks), Settings(variant))
    batch.deal(openings=[tuple(map(make_card, deck)) for deck in ranks.tolist()])
    luck = np.zeros(ranks.shape)
    luck[:, draw] = values_of(batch.observations())
    for played in actions.T[(actions >= 0).any(0)]:
        possible = successors(batch.observations(), played[:, None] == range(draw + 1), variant)
        game = possible.move // (draw + 1)
        values = values_of(possible.positions)
        weights = possible.probability
        batch.step(np.where(played < 0, draw, played))
        real = batch.observations()
        differs = _face_up(possible.positions) != _face_up(real)[game]
        # The cards are shown one by one, and each rules out the outcomes in which it is another.
        before = _means(game, values, weights, len(games))
        for place in np.flatnonzero(differs.any(0))[::-1]:
            weights = weights * ~differs[:, place]
            after = _means(game, values, weights, len(games))
            in_the_deck = variant.cards - 1 - real.stock_count if place == draw else place
            luck[games, in_the_deck] += after - before
            before = after
    return luck


def _face_up(positions: Observations) -> np.ndarray:
    return np.column_stack([positions.ranks, positions.waste_top])


def _means(game: np.ndarray, values: np.ndarray, weights: np.ndarray, games: int) -> np.ndarray:
    totals = np.bincount(game, weights, games)
    sums = np.bincount(game, weights * values, games)
    return np.divide(sums, totals, out=np.zeros(games), where=totals > 0)


def luck_by_search(
    agent: SearchAgent, ranks: np.ndarray, actions: np.ndarray, depth: int
) -> np.ndarray:
    """As `luck_by_values`, but much quicker: the network rates a position before a card turns."""
    luck = np.zeros(ranks.shape)
    workspace = agent.workspace()
    layout = agent.variant.layout
    for first in range(0, len(ranks), _GAMES_A_CALL):
        part = slice(first, first + _GAMES_A_CALL)
        _measure(workspace, np.zeros(1, INFO_STATE), ranks[part], actions[part], depth, luck[part])
    opening = [card for card, on_it in enumerate(layout.covered_by) if not (layout.hides and on_it)]
    luck[:, layout.size] += luck[:, opening].sum(1)
    luck[:, opening] = 0
    return luck


@helper
def open_deal(rules: Struct, state: Struct, net: Struct, ranks: np.ndarray) -> float:
    """Show all of a deal's face-up cards but one, which is what the network is trained to rate."""
    undeal(rules, state)
    for _ in range(count(face_up(rules, state))):
        show(rules, state, waiting(rules, state), ranks[waiting(rules, state)])
    return estimate(rules, state, net)


@helper
def _worth(rules: Struct, state: Struct, net: Struct, memory: Struct, depth: int) -> float:
    before = state.board, state.exposed, state.top, state.stock
    while depth == AS_GREEDY and waiting(rules, state) < 0 and legal_actions(rules, state):
        plays = legal_actions(rules, state) & ~(1 << rules.size)
        make_move(rules, state, highest(plays) if plays else rules.size)
    worth = value(rules, state, net, memory, max(depth, 0))
    take_back(state, before)
    return worth


@helper
def luck_of_card(
    rules: Struct, state: Struct, net: Struct, memory: Struct, shown: int, depth: int
) -> float:
    """If the card that is waiting turns out to have this rank."""
    place = waiting(rules, state)
    luck = 0.0
    for rank in range(1, RANKS + 1):
        if state.unseen[rank]:
            surprise = (rank == shown) - state.unseen[rank] / state.unseen_total
            show(rules, state, place, rank)
            luck += surprise * _worth(rules, state, net, memory, depth)
            hide(rules, state, place, rank)
    return luck


@kernel
def _measure(
    workspace: Workspace,
    position: np.ndarray,
    ranks: np.ndarray,
    actions: np.ndarray,
    depth: int,
    out: np.ndarray,
) -> None:
    rules = workspace[0][0]
    net = workspace[1][0]
    memory = workspace[2][0]
    state = position[0]
    for game in range(len(ranks)):
        begin_search(net, memory)
        deck = ranks[game]
        luck = out[game]
        luck[rules.size] = open_deal(rules, state, net, deck)
        for move in range(actions.shape[1] + 1):
            while waiting(rules, state) >= 0:
                place = waiting(rules, state)
                card = place_in_deck(rules, state, place)
                luck[card] += luck_of_card(rules, state, net, memory, deck[card], depth)
                show(rules, state, place, deck[card])
            if move == actions.shape[1] or actions[game, move] < 0:
                break
            make_move(rules, state, actions[game, move])
