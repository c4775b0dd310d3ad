"""What an agent is, and how a user's object becomes one. The agents are in `tripeaks_agents`."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tripeaks_env.checks import InputError
from tripeaks_env.core.game import Game
from tripeaks_env.core.variants import GameLike, Variant
from tripeaks_env.engine.fields import variant_shown
from tripeaks_env.engine.observations import Observations
from tripeaks_env.engine.settings import Settings
from tripeaks_env.envs.observer import observe

__all__ = ["Agent", "OwnAgent", "PositionAgent", "as_agent", "variant_for"]


class Agent(ABC):
    """An agent, as `load` and `from_sb3` return it. An agent of your own needs only `act`.

    It reads the default observation, and `action_mask`, `unseen` and `variant` from the info. So it
    never sees a hidden card, and it can take over a game at any move.

    Attributes:
        variant (Variant): The game that it plays. One that `follows` plays this unless it is
            shown another.
        follows (bool): Whether it plays whichever game it is shown, as a bundled agent does that
            was loaded by its name alone.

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
    follows = False
    #: Whether its preferences may be chances of winning, so that it can be a judge.
    can_judge = False
    #: Whether it reads `observation="full"`. It then needs the ranks of the deck, as `obs["deck"]`.
    sees_hidden_cards = False
    #: Whether its move may depend on the earlier positions of a game; or on a seed.
    remembers = is_random = False

    def __init__(self, variant: Variant, trained: Variant | None = None) -> None:
        self.variant = variant
        #: The rules and the pools of deals that it learnt on, if they are known.
        self.trained = trained
        self.deal_pools: list[Any] = []

    def playing(self, variant: Variant) -> "Agent":
        """This agent under rules that its user has named; InputError if it cannot play by them."""
        if not (self.follows or variant.has_the_cards_of(self.variant)):
            raise InputError(f"it plays {self.variant}, not {variant}")
        agent = copy.copy(self)
        agent.variant = variant
        return agent

    def begin(self, games: int) -> None:  # noqa: B027
        """A batch of so many new games starts."""

    def reseed(self, seed: int) -> None:  # noqa: B027
        """Make the random choices that follow depend on this seed alone."""

    @abstractmethod
    def act(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> Any:
        """Choose an action.

        Args:
            obs: The observation of one environment, or of a Gymnasium vector environment.
            info: The info that came with it.

        Returns:
            An action, or an array with one for each game. A finished game gets the draw.
        """

    @abstractmethod
    def preferences(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> np.ndarray:
        """Score every action: with Q-values for `search` and `optimal`, or with probabilities.

        Args:
            obs: As for `act`.
            info: As for `act`.

        Returns:
            A number from 0 to 1 for each action, and NaN for an illegal one.
        """

    def value(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> Any:
        """Estimate the state value: the probability of winning. `search` and `optimal` can.

        Args:
            obs: As for `act`.
            info: As for `act`.

        Returns:
            A number, or an array with one for each game. A won game has 1, and a lost one 0.
        """
        if not self.can_judge:
            raise InputError('only a search agent rates positions: use load("search").value')
        best = np.nan_to_num(self.preferences(obs, info)).max(-1)
        won = ~np.any(np.add(obs["ranks"], obs["face_down"]), -1)
        return np.maximum(best, won) if best.ndim else float(max(best, won))

    def ratings(self, game: Game) -> dict[int, float]:
        """Its preference for each legal move at the position that this game has reached."""
        if self.sees_hidden_cards:
            raise InputError('this agent needs observation="full", and so it can only be evaluated')
        if not game.legal_actions:
            return {}
        if self.remembers:
            self.begin(1)
            for earlier in list(game.history())[:-1]:
                self.act(*map(_as_a_batch, observe(earlier)))
        liking = self.preferences(*observe(game))
        return {action: float(liking[action]) for action in game.legal_actions}


class PositionAgent(Agent):
    """An agent of ours. Its `prefer` gets checked positions of its own game."""

    #: Whether it needs the counts of the unseen cards.
    counts = True

    def act(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> Any:
        agent = self._for(info)
        observed = agent.read(obs, info)
        masks = observed.action_mask
        draw = masks.shape[1] - 1
        actions = np.where(masks.any(1), agent.choose(observed), draw)
        return actions if np.ndim(info["action_mask"]) > 1 else int(actions[0])

    def preferences(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> np.ndarray:
        agent = self._for(info)
        observed = agent.read(obs, info)
        liking = np.where(observed.action_mask, agent.prefer(observed), np.nan)
        return liking if np.ndim(info["action_mask"]) > 1 else liking[0]

    def read(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> Observations:
        return Observations.of(obs, info, self.variant, self.counts)

    @abstractmethod
    def prefer(self, observed: Observations) -> np.ndarray: ...

    def choose(self, observed: Observations) -> np.ndarray:
        return np.where(observed.action_mask, self.prefer(observed), -1).argmax(1)

    def _for(self, info: Any) -> Any:
        """The agent that plays the game which this info is from."""
        # A VecEnv's lists are not stacked here: `infos` has games that have ended, and
        # `reset_infos` games as they began, so either would give wrong moves.
        if not isinstance(info, Mapping) or "action_mask" not in info:
            raise InputError(
                "info must be a dictionary with the action_mask. For an SB3 VecEnv, make it with "
                'observation="counts" and call act(obs, {"action_mask": vec_env.action_masks(), '
                '"variant": vec_env.variant.code})'
            )
        shown = self.game_of(info)
        if shown == self.variant:
            return self
        if self.follows:
            return self.playing(shown)
        raise InputError(
            f"this agent is for {self.variant}, and this position is from {shown}. To play that "
            "with the same weights, name its rules where you load the agent"
        )

    def game_of(self, info: Mapping[str, Any]) -> Variant:
        return variant_shown(info, self.variant)


class OwnAgent(Agent):
    """A user's object with an `act` method. `form` has the observation that it is to get."""

    preference = "the agent's preference"

    def __init__(self, own: Any, form: Settings) -> None:
        variant = getattr(own, "variant", None)
        self.follows = not isinstance(variant, Variant)
        trained = None if self.follows else variant
        super().__init__(trained or Variant.of(), trained)
        self._own = own
        self._form = form
        self.sees_hidden_cards = form.observation == "full"
        self.remembers = callable(getattr(own, "begin", None))
        self.is_random = callable(getattr(own, "reseed", None))
        self.can_judge = callable(getattr(own, "preferences", None))

    def playing(self, variant: Variant) -> Agent:
        agent: Any = super().playing(variant)
        agent._form = replace(self._form, variant=variant)
        return agent

    def begin(self, games: int) -> None:
        if self.remembers:
            self._own.begin(games)

    def reseed(self, seed: int) -> None:
        if self.is_random:
            self._own.reseed(seed)

    def act(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> Any:
        """For a batch. Rows keep their places, and a finished game's shows a live one."""
        live = info["action_mask"].any(1)
        rows = np.where(live, np.arange(len(live)), live.argmax())
        obs = {key: values[rows] for key, values in obs.items()}
        info = {key: values[rows] for key, values in info.items()}
        if self._form.choices:
            return self._act_by_choices(Observations.of(obs, info, self.variant), info)
        deck = obs.pop("deck", None)  # given only to one that is marked as seeing hidden cards
        return self._own.act(self._form.in_form(obs, info["unseen"], deck), info)

    def _act_by_choices(self, observed: Observations, info: dict[str, Any]) -> Any:
        """The choices skip forced moves, so a row with one shows a game that has a choice."""
        masks = observed.action_mask
        choosing = masks.sum(1) > 1
        if not choosing.any():
            return masks.argmax(1)
        rows = np.where(choosing, np.arange(len(masks)), choosing.argmax())
        observed = observed.rows(rows)
        shown = {key: values[rows] for key, values in info.items()}
        shown["action_mask"] = np.ones((len(rows), self._form.actions), np.int8)
        choices = np.asarray(self._own.act(observed.in_form(self._form), shown))
        is_a_choice = choices.dtype.kind in "iu" and np.isin(choices, range(self._form.actions))
        if choices.shape != rows.shape or not np.all(is_a_choice):
            raise InputError(
                f"with choices=True, act must return a whole number from 0 to "
                f"{self._form.actions - 1} for each of the {len(rows)} games, not {choices!r:.60}"
            )
        moves = observed.moves_of_choices(self.variant)[np.arange(len(rows)), choices]
        return np.where(choosing, moves, masks.argmax(1))

    def preferences(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> np.ndarray:
        """If it has none of its own, for one game."""
        if self.can_judge:
            return self._own.preferences(obs, info)
        action = self.act(_as_a_batch(obs), _as_a_batch(info))[0]
        return np.eye(len(info["action_mask"]))[action]


def as_agent(source: Any, form: Settings | None = None, judging: bool = False) -> Agent:
    if isinstance(source, Agent):
        return source
    if isinstance(source, type):
        raise InputError("it is a class; give an instance of it")
    if not (hasattr(source, "act") or (judging and hasattr(source, "preferences"))):
        raise InputError(
            f"an agent needs an act method, as what tripeaks_agents.load and from_sb3 return has; "
            f"{type(source).__name__} has none"
        )
    return OwnAgent(source, form or Settings(Variant.of()))


def variant_for(
    agents: Iterable[Agent], game: GameLike | None, wrap: bool | None, play_on_king: bool | None
) -> Variant:
    """The game that these agents are to play. What the keywords leave open, the agents decide."""
    own = (agent.variant for agent in agents if not agent.follows)
    wanted = dict.fromkeys(Variant.of(game, wrap, play_on_king, default=each) for each in own)
    if len(wanted) > 1:
        raise InputError(
            f"these agents are for different games, {' and '.join(map(str, wanted))}: "
            "name the one to play, with game, wrap and play_on_king"
        )
    return next(iter(wanted), Variant.of(game, wrap, play_on_king))


def _as_a_batch(part: Mapping[str, Any]) -> dict[str, np.ndarray]:
    return {key: np.asarray(value)[None] for key, value in part.items()}
