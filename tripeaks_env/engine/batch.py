"""Many games at once: the engine behind `make_vec`, the SB3 VecEnv, training and evaluation."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from tripeaks_env.checks import InputError, check_choice, whole_number
from tripeaks_env.compiled import pack_rules
from tripeaks_env.core.cards import DECK_SIZE, ranks_of
from tripeaks_env.core.choices import go_to_first_choice
from tripeaks_env.core.deals import stream_for
from tripeaks_env.core.episode import ILLEGAL_LIMIT
from tripeaks_env.core.game import Game, Start
from tripeaks_env.core.rules import face_up
from tripeaks_env.core.snapshots import Resumed, Snapshot, Undealt
from tripeaks_env.engine import kernels, pools
from tripeaks_env.engine.observations import Observations, unpacked
from tripeaks_env.engine.options import Opening
from tripeaks_env.engine.outputs import Step, StepArrays
from tripeaks_env.engine.settings import ResetNeededError, Settings
from tripeaks_env.render import render_game

__all__ = ["Batch", "Step"]

MAX_ENVS = 2**20


class Batch:
    """It starts no game unless told to. With `reuse`, a call overwrites what the last returned."""

    def __init__(
        self, size: int, settings: Settings, step_limit: int | None = None, reuse: bool = False
    ) -> None:
        self.size = size = whole_number(size, "num_envs", 1, MAX_ENVS)
        check_choice("a batch's render_mode", settings.render_mode, (None, "ansi", "rgb_array"))
        self.settings = settings
        unlimited = step_limit is None or step_limit == -1
        limit = 0 if unlimited else whole_number(step_limit, "max_episode_steps", 1, 2**62)
        self.step_limit = limit or None
        self._given = settings.reward_kind, settings.illegal_mode, limit, settings.variant.code
        self._draw = settings.variant.rules.size
        self._rules = pack_rules(settings.variant.rules)
        self._games = np.zeros(size, kernels.GAME)
        self._decks = np.zeros((size, settings.variant.cards), np.int8)  # of games without a number
        self._starts = np.zeros((size, len(Start._fields)), np.int64)  # of games from a view
        #: Where each row's stream of deals started.
        self.seeds = np.random.default_rng().integers(2**64, size=size, dtype=np.uint64)
        self.streams[:] = self.seeds
        self.started = False
        self._reuses = reuse
        self._arrays: StepArrays | None = None
        self._pools: list[Any] = []  # a game's `pool` is its place here
        self._use_pool(settings.deal_pool, slice(None))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_advance_rows"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = copy.deepcopy(state | {"_arrays": None})  # arrays may come read-only

    @cached_property
    def _advance_rows(self) -> Callable[..., int]:
        settings = self.settings
        return kernels.kernel_for(settings.variant.rules, settings.choices, settings.skip_forced)

    @property
    def over(self) -> np.ndarray:
        return self._games["over"].copy()

    @property
    def can_move(self) -> np.ndarray:
        """With `skip_forced`, a game may have played itself out before its first step."""
        return self._games["legal"] != 0

    @property
    def moves_made(self) -> np.ndarray:
        """Each game's moves so far, forced ones included, padded with -1."""
        made = np.arange(DECK_SIZE) < self._games["moves"][:, None]
        return np.where(made, self._games["actions"].view(np.int8), -1)

    @property
    def ranks(self) -> np.ndarray:
        """Of each row's whole deck, hidden cards included."""
        return self._games["ranks"][:, : self.settings.variant.cards]

    @property
    def streams(self) -> np.ndarray:
        return self._games["stream"]

    @property
    def steps(self) -> np.ndarray:
        """Towards the time limit, if there is one."""
        return self._games["steps"]

    def deal(
        self,
        which: np.ndarray | None = None,
        seeds: Sequence[int | None] | np.ndarray | None = None,
        openings: Sequence[Opening] = (None,),
    ) -> Step:
        """Start new games in these rows, or in all: from one opening, or from one for each."""
        which = np.ones(self.size, np.bool_) if which is None else np.asarray(which)
        if which.shape != (self.size,) or which.dtype != np.bool_:
            raise InputError(f"a reset mask is an array of {self.size} booleans")
        if not self.started and not which.all():
            raise ResetNeededError("the first reset() must start every row")
        self.settings.check_openings(openings)
        if seeds is not None:
            if len(seeds) != self.size:
                raise InputError(f"{self.size} rows need {self.size} seeds, not {len(seeds)}")
            self._seed(which, seeds)
        if len(openings) == 1:
            sources = which * np.int64(self._prepare(which, openings[0]))
        elif set(map(type, openings)) == {int}:  # as for every batch of an evaluation
            self._games["deal"][which] = np.array(openings, np.uint64)[which]
            sources = which * np.int64(kernels.FROM_NUMBER)
        else:
            sources = np.zeros(self.size, np.int64)
            for row in np.flatnonzero(which).tolist():
                sources[row] = self._prepare(row, openings[row])
        if Undealt in map(type, openings):
            kernels.shuffle_hidden(self._rules, self._games, self._decks, self._starts, sources)
        self.started = True
        return self._advance(kernels.DEAL, sources)

    def step(self, actions: Any, redeal: bool = False) -> Step:
        """With `redeal`, a row whose episode was over starts a new one instead of acting."""
        if not self.started:
            raise ResetNeededError
        actions = np.asarray(actions)
        if actions.shape != (self.size,) or actions.dtype.kind not in "iu":
            given = f"{actions.dtype} of shape {actions.shape}"
            raise InputError(f"actions must be {self.size} whole numbers, not {given}")
        return self._advance(kernels.STEP_OR_DEAL if redeal else kernels.STEP, actions)

    def set_deal_pool(self, pool: Any, rows: Any = slice(None)) -> None:
        """For the later deals of these rows."""
        self.settings.set_deal_pool(pool)
        self._use_pool(self.settings.deal_pool, rows)

    def _use_pool(self, pool: Any, rows: Any) -> None:
        self._pools = pools.assigned(self._pools, self._games["pool"], rows, pool)
        structs, self._listed_deals = pools.packed(self._pools)
        self._setup = np.array([(*self._given, each) for each in structs], kernels.SETTINGS)

    def deal_pool_of(self, row: int) -> Any:
        return self._pools[self._games["pool"][row]]

    def masks(self) -> np.ndarray:
        if self.settings.choices:
            return np.ones((self.size, self.settings.actions), np.bool_)
        return unpacked(self._games["legal"], self._draw + 1)

    def observations(self) -> Observations:
        games = self._games
        size = self._draw
        states: Any = SimpleNamespace(board=games["board"], exposed=games["exposed"])
        up: Any = face_up(self.settings.variant.rules, states)
        return Observations(
            ranks=games["ranks"][:, :size] * unpacked(up, size),
            face_down=unpacked(states.board ^ up, size),
            waste_top=games["top"].copy(),
            stock_count=games["stock"].copy(),
            unseen=games["unseen"][:, 1 : self.settings.variant.ranks + 1].copy(),
            action_mask=unpacked(games["legal"], size + 1),
        )

    def deal_of(self, row: int) -> int | None:
        numbered = self._games["source"][row] in (kernels.FROM_STREAM, kernels.FROM_NUMBER)
        return int(self._games["deal"][row]) if numbered else None

    def snapshots(self, rows: Any = slice(None)) -> list[Snapshot]:
        if not self.started:
            raise ResetNeededError
        variant = self.settings.variant
        games = self._games[rows]
        decks = self._decks[rows].copy()
        kernels.write_decks(games, np.array(variant.new_deck, np.int8), decks)
        # Whole columns become Python's values at once, since NumPy is slow to read one by one.
        columns = games[["source", "deal", "moves", "illegal_actions"]].tolist()
        stops = self._stopped_by_illegal_actions(games).tolist()
        starts = self._starts[rows].tolist()
        found = []
        for row, (source, number, moves, illegal_actions) in enumerate(columns):
            deal = number if source < kernels.FROM_DECK else None
            start = Start(*starts[row]) if source == kernels.FROM_VIEW else None
            actions = games["actions"][row].tobytes()[:moves]
            game = Game(variant, tuple(decks[row].tobytes()), tuple(actions), deal, start)
            found.append(Snapshot(game, illegal_actions, stops[row]))
        return found

    def _stopped_by_illegal_actions(self, games: np.ndarray) -> np.ndarray:
        """A time limit is no part of a snapshot, as it is none of a single environment."""
        is_fatal = games["illegal_actions"] >= ILLEGAL_LIMIT
        is_fatal |= self.settings.illegal_action == "terminate"
        by_the_limit = (games["steps"] == (self.step_limit or -1)) & ~(games["refused"] & is_fatal)
        return games["over"] & (games["legal"] != 0) & ~by_the_limit

    def restore(self, rows: Any, snapshot: Snapshot) -> None:
        """Put these rows at a sound snapshot; with `skip_forced`, at its first choice."""
        game = snapshot.game
        now = snapshot.resume()
        if self.settings.skip_forced:
            go_to_first_choice(game.variant.rules, now, self.settings.reward_kind)
        source = kernels.FROM_DECK if game.deal is None else kernels.FROM_NUMBER
        if game.start:
            source = kernels.FROM_VIEW
            self._starts[rows] = game.start
        values = {field.name: getattr(now, field.name) for field in fields(now)}
        values |= {"deal": game.deal or 0, "source": source}
        values["ranks"] = now.ranks.ljust(DECK_SIZE, b"\0")
        self._decks[rows] = game.deck
        for name, value in values.items():
            self._games[name][rows] = value

    def render(self) -> list[Any]:
        """A frame for each row."""
        mode = self.settings.render_mode
        if not mode:
            return [None] * self.size
        return [render_game(snapshot.game, mode) for snapshot in self.snapshots()]

    def _seed(self, which: np.ndarray, seeds: Sequence[int | None] | np.ndarray) -> None:
        if isinstance(seeds, np.ndarray) and seeds.dtype == np.uint64 and seeds.ndim == 1:
            streams = seeds  # each is sound, and checking many one by one is slow
        else:
            which = which & [seed is not None for seed in seeds]
            streams = np.array([seed is not None and stream_for(seed) for seed in seeds], np.uint64)
        self.streams[which] = self.seeds[which] = streams[which]

    def _prepare(self, rows: Any, opening: Opening) -> int:
        """Write what the kernel needs to start these rows, and say where it is to find them."""
        if opening is None:
            return kernels.FROM_STREAM
        if isinstance(opening, Undealt):
            self._decks[rows] = np.broadcast_to(opening.deck, self._decks.shape)[rows]
            self._starts[rows] = np.broadcast_to(opening.start, self._starts.shape)[rows]
            return kernels.FROM_VIEW
        if isinstance(opening, Resumed):
            self._restore_each(rows, opening)
            return kernels.KEEP
        if isinstance(opening, Snapshot):
            self.restore(rows, opening)
            self.steps[rows] = 0
            return kernels.KEEP
        if isinstance(opening, int | np.integer):
            self._games["deal"][rows] = opening
            return kernels.FROM_NUMBER
        self._decks[rows] = opening
        self._games["ranks"][rows, : len(opening)] = ranks_of(opening)
        return kernels.FROM_DECK

    def _restore_each(self, rows: np.ndarray, resumed: Resumed) -> None:
        games = resumed.games[rows]
        if self.settings.skip_forced:
            kernels.go_to_first_choices(self._rules, games, self.settings.reward_kind)
        for kept in ("pool", "stream"):  # they decide the row's later deals
            games[kept] = self._games[kept][rows]
        self._games[rows] = games
        self._decks[rows] = resumed.decks[rows]
        self._starts[rows] = resumed.starts[rows]

    def _advance(self, task: int, orders: np.ndarray) -> Step:
        settings = self.settings
        arrays = self._arrays or StepArrays(self.size, settings, self._reuses)
        if self._reuses:
            self._arrays = arrays
        step = arrays.step
        own = orders.astype(np.int64)  # a copy, so that nothing can change it once it is checked
        bad = self._advance_rows(
            self._games, self._setup, self._listed_deals, task, own, *arrays.for_kernel
        )
        if bad >= 0:
            legal = int(self._games["legal"][bad])
            raise settings.refusal(int(orders[bad]), legal, f" in row {bad}")
        #: The deals whose games this call ended, and the rows that have one. The others hold 0.
        self.ended_deals = arrays.ended
        if settings.plain:
            return step
        if settings.choices:
            return step._replace(observation=settings.showing(self.observations()))
        unseen = step.info["unseen"]
        ranks = self._games["ranks"]
        observation = settings.in_form(step.observation, unseen, ranks)
        return step._replace(observation=observation, info=settings.info_shown(step.info))


def row_seeds(seed: Any, rows: int, spread: bool) -> np.ndarray:
    first = stream_for(seed)
    if spread:
        return np.random.SeedSequence(first).generate_state(rows, np.uint64)
    return np.uint64(first) + np.arange(rows, dtype=np.uint64)
