"""An agent's win rate in a small game, with no sampling."""

from typing import Any

import numpy as np

from tripeaks_agents.evaluation.games import INFO_FOR_AGENTS, is_legal
from tripeaks_agents.evaluation.lineup import line_up
from tripeaks_agents.players.baselines import RandomAgent
from tripeaks_agents.support.names import naming_the_agent
from tripeaks_env.agent import Agent, OwnAgent
from tripeaks_env.checks import InputError
from tripeaks_env.core.variants import GameLike
from tripeaks_env.engine.observations import Observations
from tripeaks_env.engine.states import MAX_STATES, States, states_of
from tripeaks_env.progress import progress_bar

_STATES_A_CALL = 2_000


def exact_win_rate(
    agent: Any,
    game: GameLike | None = None,
    *,
    max_states: int = MAX_STATES,
    progress: bool | None = None,
    **keywords: Any,
) -> float:
    """Compute an agent's probability of winning a small game, over all deals at once.

    The agent is asked once for its move in each state that it can reach. So it must have no memory,
    and, except for `"random"`, must always make the same move in the same state.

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
    variant, methods = line_up(agent, game=game, **keywords)
    (name, (player, *other_runs)), *others = methods.items()
    if others or other_runs:
        raise InputError("exact_win_rate takes one agent")
    _check_that_states_decide(name, player)
    states = states_of(variant, max_states)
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


def _check_that_states_decide(name: str, agent: Agent) -> None:
    if agent.sees_hidden_cards:
        cause = "sees hidden cards"
    elif agent.remembers:
        cause = "has a memory, or wrappers that may have one"
    elif agent.is_random and not isinstance(agent, RandomAgent):
        cause = "chooses at random; give its probabilities to Table.evaluate"
    else:
        return
    raise InputError(f"a state does not decide the move of agent {name}, which {cause}")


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
    actions = _actions_at(name, agent, positions)
    if isinstance(agent, OwnAgent) and (_actions_at(name, agent, positions) != actions).any():
        raise InputError(f"agent {name} made different moves in the same state")
    if form.choices:
        actions = positions.moves_of_choices(agent.variant)[np.arange(len(actions)), actions]
    shares[asked] = actions[:, None] == np.arange(masks.shape[1])
    return shares


def _actions_at(name: str, agent: Agent, positions: Observations) -> np.ndarray:
    obs, info = agent.shown(positions)
    masks = info["action_mask"].copy()
    with naming_the_agent(name):
        actions = np.asarray(agent.act(obs, {key: info[key] for key in INFO_FOR_AGENTS}))
    is_whole = actions.shape == (len(masks),) and actions.dtype.kind in "iu"
    if not is_whole or not is_legal(actions, masks).all():
        raise InputError(f"agent {name} must return a legal action for each game in a batch")
    return actions
