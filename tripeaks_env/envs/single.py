"""One game behind Gymnasium's interface, in plain Python: it never waits for a compiler."""

import operator
import random
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import gymnasium as gym
import numpy as np

from tripeaks_env.core import rules, scoring
from tripeaks_env.core.cards import DECK_SIZE, RANKS, Deck, rank_of
from tripeaks_env.core.deals import next_deal, partner, shuffled_deck
from tripeaks_env.core.game import Game
from tripeaks_env.core.view import fill_view, update_view
from tripeaks_env.envs.settings import (
    RENDER_FPS,
    RENDER_MODES,
    Info,
    Observation,
    ResetNeededError,
    Settings,
    chosen_deal,
    illegal_action_error,
    stream_for,
)

_RANK_OF = tuple(map(rank_of, range(DECK_SIZE + RANKS)))
_INT64 = tuple(np.arange(DECK_SIZE + 1))
_PLACES = np.arange(DECK_SIZE, dtype=np.uint64)


@dataclass(frozen=True)
class Snapshot:
    game: Game
    illegal_actions: int = 0
    stopped: bool = False  # by an illegal action


class TriPeaksEnv(gym.Env[Observation, Any]):
    """TriPeaks solitaire, or another layout of the same game; docs/environment.md has it all.

    Actions 0-27 play that position and 28 draws. The observation has `ranks`, `face_down`,
    `waste_top` and `stock_count`; the info has `action_mask`, `unseen`, `streak`,
    `longest_streak`, `cards_left`, `is_success` and `illegal_action`.

    Keywords, default first: `observation` ("visible", "counts", "full"), `reward` ("progress",
    "win", "score"), `wrap`, `play_on_king`, `illegal_action` ("penalize", "terminate", "raise")
    and `render_mode`. `reset(options=…)` takes a "deal" number or a "deck".
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **keywords: Any) -> None:
        self._settings = Settings(render_mode=render_mode, **keywords)
        self._rules = self._settings.variant.rules
        self.render_mode = render_mode
        self.action_space = self._settings.action_space()
        self.observation_space = self._settings.observation_space()
        #: The number of the deal in play; None for a deck that was given.
        self.deal: int | None = None
        self._stream = stream_for(None)
        self._deck: Deck = ()
        self._over = True
        self._at_rank = [0] * (RANKS + 1)
        self._shown = np.zeros(self._rules.size, np.int64)
        self._face_down = np.zeros(self._rules.size, np.int8)
        self._unseen = np.zeros(RANKS, np.int8)
        self._open_view()
        self._legal = 0
        self._state = rules.State(0, 0, 0, 0, 0, 0)
        self._window: Any = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, Info]:
        choice = chosen_deal(options, self._settings.variant.layout)
        if seed is not None:
            self._stream = stream_for(seed)
            super().reset(seed=int(seed))
        if choice is None:
            self._stream, choice = next_deal(self._stream)
        self.deal = choice if isinstance(choice, int) else None
        if isinstance(choice, int):
            choice = shuffled_deck(partner(choice, _PLACES).tolist())
        self._take(choice)
        return self._enter([], rules.start(self._rules, self._ranks), 0, False)

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        if self._over:
            raise ResetNeededError("no game is in play: call reset()")
        tables = self._rules
        try:
            number = operator.index(action)
        except TypeError:
            number = -1
        if not 0 <= number <= tables.size or action.__class__ is bool:
            raise ValueError(f"an action is a whole number from 0 to {tables.size}, not {action!r}")
        if not self._legal >> number & 1:
            return self._refuse(number)
        state = self._state = rules.advance(tables, self._ranks, self._state, number)
        self._actions.append(number)
        shown, face_down, unseen = self._view
        update_view(tables, self._ranks, number, state, shown, face_down, unseen)
        self._legal = rules.legal_actions(tables, self._at_rank, state)
        self._over = not self._legal
        reward = scoring.reward_for(tables, self._settings.reward, number, state)
        observation, info = self._report(False)
        return observation, reward, self._over, False, info

    def action_masks(self) -> np.ndarray:
        """The legal actions as booleans, for sb3-contrib."""
        return self._mask().view(np.bool_)

    def undo(self) -> tuple[Observation, Info]:
        """Go back one move."""
        snapshot = self.get_state()
        if not snapshot.game.actions:
            raise ValueError("there is no move to undo: the game is at its deal")
        illegal = min(snapshot.illegal_actions, scoring.ILLEGAL_LIMIT - 1)
        return self.set_state(Snapshot(snapshot.game.rewound(-1), illegal))

    def get_state(self) -> Snapshot:
        """An immutable snapshot of this game, hidden cards included."""
        if not self._deck:
            raise ResetNeededError("no game is in play: call reset()")
        game = Game(self._settings.variant, self._deck, tuple(self._actions), self.deal)
        return Snapshot(game, self._illegal_actions, self._over and self._legal != 0)

    def set_state(self, state: Snapshot) -> tuple[Observation, Info]:
        """Go to a snapshot. The deals of later resets stay as they were."""
        if not isinstance(state, Snapshot):
            raise ValueError(f"set_state takes what get_state returned, not {type(state).__name__}")
        game = state.game
        if game.variant != self._settings.variant:
            raise ValueError(f"that snapshot is of {game.variant}, not {self._settings.variant}")
        now = game.state
        self.deal = game.deal
        self._take(game.deck)
        return self._enter(list(game.actions), now, state.illegal_actions, state.stopped)

    def resample_hidden(self, seed: int | None = None) -> tuple[Observation, Info]:
        """Reshuffle the cards that the player has not seen. The deck then has no number."""
        snapshot = self.get_state()
        places = [*snapshot.game.face_down, *snapshot.game.in_stock]
        deck = list(self._deck)
        # Sorted first, so that the result owes nothing to the true order.
        hidden = sorted(deck[place] for place in places)
        random.Random(stream_for(seed)).shuffle(hidden)
        for place, card in zip(places, hidden, strict=True):
            deck[place] = card
        game = replace(snapshot.game, deck=tuple(deck), deal=None)
        return self.set_state(replace(snapshot, game=game))

    def get_replay(self) -> Any:
        """The game so far, as a `Replay` that can be saved."""
        from tripeaks_env.replay import Replay

        return Replay.of(self.get_state().game)

    def render(self) -> Any:
        if self.render_mode is None:
            gym.logger.warn("render() needs a render_mode, given to gym.make")
            return None
        from tripeaks_env.render import render_game

        if self.render_mode != "human":
            return render_game(self.get_state().game, self.render_mode)
        from tripeaks_env.render.window import Window

        self._window = self._window or Window()
        self._window.show(render_game(self.get_state().game, "rgb_array"), RENDER_FPS)
        return None

    def close(self) -> None:
        if self._window:
            self._window.close()
            self._window = None

    def _repr_png_(self) -> bytes | None:
        from tripeaks_env.render.picture import png

        return png(self.get_state().game) if self._deck else None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_window": None, "_view": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._shown, self._face_down = self._shown.copy(), self._face_down.copy()
        self._unseen = self._unseen.copy()  # an unpickled array may be read-only
        self._open_view()

    def _open_view(self) -> None:
        """Python writes to a memoryview several times faster than to the array behind it."""
        self._view = self._shown.data, self._face_down.data, self._unseen.data

    def _take(self, deck: Deck) -> None:
        self._deck, self._ranks = deck, [_RANK_OF[card] for card in deck]
        rules.index_ranks(self._ranks, (1 << self._rules.size) - 1, self._at_rank)

    def _enter(
        self, actions: list[int], state: rules.State, illegal_actions: int, stopped: bool
    ) -> tuple[Observation, Info]:
        self._actions, self._state, self._illegal_actions = actions, state, illegal_actions
        fill_view(self._rules, self._ranks, state, *self._view)
        self._legal = rules.legal_actions(self._rules, self._at_rank, state)
        self._over = stopped or not self._legal
        return self._report(False)

    def _refuse(self, action: int) -> tuple[Observation, float, bool, bool, Info]:
        mode = self._settings.illegal_action
        if mode == scoring.RAISE:
            raise illegal_action_error(action, self._mask())
        self._illegal_actions += 1
        terminated, truncated = scoring.after_illegal(mode, self._illegal_actions)
        self._over = terminated or truncated
        observation, info = self._report(True)
        return observation, scoring.ILLEGAL_REWARD, terminated, truncated, info

    def _mask(self) -> np.ndarray:
        return _mask_of(self._legal, self._rules.size).copy()

    def _report(self, illegal: bool) -> tuple[Observation, Info]:
        board, _, top, stock, streak, longest_streak = self._state
        observation: Observation = {
            "face_down": self._face_down.copy(),
            "ranks": self._shown.copy(),
            "stock_count": _INT64[stock],
            "waste_top": _INT64[top],
        }
        if self._settings.observation == "counts":
            observation["unseen"] = self._unseen.astype(np.int64)
        elif self._settings.observation == "full":
            ranks = np.array(self._ranks, np.int64)
            observation["ranks"] += ranks[: self._rules.size] * self._face_down
            observation["stock"] = np.zeros(self._rules.stock_size, np.int64)
            observation["stock"][:stock] = ranks[rules.next_in_stock(self._rules, stock) :]
        if self.render_mode == "human":
            self.render()
        return observation, {
            "action_mask": self._mask(),
            "unseen": self._unseen.copy(),
            "streak": streak,
            "longest_streak": longest_streak,
            "cards_left": board.bit_count(),
            "is_success": rules.is_won(board),
            "illegal_action": illegal,
        }


@lru_cache(4096)
def _mask_of(legal: int, draw: int) -> np.ndarray:
    return (legal >> np.arange(draw + 1) & 1).astype(np.int8)


def observe(game: Game) -> tuple[Observation, Info]:
    """What an agent is shown in this position."""
    return TriPeaksEnv(**game.variant.keywords).set_state(Snapshot(game))
