"""Many games at once: the engine behind `make_vec`, the SB3 VecEnv, training and evaluation."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tripeaks_env.checks import InputError, check_choice, whole_number
from tripeaks_env.compiled import pack_rules
from tripeaks_env.core.cards import RANKS
from tripeaks_env.core.deals import stream_for
from tripeaks_env.core.episode import RAISE, numbers
from tripeaks_env.core.game import Game
from tripeaks_env.core.rules import State
from tripeaks_env.engine import kernels
from tripeaks_env.engine.fields import Info, Observation, info_of, observation_of
from tripeaks_env.engine.seen import Seen
from tripeaks_env.engine.settings import Choice, ResetNeededError, Settings, illegal_action_error

MAX_ENVS = 2**20
_NUMBERS = len(numbers(State()))


class Step(NamedTuple):
    observation: Observation
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    info: Info


class Batch:
    """Every array that it returns is new. It starts no game by itself unless told to."""

    def __init__(self, size: int, settings: Settings, step_limit: int | None = None) -> None:
        self.size = size = whole_number(size, "num_envs", 1, MAX_ENVS)
        check_choice("a batch's render_mode", settings.render_mode, (None, "ansi", "rgb_array"))
        self.settings = settings
        self._step_limit = 0
        if step_limit is not None:
            self._step_limit = whole_number(step_limit, "max_episode_steps", 1, 2**62)
        self._draw = draw = settings.variant.rules.size
        self._rules = pack_rules(settings.variant.rules)
        self._games = np.zeros(size, kernels.GAME)
        self._games["stream"] = np.random.default_rng().integers(2**64, size=size, dtype=np.uint64)
        self._view: Any = tuple(np.zeros((size, width), np.int8) for width in (draw, draw, RANKS))
        self._started = False

    @property
    def over(self) -> np.ndarray:
        return self._games["over"].copy()

    def choices(self, options: Mapping[str, Any] | None) -> list[Choice] | None:
        """The deal that these reset options ask for in each row; None if they ask for nothing."""
        options = options or {}
        given = [key for key in ("deal", "deck", "deals", "decks") if options.get(key) is not None]
        if not given:
            return None
        if len(given) > 1:
            raise InputError(f"give only one of {' and '.join(map(repr, given))}")
        key, values = given[0], options[given[0]]
        if key in ("deal", "deck"):
            return [self.settings.choice(options)] * self.size
        if isinstance(values, str) or not hasattr(values, "__len__") or len(values) != self.size:
            raise InputError(f"{key!r} must be a list with one for each of the {self.size} rows")
        return [self.settings.choice({key[:-1]: value}) for value in values]

    def deal(
        self,
        which: np.ndarray | None = None,
        seeds: Sequence[int | None] | None = None,
        choices: Sequence[Choice] | None = None,
    ) -> Step:
        """Start new games in these rows, or in all."""
        which = np.ones(self.size, np.bool_) if which is None else np.asarray(which)
        if which.shape != (self.size,) or which.dtype != np.bool_:
            raise InputError(f"a reset mask is an array of {self.size} booleans")
        if not self._started and not which.all():
            raise ResetNeededError("the first reset() must start every row")
        if seeds is not None:
            if len(seeds) != self.size:
                raise InputError(f"{self.size} rows need {self.size} seeds, not {len(seeds)}")
            rows = [row for row, seed in enumerate(seeds) if seed is not None and which[row]]
            streams = [stream_for(seeds[row]) for row in rows]
            self._games["stream"][rows] = np.array(streams, np.uint64)
        source, numbers, decks = (self._games[name] for name in ("source", "deal", "deck"))
        for row, choice in enumerate(choices or ()):
            if which[row] and isinstance(choice, int):
                source[row], numbers[row] = kernels.FROM_NUMBER, choice
            elif which[row] and choice is not None:
                source[row], decks[row] = kernels.FROM_DECK, choice
        report = self._blank_report()
        kernels.deal_rows(self._rules, self._games, self._view, which, report)
        self._started = True
        return self._publish(report)

    def step(self, actions: Any, redeal: bool = False) -> Step:
        """With `redeal`, a row whose episode was over starts a new one instead of acting."""
        if not self._started:
            raise ResetNeededError
        actions = self._checked(actions)
        report = self._blank_report()
        settings = (
            self.settings.reward_kind,
            self.settings.illegal_mode,
            self._step_limit,
            int(redeal),
        )
        kernels.step_rows(self._rules, self._games, self._view, actions, settings, report)
        return self._publish(report)

    def masks(self) -> np.ndarray:
        legal = self._games["legal"].astype("<i8").view(np.uint8).reshape(self.size, 8)
        return np.unpackbits(legal, 1, self._draw + 1, "little").view(np.bool_)

    def seen(self) -> Seen:
        """What the players see now. The next step changes it."""
        shown, face_down, unseen = self._view
        top, stock = (self._games[name].astype(np.int8) for name in ("top", "stock"))
        return Seen(shown, face_down.view(np.bool_), top, stock, unseen, self.masks())

    def game(self, row: int) -> Game:
        if not self._started:
            raise ResetNeededError
        game = self._games[row]
        actions = game["actions"][: game["moves"]].tolist()
        return Game(self.settings.variant, tuple(game["deck"].tolist()), tuple(actions))

    def render(self) -> list[Any]:
        """A frame for each row."""
        from tripeaks_env.render import render_game

        mode = self.settings.render_mode
        return [render_game(self.game(row), mode) if mode else None for row in range(self.size)]

    def _checked(self, given: Any) -> np.ndarray:
        actions = np.asarray(given)
        if actions.shape != (self.size,) or actions.dtype.kind not in "iu":
            raise InputError(
                f"actions must be {self.size} whole numbers, "
                f"not {actions.dtype} of shape {actions.shape}"
            )
        # A copy, so that nothing can change it between the check and the compiled loop.
        actions = actions.astype(np.int64)
        if actions.view(np.uint64).max() > self._draw:
            actions[self.over] = 0
            for row in np.flatnonzero((actions < 0) | (actions > self._draw)):
                raise InputError(
                    f"an action is a whole number from 0 to {self._draw}, "
                    f"not {given[row]} (row {row})"
                )
        if self.settings.illegal_mode == RAISE:
            for row in np.flatnonzero((self._games["legal"] >> actions & 1 == 0) & ~self.over):
                raise illegal_action_error(
                    actions[row], int(self._games["legal"][row]), f" in row {row}"
                )
        return actions

    def _blank_report(self) -> kernels.Report:
        size = self.size
        return (
            np.empty((size, self._draw + 1), np.int8),
            np.empty((_NUMBERS, size), np.int64),
            np.zeros((kernels.FLAGS, size), np.bool_),
            np.zeros(size),
        )

    def _publish(self, report: kernels.Report) -> Step:
        (
            masks,
            (top, stock, streak, longest, left),
            (terminated, truncated, won, refused),
            rewards,
        ) = report
        kind, ranks = self.settings.observation, self._games["ranks"]
        observation = observation_of(kind, self._view, top, stock, ranks)
        info = info_of(masks, self._view[2].copy(), streak, longest, left, won, refused)
        return Step(observation, rewards, terminated, truncated, info)
