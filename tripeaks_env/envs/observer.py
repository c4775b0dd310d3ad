"""What the single environment returns. It takes a third of a step's time."""

from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np

from tripeaks_env.core.cards import DECK_SIZE
from tripeaks_env.core.episode import Episode
from tripeaks_env.core.game import Game
from tripeaks_env.core.rules import face_up
from tripeaks_env.core.snapshots import Snapshot
from tripeaks_env.engine.fields import Info, Observation
from tripeaks_env.engine.settings import Settings

__all__ = ["observe"]

_INT64 = tuple(np.arange(DECK_SIZE + 1))


@cache
def _flags_of(width: int) -> Callable[[int], np.ndarray]:
    """From a bit mask to an array, which is shared."""
    return lru_cache(4096)(lambda bits: (bits >> np.arange(width) & 1).astype(np.int8))


def legal_flags(settings: Settings, now: Episode) -> np.ndarray:
    """A new array of booleans. Every choice is legal."""
    return _flags_of(settings.actions)(-1 if settings.choices else now.legal).astype(np.bool_)


class Observer:
    """Follows one episode, and redoes only what its moves have changed."""

    def __init__(self, settings: Settings, now: Episode) -> None:
        self._settings = settings
        self._now = now
        self._rules = settings.variant.rules
        self._code = settings.variant.code
        size = self._rules.size
        self._flags_of = _flags_of(size)
        self._mask_of = _flags_of(size + 1)
        self._shown = np.zeros(size, np.int64)
        # Python writes to a memoryview several times faster than to the array behind it.
        self._write = self._shown.data
        self._unseen = np.frombuffer(now.unseen, np.int8)[1 : self._rules.ranks + 1]
        self.start_again()

    def start_again(self) -> None:
        """For a new deal."""
        self._shown.fill(0)
        self._up = 0
        self._board = -1  # no board, so that the next call looks at it

    def observe(self) -> tuple[Observation, Info]:
        """In new arrays."""
        now = self._now
        board = now.board
        if board != self._board:
            up = face_up(self._rules, now)
            changed = up ^ self._up
            self._up = up
            self._board = board
            while changed:
                position = changed.bit_length() - 1
                changed ^= (bit := 1 << position)
                self._write[position] = now.ranks[position] if up & bit else 0
            self._face_down = self._flags_of(board ^ up)
        # Calling `visible_of` and `info_of` for these would slow a step by 4%.
        observation = {
            "face_down": self._face_down.copy(),
            "ranks": self._shown.copy(),
            "stock_count": _INT64[now.stock],
            "waste_top": _INT64[now.top],
        }
        info = {
            "action_mask": self._mask_of(now.legal).copy(),
            "unseen": self._unseen.copy(),
            "streak": now.streak,
            "longest_streak": now.longest_streak,
            "cards_left": board.bit_count(),
            "is_success": not board,
            "illegal_action": now.refused,
            "variant": self._code,
        }
        return (observation, info) if self._settings.plain else self._as_asked(observation, info)

    def _as_asked(self, plain: Observation, info: Info) -> tuple[Observation, Info]:
        settings = self._settings
        if settings.observation == "index":  # a plain int, as FrozenLake gives
            return int(settings.in_form(plain, info["unseen"])), info
        if not settings.choices:
            observation = settings.in_form(plain, info["unseen"], self._now.ranks)
            return observation, settings.info_shown(info)
        from tripeaks_env.engine.observations import Observations  # it needs the compiler

        described = settings.showing(Observations.of(plain, info, settings.variant))
        return described[0], info | {"action_mask": np.ones(settings.actions, np.int8)}


def observe(game: Game, form: Settings | None = None) -> tuple[Observation, Info]:
    """What an agent is shown in this position."""
    return Observer(form or Settings(game.variant), Snapshot(game).resume()).observe()
