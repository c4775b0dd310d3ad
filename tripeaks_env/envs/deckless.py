"""An environment without a deck, for a user's wrappers. It only repeats what an agent is shown."""

from typing import Any

import gymnasium as gym
import numpy as np

from tripeaks_env.checks import InputError
from tripeaks_env.core import rules
from tripeaks_env.core.bits import highest
from tripeaks_env.core.episode import Episode
from tripeaks_env.core.scoring import reward_for
from tripeaks_env.engine.fields import Info, Observation
from tripeaks_env.engine.observations import Observations
from tripeaks_env.engine.settings import Settings
from tripeaks_env.envs.attributes import HasSettings
from tripeaks_env.envs.observer import Observer, legal_flags

__all__ = ["DecklessEnv"]


class DecklessEnv(HasSettings, gym.Env):
    metadata = {"render_modes": []}  # noqa: RUF012

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.observation_space = settings.observation_space()
        self.action_space = settings.action_space()
        #: The last move that was not skipped, and the one action that the next step must bring.
        self.move = 0
        self.expected: int | None = None
        self._now = Episode()
        self._reward = 0.0

    def follow(self, observed: Observations, row: int, deck: np.ndarray | None = None) -> bool:
        """Move on to a position. False if it is not one move on from the last: a new game.

        `deck` has the ranks of all the cards, and is only for `observation="full"`.
        """
        tables = self.settings.variant.rules
        now = self._now
        before = np.array(now.ranks[: tables.size])
        ranks = observed.ranks[row]
        now.ranks[: tables.size] = ranks.tolist()
        now.unseen[1 : tables.ranks + 1] = observed.unseen[row].tolist()
        board = _bits(observed.face_down[row] | (ranks > 0))
        top = int(observed.waste_top[row])
        stock = int(observed.stock_count[row])
        action = tables.size if board == now.board else highest(board ^ now.board)
        follows = bool(now.legal >> action & 1)
        if now.legal.bit_count() > self.settings.skip_forced:
            self.move = action
        if follows:
            rules.advance(tables, now, action)
            kept = (before == ranks) | (before == 0) | (ranks == 0)
            follows = (now.board, now.stock) == (board, stock) and kept.all()
        if follows:
            self._reward += reward_for(tables, self.settings.reward_kind, action, now)
        else:
            rules.start_at(tables, now, board, top, stock)
            self._reward = 0.0
        now.top = top
        now.legal = _bits(observed.action_mask[row])
        if deck is not None:
            now.ranks[: len(deck)] = deck.tolist()
        return follows

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Observation, Info]:
        return Observer(self.settings, self._now).observe()

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        if self.expected is None or action != self.expected:
            raise InputError(
                "these wrappers change actions or make moves of their own, which cannot be "
                "followed without the deck: write an object with an act method instead"
            )
        observation, info = Observer(self.settings, self._now).observe()
        reward = self._reward
        self._reward = 0.0
        self.expected = None
        return observation, reward, False, False, info

    def action_masks(self) -> np.ndarray:
        return legal_flags(self.settings, self._now)

    def _refuse(self, *_: Any) -> Any:
        raise InputError("a wrapper asked for the deck or its number, and agents do not peek")

    get_state = set_state = get_replay = _refuse
    deal = property(_refuse)


def _bits(flags: np.ndarray) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
