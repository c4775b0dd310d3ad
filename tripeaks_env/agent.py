"""What an agent is, and how a user's object becomes one. The agents are in `tripeaks_agents`."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from tripeaks_env.checks import InputError, illegal_move
from tripeaks_env.core.game import Game
from tripeaks_env.core.variants import GameLike, Variant
from tripeaks_env.engine.fields import variant_shown
from tripeaks_env.engine.observations import Observations
from tripeaks_env.engine.settings import INTERFACE, Info, Observation, Settings
from tripeaks_env.envs.observer import observe

__all__ = ["Agent", "Overrule", "OwnAgent", "PositionAgent", "as_agent", "variant_for"]

#: From the legal moves to one that is made in place of the agent's own, or None.
Overrule = Callable[[list[int]], int | None]
#: For an agent that follows: itself at the game that it was last shown, which may hold solves for
#: later moves. This is not an attribute, since a copy with other settings must not inherit it.
_followed: "WeakKeyDictionary[Agent, Agent]" = WeakKeyDictionary()


class Agent(ABC):
    """An agent, as `load` and `from_sb3` return it. An agent of your own needs only `act`.

    It reads the default observation, and `action_mask`, `unseen` and `variant` from the info. So it
    can take over a game at any move. There are two exceptions, both from `from_sb3`. A model that
    was trained on `observation="full"` sees the hidden cards, and is marked so in every result. A
    model behind wrappers plays only whole games, for `evaluate`, `diagnose` and the widgets.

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
    #: The keywords of the environment that it plays.
    env_kwargs: Mapping[str, Any] = {}
    #: Whether it has `play` in place of `act`.
    has_wrappers = False
    #: Whether its move may depend on the earlier positions of a game; or on a seed.
    remembers = is_random = False
    #: Whether it needs the counts of the unseen cards.
    counts = True
    #: Whether it reads our features or the choices; None if that cannot be told.
    uses_features: bool | None = False
    #: The steps that a user's model or folder says that it was trained for.
    steps_trained = 0

    def __init__(self, variant: Variant, trained: Variant | None = None) -> None:
        self.variant = variant
        #: The rules and the pools of deals that it learnt on, if they are known.
        self.trained = trained
        self.deal_pools: list[Any] = []

    @property
    def sees_hidden_cards(self) -> bool:
        return self.env_kwargs.get("observation") == "full"

    @property
    def form(self) -> Settings:
        return Settings(self.variant, **self.env_kwargs)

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

    def play(self, games: list[Game], overrule: Overrule | None = None) -> list[tuple[int, ...]]:
        """The moves of whole games, for an agent that `has_wrappers`."""
        raise NotImplementedError

    def shown(self, positions: Observations) -> tuple[Observation, Info]:
        """What its environment would give it at these positions."""
        return self.form.with_info(positions)

    def check_that_it_rates(self) -> None:
        """InputError if it cannot give `ratings`, whatever the position."""
        if self.sees_hidden_cards:
            raise InputError('this agent needs observation="full", and so it can only be evaluated')

    def ratings(self, game: Game) -> dict[int, float]:
        """Its preference for each legal move at the position that this game has reached."""
        self.check_that_it_rates()
        return self._ratings(game) if game.legal_actions else {}

    def _ratings(self, game: Game) -> dict[int, float]:
        form = self.form
        legal = game.legal_actions
        if form.skip_forced and len(legal) == 1:
            return {legal[0]: 1.0}
        if self.remembers:
            self.begin(1)
            for earlier in list(game.history())[:-1]:
                if len(earlier.legal_actions) > form.skip_forced:
                    self.act(*map(_as_a_batch, observe(earlier, form)))
        liking = self.preferences(*observe(game, form))
        return {move: float(liking[form.action_for(move, legal)]) for move in legal}


class PositionAgent(Agent):
    """An agent of ours. Its `prefer` gets checked positions of its own game."""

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
            if self not in _followed or _followed[self].variant != shown or self.is_random:
                _followed[self] = self.playing(shown)
            return _followed[self]
        raise InputError(
            f"this agent is for {self.variant}, and this position is from {shown}. To play that "
            "with the same weights, name its rules where you load the agent"
        )

    def game_of(self, info: Mapping[str, Any]) -> Variant:
        return variant_shown(info, self.variant)


