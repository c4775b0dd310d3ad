"""One game behind Gymnasium's interface, in plain Python: it never waits for a compiler."""

import operator
import random
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from tripeaks_env.checks import InputError
from tripeaks_env.core import episode, rules, snapshots
from tripeaks_env.core.cards import DECK_SIZE, Deck, ranks_of
from tripeaks_env.core.choices import go_to_first_choice, go_to_next_choice, move_of
from tripeaks_env.core.deals import draw_deal, next_deal, partner, shuffled_deck, stream_for
from tripeaks_env.core.game import Game, Start
from tripeaks_env.core.snapshots import Snapshot, Undealt
from tripeaks_env.engine.fields import Info, Observation
from tripeaks_env.engine.options import opening
from tripeaks_env.engine.settings import RENDER_FPS, RENDER_MODES, ResetNeededError, Settings
from tripeaks_env.envs.observer import Observer, legal_flags
from tripeaks_env.envs.registration import KeepsItsSpecAsJson
from tripeaks_env.render import render_game

_PLACES = np.arange(DECK_SIZE, dtype=np.uint64)
_DEALS_AHEAD = 23


class TriPeaksEnv(KeepsItsSpecAsJson, gym.Env[Observation, Any]):
    """TriPeaks solitaire, or another layout of the same game; docs/environment.md has it all.

    Actions 0-27 play that position and 28 draws. The observation has `ranks`, `face_down`,
    `waste_top` and `stock_count`; the info has `action_mask`, `unseen`, `streak`,
    `longest_streak`, `cards_left`, `is_success` and `illegal_action`. An episode's last info
    also has `deal`.

    Keywords, default first: `observation` ("visible", "counts", "full"), `reward` ("progress",
    "win", "score", "scaled_score"), `illegal_action` ("penalize", "terminate", "raise"), `wrap`,
    `play_on_king`, `flatten`, `choices`, `skip_forced`, `deal_pool` and `render_mode`.
    `reset(options=…)` takes a "deal" number, a "deck", a "state" or a "view".
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(
        self,
        render_mode: str | None = None,
        *,
        game: str = "tripeaks",
        wrap: bool | None = None,
        play_on_king: bool = True,
        observation: str | None = None,  # "visible"
        reward: str = "progress",
        illegal_action: str = "penalize",
        flatten: bool = False,
        choices: bool = False,
        deal_pool: Any = None,
        skip_forced: bool = False,
    ) -> None:
        given = {key: value for key, value in locals().items() if key != "self"}
        self.settings = Settings.of(**given)
        self._rules, self.render_mode = self.settings.variant.rules, render_mode
        self.layout = self.settings.variant.layout
        self.action_space = self.settings.action_space()
        self.observation_space = self.settings.observation_space()
        #: The number of the deal in play; None for a deck that was given.
        self.deal: int | None = None
        self._stream: int | None = None
        self._deck: Deck = ()
        self._start: Start | None = None
        self._partners: dict[int, list[int]] = {}  # by deal
        self._episode = episode.Episode()
        self._observer = Observer(self.settings, self._episode)
        self._window: Any = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, Info]:
        start = opening(options, self.settings.variant) if options else None
        if seed is not None:
            self._stream = stream_for(seed)
            super().reset(seed=int(seed))
        elif self._np_random_seed == -1:  # Gymnasium's mark for a generator that was set
            self._stream = int(self.np_random.integers(2**64, dtype=np.uint64))
        elif self._stream is None:
            self._stream = stream_for(self.np_random_seed)
        if start is None:
            self._stream, start = draw_deal(self.settings.pool, self._stream)
        elif isinstance(start, Undealt):
            self._stream, number = next_deal(self._stream)
            start = start.dealt(number)
        if isinstance(start, Snapshot):
            return self._resume(start)
        self.deal = start if isinstance(start, int) else None
        ahead = _DEALS_AHEAD if seed is None and not options else 0
        deck = self._deck_of(start, self._stream, ahead) if isinstance(start, int) else start
        self._deck, self._start, self._episode.ranks = deck, None, ranks_of(deck)
        rules.start(self._rules, self._episode)
        episode.begin(self._rules, self._episode)
        self._observer.start_again()
        return self._first_observation()

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        tables, now, settings = self._rules, self._episode, self.settings
        if now.over:
            raise ResetNeededError
        try:
            number = operator.index(action)
        except TypeError:
            number = -1
        if not 0 <= number < settings.actions or action.__class__ is bool:
            raise settings.refusal(action, now.legal)
        if settings.choices:
            number = move_of(tables, now.legal, number)
        elif settings.illegal_mode == episode.RAISE and now.legal and not now.legal >> number & 1:
            raise settings.refusal(number, now.legal)
        step = go_to_next_choice if settings.skip_forced else episode.step
        reward, terminated, truncated = step(
            tables, now, number, settings.reward_kind, settings.illegal_mode
        )
        if self.render_mode == "human":
            self.render()
        observation, info = self._observer.observe()
        if now.over and self.deal is not None:
            info["deal"] = np.uint64(self.deal)  # Gymnasium would gather an int into int64
        return observation, reward, terminated, truncated, info

    def action_masks(self) -> np.ndarray:
        """The legal actions as booleans, for sb3-contrib."""
        return legal_flags(self.settings, self._episode)

    def set_deal_pool(self, pool: Any) -> None:
        """Change `deal_pool`, from the next reset on. None means any deal."""
        self.settings.set_deal_pool(pool)

    def undo(self) -> tuple[Observation, Info]:
        """Go back one move, or one choice."""
        snapshot = self.get_state()
        for moves in reversed(range(len(snapshot.game.actions))):
            game = snapshot.game.rewound(moves)
            if not self.settings.skip_forced or len(game.legal_actions) > 1:
                illegal = min(snapshot.illegal_actions, episode.ILLEGAL_LIMIT - 1)
                return self._resume(Snapshot(game, illegal))
        raise InputError("there is no move to undo: the game is at its start")

    def get_state(self) -> Snapshot:
        """An immutable snapshot, hidden cards included. To plan fairly, reset to a "view"."""
        if not self._deck:
            raise ResetNeededError
        game = Game(self.settings.variant, self._deck, (), self.deal, self._start)
        return Snapshot.of(self._episode, game)

    def set_state(self, state: Snapshot) -> tuple[Observation, Info]:
        """Go to a snapshot. The deals of later resets stay as they were."""
        return self._resume(snapshots.checked(state, self.settings.variant))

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
        return self._resume(replace(snapshot, game=game))

    def get_replay(self) -> Any:
        """The game so far, as a `Replay` that can be saved."""
        from tripeaks_env.replay import Replay

        return Replay.of(self.get_state().game)

    def render(self) -> Any:
        if self.render_mode is None:
            gym.logger.warn("render() needs a render_mode, given to gym.make")
            return None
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
        return self.__dict__ | {"_window": None, "_observer": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._observer = Observer(self.settings, self._episode)

    def _deck_of(self, deal: int, stream: int, ahead: int) -> Deck:
        """NumPy mixes many deals in little more time than one, so it does the next ones too."""
        if deal not in self._partners:
            deals = [deal]
            for _ in range(ahead):
                stream, later = draw_deal(self.settings.pool, stream)
                deals.append(later)
            rows = partner(np.array(deals, np.uint64)[:, None], _PLACES).tolist()
            self._partners = dict(zip(deals, rows, strict=True))
        return shuffled_deck(self._partners[deal])

    def _resume(self, snapshot: Snapshot) -> tuple[Observation, Info]:
        game, self._episode = snapshot.game, snapshot.resume()
        self._deck, self._start, self.deal = game.deck, game.start, game.deal
        self._observer = Observer(self.settings, self._episode)
        return self._first_observation()

    def _first_observation(self) -> tuple[Observation, Info]:
        if self.settings.skip_forced:
            go_to_first_choice(self._rules, self._episode, self.settings.reward_kind)
        if self.render_mode == "human":
            self.render()
        return self._observer.observe()
