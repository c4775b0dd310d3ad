"""What an agent is."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from tripeaks_env.checks import InputError, warn
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.observations import Observations
from tripeaks_env.engine.settings import Settings


class Agent(ABC):
    """An agent, as `load` and `from_sb3` return it. An agent of your own needs only `act`.

    It reads the default observation, and `action_mask` and `unseen` from the info. So it never
    sees a hidden card, and it can take over a game at any move.

    Examples:
        >>> import gymnasium as gym
        >>> from tripeaks_agents import load
        >>> obs, info = gym.make("TriPeaks-v0").reset(options={"deal": 3})
        >>> load("greedy").act(obs, info)
        27
    """

    #: How many games `evaluate` gives it at a time.
    batch_size = 1_000
    #: What `preferences` gives for a move, in words for the widgets.
    preference = "the probability that the policy gives it, and not a chance of winning"

    def __init__(self, variant: Variant, trained: Settings | None = None) -> None:
        self.variant = variant
        #: The rules and the pools of deals that it learnt on, if they are known.
        self.trained = trained
        self.deal_pools: list[Any] = []
        #: Reasons to doubt its results, which go under the table.
        self.cautions: list[str] = []

    def playing(self, variant: Variant) -> "Agent":
        """This agent under other house rules; InputError if it cannot play by them."""
        if variant.layout != self.variant.layout:
            raise InputError(f"it plays {self.variant.layout.name}, not {variant.layout.name}")
        agent = copy.copy(self)
        agent.variant = variant
        return agent

    def act(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> Any:
        """Choose an action.

        Args:
            obs: The observation of one environment, or of a Gymnasium vector environment.
            info: The info that came with it.

        Returns:
            An action, or an array with one for each game. A finished game gets the draw.
        """
        agent, observed = self.read(obs, _checked(info))
        mask = observed.action_mask
        actions = np.where(mask.any(1), agent.choose(observed), mask.shape[1] - 1)
        return actions if np.ndim(info["action_mask"]) > 1 else int(actions[0])

    def preferences(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> np.ndarray:
        """Score every action: with Q-values for a search agent, and probabilities for a policy.

        Args:
            obs: As for `act`.
            info: As for `act`.

        Returns:
            A number from 0 to 1 for each action, and NaN for an illegal one.
        """
        agent, observed = self.read(obs, _checked(info))
        liking = np.where(observed.action_mask, agent.prefer(observed), np.nan)
        return liking if np.ndim(info["action_mask"]) > 1 else liking[0]

    def value(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> Any:
        """Estimate the state value: the probability of winning. Only a search agent can.

        Args:
            obs: As for `act`.
            info: As for `act`.

        Returns:
            A number, or an array with one for each game. A won game has 1, and a lost one 0.
        """
        raise InputError('only a search agent rates positions: use load("search").value')

    def read(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> tuple["Agent", Observations]:
        """The positions, and this agent under the rules that their masks show."""
        observed = Observations.of(obs, info, self.variant)
        if (blank := blank_rows(info)).any():
            warn(
                "a partial reset left some rows of the info blank, so the agent cannot count cards "
                "in them: keep those rows from the last step, or use the compiled gym.make_vec"
            )
            observed.unseen[blank] = observed.rows(blank).guessed_counts()
            observed.action_mask[blank] = observed.rows(blank).legal(self.variant)
        if (shown := observed.rules_shown(self.variant)) == self.variant:
            return self, observed
        warn(
            f"this agent was loaded for {self.variant}, but the masks are those of {shown}, so its "
            f"moves and ratings are off: load it with wrap={shown.wrap}, "
            f"play_on_king={shown.play_on_king}"
        )
        with suppress(InputError):
            return self.playing(shown), observed
        return self, observed

    @abstractmethod
    def prefer(self, observed: Observations) -> np.ndarray: ...

    def choose(self, observed: Observations) -> np.ndarray:
        return np.where(observed.action_mask, self.prefer(observed), -1).argmax(1)


def _checked(info: Any) -> Mapping[str, Any]:
    # A VecEnv's lists are not stacked here: `infos` has games that have ended, and `reset_infos`
    # games as they began, so either would give wrong moves.
    if not isinstance(info, Mapping):
        raise InputError(
            f"info must be a dictionary, not {type(info).__name__}. For an SB3 VecEnv, make it "
            'with observation="counts" and call act(obs, {"action_mask": vec_env.action_masks()})'
        )
    return info


def blank_rows(info: Mapping[str, Any]) -> np.ndarray:
    """Gymnasium's own vector environments give zeros for the rows that a reset left alone."""
    if "_action_mask" not in info:
        return np.zeros(1, np.bool_)
    return ~(info["_action_mask"] | info["action_mask"].any(1))
