"""The keywords, spaces and reset options that all the environments share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gymnasium import error, spaces

from tripeaks_env.checks import InputError, check_choice
from tripeaks_env.core.bits import members
from tripeaks_env.core.cards import Deck
from tripeaks_env.core.deals import deal_number
from tripeaks_env.core.episode import ILLEGAL_MODES
from tripeaks_env.core.scoring import REWARDS
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.fields import OBSERVATIONS, fields_of

RENDER_MODES = ("ansi", "rgb_array", "human")
RENDER_FPS = 4

#: A deal's number, a deck, or None for the next of the stream.
Choice = int | Deck | None


class ResetNeededError(error.ResetNeeded, RuntimeError):
    def __init__(self, message: str = "no game is in play: call reset()") -> None:
        super().__init__(message)


@dataclass
class Settings:
    variant: Variant
    observation: str = "visible"
    reward: str = "progress"
    illegal_action: str = "penalize"
    render_mode: str | None = None

    def __post_init__(self) -> None:
        check_choice("observation", self.observation, OBSERVATIONS)
        check_choice("reward", self.reward, REWARDS)
        check_choice("illegal_action", self.illegal_action, ILLEGAL_MODES)
        check_choice("render_mode", self.render_mode, (None, *RENDER_MODES))
        self.reward_kind = REWARDS.index(self.reward)
        self.illegal_mode = ILLEGAL_MODES.index(self.illegal_action)

    def action_space(self) -> spaces.Discrete:
        return spaces.Discrete(self.variant.rules.size + 1)

    def observation_space(self) -> spaces.Dict:
        fields = fields_of(self.variant.rules).items()
        return spaces.Dict({key: f.space for key, f in fields if self.observation in f.given_by})

    def choice(self, options: Mapping[str, Any] | None) -> Choice:
        """What these reset options ask for."""
        deal, deck = (options.get("deal"), options.get("deck")) if options else (None, None)
        if deck is None:
            return None if deal is None else deal_number(deal)
        if deal is not None:
            raise InputError("give either 'deal' or 'deck', not both")
        from tripeaks_env.notation import parse_deck

        return parse_deck(deck, layout=self.variant.layout)


def illegal_action_error(action: int, legal: int, where: str = "") -> InputError:
    return InputError(f"action {action} is illegal{where}: the legal actions are {members(legal)}")
