"""A player's records, kept between runs in the platform's data folder."""

from itertools import count
from pathlib import Path
from typing import Any

import platformdirs

from tripeaks_env.core.game import Game
from tripeaks_env.files import NewerFormatError, parse_document, write_json

FORMAT = "tripeaks-personal-bests"
VERSION = 1
MEASURES = "longest_streak", "cards_cleared", "score"


class PersonalBests:
    """Trouble with the file never stops a game: it is left in `notice`."""

    def __init__(self) -> None:
        self.path = platformdirs.user_data_path("tripeaks-env") / "personal-bests.json"
        self.notice = ""

    def record(self, game: Game) -> dict[str, int]:
        """The bests under this game's rules, this game included."""
        values = game.state.longest_streak, game.draw - game.cards_left, game.score
        best = dict(zip(MEASURES, values, strict=True))
        try:
            # Read each time, so that two games at once do not undo each other's records.
            bests = self._read()
            old = bests.get(game.variant.key, dict.fromkeys(MEASURES, 0))
            best = {name: max(best[name], old[name]) for name in MEASURES}
            if best != old:
                document = {"format": FORMAT, "version": VERSION}
                bests[game.variant.key] = best
                write_json(self.path, document | {"bests": bests}, overwrite=True)
        except (OSError, NewerFormatError) as error:
            self.notice = f"Personal bests are not being saved: {error}"
        return best

    def _read(self) -> dict[str, Any]:
        if not self.path.exists():
            return {}
        try:
            bests = parse_document(self.path.read_bytes(), self.path, {FORMAT: VERSION})["bests"]
            if all(type(best[name]) is int for best in bests.values() for name in MEASURES):
                return bests
        except NewerFormatError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError):
            pass
        names = (Path(f"{self.path}.damaged-{number}") for number in count(1))
        aside = self.path.rename(next(name for name in names if not name.exists()))
        self.notice = f"The personal bests file was damaged. It is kept as {aside}"
        return {}
