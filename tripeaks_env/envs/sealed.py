"""The environment that a user's wrappers get while their agent is judged."""

from typing import Any

import gymnasium as gym

from tripeaks_env.checks import InputError
from tripeaks_env.core.bits import members
from tripeaks_env.core.game import Game
from tripeaks_env.core.snapshots import Snapshot
from tripeaks_env.engine.settings import Info, Observation, Settings
from tripeaks_env.envs.single import TriPeaksEnv

__all__ = ["SealedEnv"]

_MOST_RESETS = 100


class SealedEnv(TriPeaksEnv):
    """It plays one game, whatever a reset asks for, and shows no hidden card until that is over."""

    def __init__(self, settings: Settings, game: Game) -> None:
        keywords: Any = settings.keywords | {"illegal_action": "penalize", "deal_pool": None}
        super().__init__(**keywords)
        self.settings.supervisor = None  # its steps are not training
        self._game = game
        self._resets = 0
        #: Every action that has reached it.
        self.received: list[Any] = []
        #: The game's moves, once it is over. A `VecEnv` then starts it again, which does not count.
        self.result: tuple[int, ...] | None = None

    @property
    def moves(self) -> tuple[int, ...]:
        return tuple(self._episode.actions[: self._episode.moves])

    @property
    def legal_moves(self) -> list[int]:
        return members(self._episode.legal)

    @property
    def refused(self) -> bool:
        """Whether the last action was illegal."""
        return self._episode.refused

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Observation, Info]:
        if self.received and self.result is None:
            raise InputError(
                "a wrapper ended a game before it was over, as max_episode_steps does, or started "
                "it again. Only whole games have a win rate: leave that wrapper out"
            )
        self._resets += self.result is None
        if self._resets > _MOST_RESETS:
            raise InputError(
                "a wrapper resets again and again, as if to choose its deal. An evaluation chooses "
                "the deals itself: leave that wrapper out"
            )
        gym.Env.reset(self, seed=seed)
        return self._resume(Snapshot(self._game))

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        self.received.append(action)
        self._episode.illegal_actions = 0  # the agent tries its next best action, however often
        step = super().step(action)
        if self._episode.over and self.result is None:
            self.result = self.moves
        return step

    @property
    def deal(self) -> int | None:
        return self._game.deal if self._episode.over else self._refuse()

    @deal.setter
    def deal(self, _: int | None) -> None:
        """It is always that of the one game."""

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise InputError("a wrapper asked for the deck or its number, and agents do not peek")

    # `get_state` and `get_replay` read the deal. These would let a wrapper try a move unpunished.
    undo = set_state = __getstate__ = _refuse
