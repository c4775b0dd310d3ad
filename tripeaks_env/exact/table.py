"""A small game, solved: every value comes from a backward pass over its layers of states."""

import copy
from collections.abc import Callable, Mapping
from functools import cached_property, reduce
from numbers import Real
from typing import Any

import numpy as np

from tripeaks_env.checks import InputError, check_choice, illegal_move
from tripeaks_env.core.rules import State
from tripeaks_env.core.scoring import REWARDS, reward_for
from tripeaks_env.core.variants import GameLike
from tripeaks_env.engine.fields import Info, Observation, rows_of, variant_of_position
from tripeaks_env.engine.observations import Observations
from tripeaks_env.engine.settings import Settings
from tripeaks_env.engine.states import States, states_of


class Table:
    """A game as a Markov decision process of S states and A actions, with its solution.

    A state is all that the player knows: the observation, and the counts of the unseen cards. A
    finished game is a state with no legal action, and its value is 0. `len(table)` is S.

    Args:
        states: The states. `tabulate` makes a table from a game.
        reward: `"win"` or `"progress"`.
        gamma: The discount factor.

    Attributes:
        variant (Variant): The game.
        start (ndarray): For each state, the probability that a game starts there.
        masks (ndarray): S × A: whether each action is legal.
        values (ndarray): V*: for each state, the expected return of optimal play.
        optimum (float): The expected return of optimal play in a new game. That player knows the
            counts of the unseen cards; one with no memory may have to settle for less.

    Examples:
        >>> from tripeaks_env.exact import tabulate
        >>> table = tabulate("tiny")
        >>> first_legal_action = table.masks.argmax(1)
        >>> bool(table.start @ table.evaluate(first_legal_action) < table.optimum)
        True
    """

    def __init__(self, states: States, reward: str, gamma: float) -> None:
        self.states = states
        self.variant = states.variant
        self.reward = reward
        self.gamma = gamma
        self.start = states.start
        self.masks = states.masks
        self.values = self._backwards(lambda layer, q_values: _by_state(np.maximum, q_values))
        self.optimum = float(self.start @ self.values)

    def __len__(self) -> int:
        return len(self.states)

    def __repr__(self) -> str:
        optimum = f"optimum {self.optimum:.6f} with the counts of unseen cards"
        return f"<Table of {self.variant}: {len(self):,} states, {optimum}>"

    @cached_property
    def rewards(self) -> np.ndarray:
        """S × A: the reward for each action, and 0 for an illegal one."""
        return np.concatenate([self._rewards_in(layer) for layer in self._layers])

    @cached_property
    def transitions(self) -> Any:
        """A SciPy sparse matrix of (S × A) × S. Row s × A + a says where that action leads."""
        from scipy import sparse  # it is slow to import

        rows = []
        for layer, step in zip(self._layers, self.states.steps, strict=True):
            entries = step.data, step.indices + np.int32(layer.stop), step.indptr
            rows.append(sparse.csr_array(entries, shape=(step.shape[0], len(self))))
        return sparse.vstack(rows, "csr")

    @cached_property
    def q_values(self) -> np.ndarray:
        """Q*: S × A, with NaN for an illegal action."""
        q_values = np.full(self.masks.shape, np.nan)
        for number, layer in enumerate(self._layers):
            np.copyto(q_values[layer], self._q_in(number, self.values), where=self.masks[layer])
        return q_values

    def index(self, obs: Observation, info: Mapping[str, Any]) -> Any:
        """Find the state of a position.

        Args:
            obs: The dictionary observation, of one game or of a batch.
            info: The info that came with it.

        Returns:
            The state's number, or an array of them.
        """
        variant_of_position(info, game=self.variant)
        positions = Observations.of(obs, info, self.variant)
        indices = self.states.indices(positions)
        return indices if np.ndim(obs["ranks"]) > 1 else int(indices[0])

    def observe(
        self,
        states: Any,
        observation: str | None = None,
        flatten: bool = False,
        choices: bool = False,
    ) -> tuple[Observation, Info]:
        """Show states as the environment would, for an agent or for `features`.

        Args:
            states: A state's number, or a list or an array of them.
            observation: `"visible"` by default, `"counts"` or `"index"`.
            flatten: As in `gym.make`.
            choices: As in `gym.make`.

        Returns:
            The observation, and an info with `action_mask`, `unseen`, `cards_left`, `is_success`
                and `variant`.
        """
        indices = np.asarray(states)
        in_range = indices.dtype.kind in "iu" and ((indices >= 0) & (indices < len(self))).all()
        if indices.ndim > 1 or not in_range:
            raise InputError(f"a state is a whole number from 0 to {len(self) - 1:,}")
        if observation == "full":
            raise InputError(
                'a state does not hold the hidden cards, which observation="full" shows'
            )
        form = Settings.of(self.variant, observation=observation, flatten=flatten, choices=choices)
        obs, info = form.with_info(self.states.positions(indices.ravel()))
        return (obs, info) if indices.ndim else (rows_of(obs, 0), rows_of(info, 0))

    def evaluate(self, policy: Any) -> np.ndarray:
        """Compute a policy's exact expected return from each state.

        Args:
            policy: An action for each state, as an array or a dictionary; or S × A probabilities.
                Illegal actions are refused, and what it says for a finished game is ignored.

        Returns:
            S values. `table.start @ values` is the expected return of a new game.
        """
        policy = self._listed(policy) if isinstance(policy, Mapping) else np.asarray(policy)
        shares = self._shares_of(policy)
        return self._backwards(lambda layer, q_values: _by_state(np.add, shares[layer] * q_values))

    @property
    def _layers(self) -> list[slice]:
        return self.states.layers[:-1]

    def _backwards(self, combine: Callable[[slice, np.ndarray], np.ndarray]) -> np.ndarray:
        """`combine` turns a layer's Q-values, which are 0 for illegal actions, into its values."""
        values = np.zeros(len(self))
        for number, layer in reversed(list(enumerate(self._layers))):
            values[layer] = combine(layer, self._q_in(number, values))
        return values

    def _q_in(self, number: int, values: np.ndarray) -> np.ndarray:
        layer, following = self.states.layers[number : number + 2]
        expected = self.states.steps[number] @ (self.gamma * values[following])
        return expected.reshape(self.masks[layer].shape) + self._rewards_in(layer)

    def _rewards_in(self, layer: slice) -> np.ndarray:
        rules = self.variant.rules
        kind = REWARDS.index(self.reward)
        for_a_card = reward_for(rules, kind, 0, State(board=1))
        for_the_last = reward_for(rules, kind, 0, State(board=0))
        is_last = self.states.cards_left[layer, None] == 1
        rewards = self.masks[layer] * np.where(is_last, for_the_last, for_a_card)
        rewards[:, rules.size] = 0
        return rewards

    def _listed(self, policy: Mapping[int, Any]) -> np.ndarray:
        live = np.flatnonzero(self.masks.any(1)).tolist()
        own = copy.copy(policy)  # a defaultdict grows as it is read
        try:
            given = np.array([own[state] for state in live])
        except KeyError as error:
            raise InputError(f"the policy has no action for state {error}") from None
        listed = np.zeros((len(self), *given.shape[1:]), given.dtype)
        listed[live] = given
        return listed

    def _shares_of(self, policy: np.ndarray) -> np.ndarray:
        states, actions = self.masks.shape
        if policy.shape == (states,) and policy.dtype.kind in "iuf":
            chosen = policy[:, None] == np.arange(actions)
            if (illegal := self.masks.any(1) & ~(chosen & self.masks).any(1)).any():
                state = int(illegal.argmax())
                raise illegal_move("the policy", f"state {state}", policy[state], self.masks[state])
            policy = chosen
        if policy.shape != self.masks.shape:
            raise InputError(
                f"a policy is {states:,} actions, or {states:,} × {actions} probabilities, "
                f"and this has the shape {policy.shape}"
            )
        live = self.masks.any(1)
        shares = np.where(self.masks, policy, 0)
        is_sound = (shares >= 0).all(1) & np.isclose(shares.sum(1), 1, rtol=0, atol=1e-5)
        is_sound &= np.isclose(np.nansum(policy, 1), 1, rtol=0, atol=1e-5)
        if (live & ~is_sound).any():
            state = int((live & ~is_sound).argmax())
            raise InputError(
                f"in state {state}, the policy must share a probability of 1 among the legal "
                f"actions {np.flatnonzero(self.masks[state]).tolist()}: mask the others"
            )
        return shares


