"""An agent's win rate in a small game, with no sampling."""

from collections import Counter
from typing import Any

import numpy as np

from tripeaks_agents.evaluation.choosing import different_games
from tripeaks_agents.evaluation.games import Deals, info_for_agents, is_legal, play
from tripeaks_agents.evaluation.lineup import only_agent
from tripeaks_agents.players.baselines import RandomAgent
from tripeaks_agents.support.names import naming_the_agent
from tripeaks_env.agent import Agent, OwnAgent
from tripeaks_env.checks import InputError, illegal_move
from tripeaks_env.core.cards import make_card
from tripeaks_env.core.variants import GameLike, Variant
from tripeaks_env.engine.observations import Observations
from tripeaks_env.engine.states import States, states_of
from tripeaks_env.progress import progress_bar

_STATES_A_CALL = 2_000
MOST_GAMES = 1_000_000


class NotExactError(InputError):
    """This agent's win rate can only be sampled."""


def exact_win_rate(
    agent: Any,
    game: GameLike | None = None,
    *,
    max_states: int | None = None,
    progress: bool | None = None,
    **keywords: Any,
) -> float:
    """Compute an agent's probability of winning a small game, over all deals at once.

    An agent with no memory is asked once for its move in each state that it can reach. One with a
    memory or with wrappers plays every different game, of which there may be a million at most:
    tiny has 2,520, and small 113,400. Except for `"random"`, an agent must not choose at random.

    Args:
        agent: One of anything that `evaluate` takes as an agent.
        game: A game that `tabulate` takes; by default the one that the agent was trained for.
        max_states: As for `tabulate`.
        progress: Whether to show a progress bar. By default there is one only in a notebook.
        **keywords: As for `evaluate`: `wrap`, `play_on_king`, `observation`, `flatten`, `choices`
            and `trust_pickle`.

    Returns:
        The win rate.

    Examples:
        >>> from tripeaks_agents import exact_win_rate
        >>> round(exact_win_rate("greedy", game="tiny"), 6)
        0.507937
    """
    name, player = only_agent(
        agent, "exact_win_rate takes one agent", game=game, max_states=max_states, **keywords
    )
    if player.sees_hidden_cards:
        raise InputError(f"agent {name} sees hidden cards, which only evaluate's results can show")
    if player.is_random and not isinstance(player, RandomAgent):
        raise NotExactError(
            f"agent {name} chooses at random: give its probabilities to Table.evaluate"
        )
    if player.remembers:
        return _over_every_game(name, player, progress)
    return _over_every_state(name, player, states_of(player.variant), progress)


def _over_every_game(name: str, agent: Agent, progress: bool | None) -> float:
    if (games := different_games(agent.variant)) > MOST_GAMES:
        raise NotExactError(
            f"agent {name} has a memory, or wrappers that may have one, so it must play every "
            f"game. {agent.variant} has {games:,}, and the limit is {MOST_GAMES:,}: use evaluate"
        )
    deals = Deals(range(1, games + 1), _every_deck(agent.variant))
    wins = 0
    with progress_bar("playing every game", games, progress) as show:
        for rows in deals.slices(agent.batch_size):
            outcomes = play(name, agent, deals.part(rows), seed=0)[0]
            if (
                not rows.start
                and (play(name, agent, deals.part(rows), seed=1)[0] != outcomes).any()
            ):
                raise NotExactError(f"agent {name} made different moves in the same game")
            wins += int(outcomes["won"].sum())
            show(min(rows.stop, games), name)
    return wins / games


def _every_deck(variant: Variant) -> np.ndarray:
    """Each order of the ranks. They are shuffled, so that a row's number tells nothing."""
    cards = Counter(map(make_card, variant.rules.unshuffled))
    decks = np.empty((1, 0), np.int8)
    for _ in range(variant.cards):
        with_one_left = {card: decks[(decks == card).sum(1) < cards[card]] for card in cards}
        decks = np.vstack([np.insert(d, 0, card, axis=1) for card, d in with_one_left.items()])
    return np.random.default_rng(0).permutation(decks)


def _over_every_state(name: str, player: Agent, states: States, progress: bool | None) -> float:
    won = 0.0
    odds = states.start[states.layers[0]]  # of reaching each state of a layer
    with progress_bar("playing every state", len(states.steps), progress) as show:
        for moves, (layer, step) in enumerate(zip(states.layers, states.steps, strict=False)):
            won += odds[states.cards_left[layer] == 0].sum()
            shares = np.zeros(states.masks[layer].shape)
            reached = np.flatnonzero((odds > 0) & states.masks[layer].any(1))
            for first in range(0, len(reached), _STATES_A_CALL):
                rows = reached[first : first + _STATES_A_CALL]
                shares[rows] = _policy_at(name, player, states, layer.start + rows)
            odds = (odds[:, None] * shares).ravel() @ step
            show(moves + 1, name)
    return float(won)


def _policy_at(name: str, agent: Agent, states: States, indices: np.ndarray) -> np.ndarray:
    """The probability of each action in each of these states."""
    form = agent.form
    masks = states.masks[indices]
    asked = masks.sum(1) > form.skip_forced
    shares = masks.astype(float)
    if not asked.any():
        return shares
    positions = states.positions(indices[asked])
    if agent.is_random:
        return np.nan_to_num(agent.preferences(*agent.shown(positions)))
    actions = _actions_at(name, agent, positions, indices[asked])
    again = (
        _actions_at(name, agent, positions, indices[asked])
        if isinstance(agent, OwnAgent)
        else actions
    )
    if (again != actions).any():
        raise NotExactError(f"agent {name} made different moves in the same state")
    if form.choices:
        actions = positions.moves_of_choices(agent.variant)[np.arange(len(actions)), actions]
    shares[asked] = actions[:, None] == np.arange(masks.shape[1])
    return shares


def _actions_at(
    name: str, agent: Agent, positions: Observations, indices: np.ndarray
) -> np.ndarray:
    obs, info = agent.shown(positions)
    masks = info["action_mask"].copy()
    with naming_the_agent(name):
        actions = np.asarray(agent.act(obs, info_for_agents(info)))
    if actions.shape != indices.shape or actions.dtype.kind not in "iu":
        raise InputError(f"agent {name} must return a whole number for each game in a batch")
    if not (legal := is_legal(actions, masks)).all():
        row = legal.argmin()
        raise illegal_move(f"agent {name}", f"state {indices[row]}", actions[row], masks[row])
    return actions
