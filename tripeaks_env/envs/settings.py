"""The keywords, spaces and reset options that all the environments share."""

import operator
import secrets
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import error, spaces

from tripeaks_env.core.bits import u64
from tripeaks_env.core.cards import RANKS, Deck
from tripeaks_env.core.deals import DEAL_COUNT, next_deal, numbered_deck
from tripeaks_env.core.game import Game
from tripeaks_env.core.layouts import Layout
from tripeaks_env.core.scoring import ILLEGAL_MODES, REWARDS
from tripeaks_env.core.variants import Variant, check_choice

OBSERVATIONS = ("visible", "counts", "full")
RENDER_MODES = ("ansi", "rgb_array", "human")
RENDER_FPS = 4

Observation = dict[str, Any]
Info = dict[str, Any]


class ResetNeededError(error.ResetNeeded, RuntimeError):
    pass


class Settings:
    def __init__(
        self,
        *,
        game: str = "tripeaks",
        observation: str = "visible",
        reward: str = "progress",
        wrap: bool | None = None,
        play_on_king: bool = True,
        illegal_action: str = "penalize",
        render_mode: str | None = None,
    ) -> None:
        check_choice("observation", observation, OBSERVATIONS)
        check_choice("reward", reward, REWARDS)
        check_choice("illegal_action", illegal_action, ILLEGAL_MODES)
        check_choice("render_mode", render_mode, (None, *RENDER_MODES))
        self.variant = Variant.of(game, wrap, play_on_king)
        self.observation = observation
        self.reward = REWARDS.index(reward)
        self.illegal_action = ILLEGAL_MODES.index(illegal_action)
        self.render_mode = render_mode

    def action_space(self) -> spaces.Discrete:
        return spaces.Discrete(self.variant.rules.size + 1)

    def observation_space(self) -> spaces.Dict:
        # Smaller integer types pass both checkers and then crash MaskablePPO.
        rules = self.variant.rules
        keys: dict[str, spaces.Space] = {
            "ranks": spaces.MultiDiscrete([RANKS + 1] * rules.size),
            "face_down": spaces.MultiBinary(rules.size),
            "waste_top": spaces.Discrete(RANKS + 1),
            "stock_count": spaces.Discrete(rules.stock_size + 1),
        }
        if self.observation == "counts":
            keys["unseen"] = spaces.MultiDiscrete([5] * RANKS)
        if self.observation == "full":
            keys["stock"] = spaces.MultiDiscrete([RANKS + 1] * rules.stock_size)
        return spaces.Dict(keys)


def whole_number(value: Any, name: str, low: int, high: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        number = low - 1
    if isinstance(value, bool) or not low <= number <= high:
        raise ValueError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")
    return number


def deal_number(value: Any) -> int:
    return whole_number(value, "a deal", 0, DEAL_COUNT - 1)


def stream_for(seed: Any) -> int:
    """Where a seed's stream of deal numbers starts; anywhere, for None."""
    if seed is None:
        return secrets.randbits(64)
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise ValueError(f"a seed must be a whole number from 0 up, not {seed!r}")
    return u64(int(seed))


def any_deal(deal: Any) -> int:
    """This deal's number, checked; a random one for None."""
    return next_deal(stream_for(None))[1] if deal is None else deal_number(deal)


def dealt_game(variant: Variant, deal: Any) -> Game:
    """A game at the start of this deal, or of a random one for None."""
    number = any_deal(deal)
    return Game(variant, numbered_deck(number), (), number)


def chosen_deal(options: Mapping[str, Any] | None, layout: Layout) -> int | Deck | None:
    """The deal number or the deck that these reset options ask for, if any."""
    deal, deck = (options.get("deal"), options.get("deck")) if options else (None, None)
    if deck is None:
        return None if deal is None else deal_number(deal)
    if deal is not None:
        raise ValueError("give either 'deal' or 'deck', not both")
    from tripeaks_env.notation import parse_deck

    return parse_deck(deck, layout=layout)


def illegal_action_error(action: int, mask: np.ndarray, where: str = "") -> ValueError:
    legal = np.flatnonzero(mask).tolist()
    return ValueError(f"action {action} is illegal{where}: the legal actions are {legal}")