def _by_state(operation: np.ufunc, q_values: np.ndarray) -> np.ndarray:
    """Over each state's actions. NumPy's own reductions are slow along so short an axis."""
    return reduce(operation, q_values.T)


def tabulate(
    game: GameLike,
    reward: str | None = None,
    gamma: float = 1.0,
    *,
    max_states: int | None = None,
    **rules: Any,
) -> Table:
    """List every information state of a small game, and solve it exactly.

    Args:
        game: `"tiny"`, `"small"` or `"medium"`; a `Variant` with a small deck; or an environment or
            its id. A setting that the table cannot honour, such as `deal_pool`, is refused.
        reward: `"win"`, the default, or `"progress"`. For an environment, the default is its own.
        gamma: The discount factor, from 0 to 1.
        max_states: A game with more states than this is refused; by default 5 million. Each takes
            about 300 bytes. Once a game has been let in, no other function needs to be told.
        **rules: `wrap` and `play_on_king`.

    Returns:
        The table.

    Examples:
        >>> from tripeaks_env.exact import tabulate
        >>> round(tabulate("tiny").optimum, 6)
        0.690476
    """
    settings = Settings.given(game, **rules)
    reward = settings.reward if reward is None else reward
    check_choice("reward", reward, REWARDS)
    if reward not in ("win", "progress"):
        raise InputError(
            f'reward="{reward}" depends on the streak, which is not part of a state: '
            'choose "win" or "progress"'
        )
    if not isinstance(gamma, Real) or not 0 <= float(gamma) <= 1:
        raise InputError(f"gamma must be a number from 0 to 1, not {gamma!r}")
    if settings.skip_forced and gamma != 1:
        raise InputError(
            "a table discounts every move, and with skip_forced or choices one step makes several: "
            "leave that out, or use gamma=1"
        )
    states = states_of(settings.variant, settings.max_states if max_states is None else max_states)
    return Table(states, reward, float(gamma))
