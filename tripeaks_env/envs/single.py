"""One game behind Gymnasium's interface, in plain Python: it never waits for a compiler."""

import operator
from typing import Any

import gymnasium as gym
import numpy as np

from tripeaks_env.checks import InputError
from tripeaks_env.core import episode, rules, snapshots
from tripeaks_env.core.cards import Deck, ranks_of
from tripeaks_env.core.choices import go_to_first_choice, go_to_next_choice, move_of
from tripeaks_env.core.deals import draw_deal, next_deal, partner, shuffled_deck, stream_for
from tripeaks_env.core.game import Game, Start
from tripeaks_env.core.snapshots import Snapshot, Undealt
from tripeaks_env.core.variants import GameLike
from tripeaks_env.engine.fields import Info, Observation
from tripeaks_env.engine.options import opening
from tripeaks_env.engine.settings import RENDER_FPS, RENDER_MODES, ResetNeededError, Settings
from tripeaks_env.envs.attributes import HasSettings
from tripeaks_env.envs.observer import Observer, legal_flags
from tripeaks_env.envs.registration import KeepsItsSpecTrue
from tripeaks_env.envs.tabular import HasAModel
from tripeaks_env.render import render_game

_DEALS_AHEAD = 23


class TriPeaksEnv(HasSettings, HasAModel, KeepsItsSpecTrue, gym.Env[Observation, Any]):
    """TriPeaks solitaire as a Gymnasium environment: `gym.make("TriPeaks-v0")`.

    The board has 28 cards in three peaks, numbered as below. One card starts the waste pile, and
    the other 23 are the stock. At each move you either play an uncovered board card that is one
    rank above or below the top card of the waste, or draw the next card of the stock onto the
    waste. Suits never matter. You may draw even if a card could be played.

    ::

                 0                 1                 2
              3     4           5     6           7     8
           9    10    11    12    13    14    15    16    17
        18   19    20    21    22    23    24    25    26    27

    Only the bottom row starts face up. A card turns up when the two that overlap it are gone.

    `Golf-v0` is this class with `game="golf"`: 35 face-up cards in seven columns, a stock of 16
    and 36 actions. `TriPeaksChoices-v0` and `GolfChoices-v0` are this class with `choices=True`.
    `TriPeaksTiny-v0`, `TriPeaksSmall-v0`, `TriPeaksMedium-v0`, `GolfSmall-v0` and `GolfMedium-v0`
    have smaller boards and decks.

    .. rubric:: Action space

    `Discrete(29)`. Actions 0 to 27 play the card at that position, and 28 draws. The legal ones
    are in `info["action_mask"]` and `action_masks()`. Python and NumPy integers both work.

    .. rubric:: Observation space

    A `Dict` with these keys:

    - `ranks`, `MultiDiscrete([14] * 28)`: 1 (Ace) to 13 (King); 0 if face down or gone.
    - `face_down`, `MultiBinary(28)`: 1 for a card that is there and face down.
    - `waste_top`, `Discrete(14)`: the rank on top of the waste, 1 to 13.
    - `stock_count`, `Discrete(24)`: how many cards are left to draw.

    `observation="counts"` adds the key `unseen`, `MultiDiscrete([5] * 13)`, as in the info.
    `observation="full"` shows every card in `ranks`, and adds the key `stock`,
    `MultiDiscrete([14] * 23)`, which has the next card first and is padded with 0.
    For a small game, `observation="index"` gives the number of the information state, as a
    `Discrete`. The environment then has `P`, `initial_state_distrib` and `s`, as FrozenLake does.

    .. rubric:: Rewards

    - `"progress"`: 1/28 for each card played, and 1 more for a win.
    - `"win"`: 1 for a win, and nothing else.
    - `"score"`: 100 + 200(n − 1) for the n-th card in a row without a draw, and bonuses.
    - `"scaled_score"`: the score divided by 10,000.

    The bonuses are 500, 1,000 and 5,000 for the first, second and third peak that is cleared.
    The highest possible score is 84,900.

    .. rubric:: Starting state

    `reset` shuffles the deck. Every shuffle, or *deal*, has a number, and a seed gives a
    sequence of deal numbers. The options of `reset` can choose a deal or a position instead.

    .. rubric:: Episode end

    An episode terminates with a win when the board is empty, and with a loss when the stock is
    empty and no card can be played. It is truncated at its 100th illegal action.

    .. rubric:: Info

    - `action_mask`: `int8[29]`, 1 for a legal action; all 0 once the game is over.
    - `unseen`: `int8[13]`: how many cards of each rank have not been shown, Ace first.
    - `streak`, `longest_streak`: cards played in a row without a draw: now, and at most.
    - `cards_left`: cards on the board.
    - `is_success`: whether the game is won.
    - `illegal_action`: whether the last action was illegal.
    - `variant`: which game this is, as one constant number. Agents and `features` read it.
    - `deal`: the deal's number, a `numpy.uint64`; only in an episode's last info.

    Args:
        render_mode: `"ansi"` for text, `"rgb_array"` for a picture, or `"human"` for a window,
            which needs the `window` extra.
        game: `"tripeaks"`, `"golf"`, `"tiny"`, `"small"`, `"medium"`, `"golf-small"` or
            `"golf-medium"`; a name that you have registered; a `Layout` or a `Variant`; or another
            environment or its id, for its rules.
        wrap: Whether Ace and King are neighbours. By default they are in TriPeaks, and not in Golf.
        play_on_king: With `False`, no card can be played on a King.
        observation: `"visible"` (the default), `"counts"`, `"full"` or `"index"`, as above.
        reward: One of the rewards above. The default is `"progress"` with a deck of 52 cards, and
            `"win"` with a smaller one.
        illegal_action: `"penalize"` gives a reward of −0.1 and leaves the game as it was.
            `"terminate"` gives −0.1 and ends the episode. `"raise"` raises `ValueError`.
        flatten: Give the observation as one float32 `Box`, one-hot encoded as Gymnasium's
            `FlattenObservation` does it.
        choices: Use a `Discrete(9)` action space in which every action is legal, and a `Box` of
            features as the observation. It is for algorithms without action masking.
        deal_pool: Draw every deal from these training levels: a range, `"A:B"`, or a list or
            an array of deal numbers.
        skip_forced: Whenever only one move is legal, make it and add its reward to the step's.
        show_counts: With `False` the info has no `unseen`, so an agent must remember the cards.
        max_states: For `observation="index"`, as for `tabulate`.

    Attributes:
        variant (Variant): Which game this is.
        layout (Layout): The shape of the board.
        deal (int | None): The number of the deal in play, or `None` for a deck that you gave.

    Raises:
        ValueError: For a bad argument, deck or action. The game is left as it was.

    Examples:
        >>> import gymnasium as gym
        >>> env = gym.make("tripeaks_env:TriPeaks-v0")
        >>> obs, info = env.reset(options={"deal": 3})
        >>> info["action_mask"].nonzero()[0].tolist()
        [21, 24, 26, 27, 28]
        >>> obs, reward, terminated, truncated, info = env.step(27)
        >>> info["cards_left"]
        27
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(
        self,
        render_mode: str | None = None,
        *,
        game: GameLike = "tripeaks",
        wrap: bool | None = None,
        play_on_king: bool | None = None,
        observation: str | None = None,  # "visible"
        reward: str | None = None,
        illegal_action: str = "penalize",
        flatten: bool = False,
        choices: bool = False,
        deal_pool: Any = None,
        skip_forced: bool = False,
        show_counts: bool = True,
        max_states: int | None = None,
    ) -> None:
        given = {key: value for key, value in locals().items() if key != "self"}
        self.settings = Settings.of(**given)
        self._rules = self.settings.variant.rules
        self.render_mode = render_mode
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
        """Start a new episode.

        Args:
            seed: Starts a sequence of deals, which this reset and the later ones follow.
            options: At most one of these keys, to choose the start yourself. `"deal"` takes a
                deal number. `"deck"` takes 52 cards, as text or a list. `"state"` takes a
                snapshot from `get_state`. `"view"` takes an `(obs, info)` pair, and samples the
                hidden cards to fit it.

        Returns:
            The first observation and its info.
        """
        start = None
        if options:
            start = opening(options, self.settings.variant)
            self.settings.check_openings([start])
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
        if isinstance(start, int):
            ahead = _DEALS_AHEAD if seed is None and not options else 0
            self.deal = start
            self._deck = self._deck_of(start, self._stream, ahead)
        else:
            self.deal = None
            self._deck = start
        self._start = None
        self._episode.ranks = ranks_of(self._deck)
        rules.start(self._rules, self._episode)
        episode.begin(self._rules, self._episode)
        self._observer.start_again()
        return self._first_observation()

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        """Make a move. After the end of an episode this raises Gymnasium's `ResetNeeded`.

        Args:
            action: The position of a card to play, or the last action to draw.

        Returns:
            The observation, reward, terminated, truncated and info.
        """
        tables = self._rules
        now = self._episode
        settings = self.settings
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
        if settings.supervisor:
            settings.supervisor.take_steps(1)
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
        """Return the legal actions as booleans. sb3-contrib's `MaskablePPO` calls this."""
        return legal_flags(self.settings, self._episode)

    def set_deal_pool(self, pool: Any) -> None:
        """Change the training levels, from the next reset on.

        Args:
            pool: Anything that `deal_pool` takes, or `None` for any deal.
        """
        self.settings.set_deal_pool(pool)

    def undo(self) -> tuple[Observation, Info]:
        """Take back the last step. At the start of a game this raises `ValueError`.

        Returns:
            The observation and the info at the earlier position.
        """
        snapshot = self.get_state()
        for moves in reversed(range(len(snapshot.game.actions))):
            game = snapshot.game.rewound(moves)
            if not self.settings.skip_forced or len(game.legal_actions) > 1:
                illegal = min(snapshot.illegal_actions, episode.ILLEGAL_LIMIT - 1)
                return self._resume(Snapshot(game, illegal))
        raise InputError("there is no move to undo: the game is at its start")

    def get_state(self) -> Snapshot:
        """Return an immutable snapshot of the game, for `set_state`.

        It includes the hidden cards. To plan without them, reset with the option `"view"`.
        """
        return self._snapshot(self.deal)

    def set_state(self, state: Snapshot) -> tuple[Observation, Info]:
        """Go to a snapshot. Later resets deal what they would have dealt anyway.

        Args:
            state: A snapshot from `get_state`.

        Returns:
            The observation and the info at that position.
        """
        state = snapshots.checked(state, self.settings.variant)
        self.settings.check_openings([state])
        return self._resume(state)

    def get_replay(self) -> Any:
        """Return the game so far as a `Replay`, which can be saved."""
        from tripeaks_env.replay import Replay

        return Replay.of(self.get_state().game)

    def render(self) -> Any:
        """Return the board as text or as an RGB array, or show it, as `render_mode` says."""
        if self.render_mode is None:
            gym.logger.warn("render() needs a render_mode, given to gym.make")
            return None
        if self.render_mode != "human":
            return render_game(self._snapshot().game, self.render_mode)
        from tripeaks_env.render.window import Window

        self._window = self._window or Window()
        self._window.show(render_game(self._snapshot().game, "rgb_array"), RENDER_FPS)
        return None

    def close(self) -> None:
        """Close the window, if there is one."""
        if self._window:
            self._window.close()
            self._window = None

    def _repr_png_(self) -> bytes | None:
        from tripeaks_env.render.picture import png

        return png(self._snapshot().game) if self._deck else None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_window": None, "_observer": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._observer = Observer(self.settings, self._episode)

    def _snapshot(self, deal: int | None = None) -> Snapshot:
        if not self._deck:
            raise ResetNeededError
        game = Game(self.settings.variant, self._deck, (), deal, self._start)
        return Snapshot.of(self._episode, game)

    def _deck_of(self, deal: int, stream: int, ahead: int) -> Deck:
        """NumPy mixes many deals in little more time than one, so it does the next ones too."""
        new = self.settings.variant.new_deck
        if deal not in self._partners:
            deals = [deal]
            for _ in range(ahead):
                stream, later = draw_deal(self.settings.pool, stream)
                deals.append(later)
            places = np.arange(len(new), dtype=np.uint64)
            rows = partner(np.array(deals, np.uint64)[:, None], places, len(new)).tolist()
            self._partners = dict(zip(deals, rows, strict=True))
        return shuffled_deck(new, self._partners[deal])

    def _resume(self, snapshot: Snapshot) -> tuple[Observation, Info]:
        game = snapshot.game
        self._episode = snapshot.resume()
        self._deck = game.deck
        self._start = game.start
        self.deal = game.deal
        self._observer = Observer(self.settings, self._episode)
        return self._first_observation()

    def _first_observation(self) -> tuple[Observation, Info]:
        if self.settings.skip_forced:
            go_to_first_choice(self._rules, self._episode, self.settings.reward_kind)
        if self.render_mode == "human":
            self.render()
        return self._observer.observe()