class OwnAgent(Agent):
    """A user's object with an `act` method. `usual` stands in for `env_kwargs` if it has none."""

    preference = "the agent's preference"

    def __init__(self, own: Any, usual: Mapping[str, Any]) -> None:
        variant = getattr(own, "variant", None)
        self.follows = not isinstance(variant, Variant)
        trained = None if self.follows else variant
        super().__init__(trained or Variant.of(), trained)
        self._own = own
        stated = getattr(own, "env_kwargs", None)
        self.env_kwargs = usual if stated is None else stated
        if not isinstance(self.env_kwargs, Mapping) or self.env_kwargs.keys() - INTERFACE:
            raise InputError(
                f"env_kwargs is a dictionary that may have {', '.join(INTERFACE)}, "
                f"not {self.env_kwargs!r:.80}"
            )
        Settings.of(**self.env_kwargs)  # checks the values
        self.env_kwargs = {key: each for key, each in self.env_kwargs.items() if each is not None}
        self.has_the_usual_interface = stated is None
        self.uses_features = self.env_kwargs.get("choices") or None
        self.remembers = callable(getattr(own, "begin", None))
        self.is_random = callable(getattr(own, "reseed", None))
        self.can_judge = callable(getattr(own, "preferences", None))

    def begin(self, games: int) -> None:
        if self.remembers:
            self._own.begin(games)

    def reseed(self, seed: int) -> None:
        if self.is_random:
            self._own.reseed(seed)

    def act(self, obs: Observation, info: Mapping[str, Any]) -> Any:
        return self._own.act(obs, info)

    def preferences(self, obs: Observation, info: Mapping[str, Any]) -> np.ndarray:
        """The user's methods always get a batch. If it has only `act`, this is for one game."""
        mask = info["action_mask"]
        if self.can_judge and np.ndim(mask) > 1:
            return self._own.preferences(obs, info)
        if self.can_judge:
            liking = np.asarray(self._own.preferences(_as_a_batch(obs), _as_a_batch(info)))
            if liking.shape != (1, len(mask)):
                raise InputError(
                    "preferences must give a row for each game of the batch: "
                    f"shape {(1, len(mask))}, not {liking.shape}"
                )
            return liking[0]
        action = self.act(_as_a_batch(obs), _as_a_batch(info))[0]
        if action not in np.flatnonzero(mask):
            raise illegal_move("the agent", "this position", action, mask)
        if self.form.choices and not obs[action]:  # a choice that is not in use means the first
            action = 0
        return np.eye(len(mask))[action]


def as_agent(source: Any, usual: Mapping[str, Any] | None = None, judging: bool = False) -> Agent:
    if isinstance(source, Agent):
        return source
    if isinstance(source, type):
        raise InputError("it is a class; give an instance of it")
    if not (hasattr(source, "act") or (judging and hasattr(source, "preferences"))):
        raise InputError(
            f"an agent needs an act method, as what tripeaks_agents.load and from_sb3 return has; "
            f"{type(source).__name__} has none"
        )
    return OwnAgent(source, {} if usual is None else usual)


def variant_for(
    agents: Iterable[Agent], game: GameLike | None, wrap: bool | None, play_on_king: bool | None
) -> Variant:
    """The game that these agents are to play. What the keywords leave open, the agents decide."""
    game = None if game is None else Settings.given(game).variant
    own = (agent.variant for agent in agents if not agent.follows)
    wanted = dict.fromkeys(Variant.of(game, wrap, play_on_king, default=each) for each in own)
    if len(wanted) > 1:
        raise InputError(
            f"these agents are for different games, {' and '.join(map(str, wanted))}: "
            "name the one to play, with game, wrap and play_on_king"
        )
    return next(iter(wanted), Variant.of(game, wrap, play_on_king))


def _as_a_batch(part: Any) -> Any:
    if isinstance(part, Mapping):
        return {key: _as_a_batch(value) for key, value in part.items()}
    return np.asarray(part)[None]
