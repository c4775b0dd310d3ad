"""A game in a small JSON file."""

import os
from pathlib import Path
from typing import Any

from tripeaks_env.checks import InputError
from tripeaks_env.core.cards import deck_from_text, deck_text
from tripeaks_env.core.deals import DEAL_COUNT
from tripeaks_env.core.game import Game
from tripeaks_env.core.variants import Variant
from tripeaks_env.files import PathLike, decoded, parse_document, write_json

__all__ = ["Replay"]

FORMAT = "tripeaks-replay"
VERSION = 2
_MAX_BYTES = 100_000


class Replay(Game):
    """One game: its rules, its deck and the actions taken. It is immutable.

    Get one from `env.unwrapped.get_replay()`, `Results.replay` or `Replay.load`.

    Attributes:
        variant (Variant): The rules. `variant.keywords` has them as arguments for `gym.make`.
        deck (tuple[int, ...]): The cards in deal order, the hidden ones included.
        actions (tuple[int, ...]): The actions taken, in order.
        deal (int | None): The deal's number, or `None` for a deck that was given.
        start (None): Always `None`, because a replay starts at the deal.

    Examples:
        >>> import gymnasium as gym
        >>> from tripeaks_env.replay import Replay
        >>> env = gym.make("TriPeaks-v0")
        >>> _ = env.reset(options={"deal": 3}), env.step(27)
        >>> env.unwrapped.get_replay().save("game.json")
        >>> replay = Replay.load("game.json")
        >>> replay.deal, replay.actions, replay.won, replay.cards_left
        (3, (27,), False, 27)
    """

    @classmethod
    def of(cls, game: Game) -> "Replay":
        if game.start:
            raise InputError("a game that started from a view has no past, and so no replay")
        return cls(game.variant, game.deck, game.actions, game.deal)

    @classmethod
    def given(cls, source: Any) -> "Replay":
        """From a game, a file, or a widget or a decision that has one as its `replay`."""
        source = getattr(source, "replay", source)
        if callable(source):
            raise InputError("results hold many games: give one, as results.replay(agent, deal)")
        return cls.of(source) if isinstance(source, Game) else cls.load(source)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the replay as a JSON file.

        Args:
            path: The file to write.
            overwrite: Whether a file that is already there may be replaced.
        """
        document = {
            "format": FORMAT,
            "version": VERSION,
            "rules": self.variant.keywords,
            # As text, because many JSON readers round a 64-bit number.
            "deal": None if self.deal is None else str(self.deal),
            "deck": deck_text(self.deck),
            "actions": self.actions,
        }
        write_json(path, document, overwrite=overwrite)

    @classmethod
    def load(cls, path: PathLike) -> "Replay":
        """Read a replay, and check that every move in it is legal.

        Args:
            path: A file that `save` or `tripeaks evaluate --replays` wrote.

        Returns:
            The replay.
        """
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"this needs a replay or its file, not {type(path).__name__}")
        with Path(path).expanduser().open("rb") as file:
            text = decoded(file.read(_MAX_BYTES))
        document = parse_document(text, path, {FORMAT: VERSION})
        variant = Variant.stored(document.get("rules"), path)
        actions = document.get("actions")
        deal = document.get("deal")
        try:
            if not isinstance(actions, list) or any(type(action) is not int for action in actions):
                raise InputError("its actions are not a list of whole numbers")
            deck = deck_from_text(document.get("deck"), variant.new_deck)
            if deal is not None:
                deal = int(str(deal))
                if not 0 <= deal < DEAL_COUNT or variant.deck_of(deal) != deck:
                    raise InputError(f"its deck is not deal {deal}")
            replay = cls(variant, deck, tuple(actions), deal)
            _ = replay.state
        except ValueError as error:
            raise InputError(f"{path} is not a sound replay: {error}") from None
        return replay
