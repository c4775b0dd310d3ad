"""The board in a Jupyter cell: to play on, or to step through a replay."""

import base64
from pathlib import Path
from typing import Any

import numpy as np

from tripeaks_env.checks import InputError, warn
from tripeaks_env.core.game import Game
from tripeaks_env.core.variants import Variant
from tripeaks_env.envs.single import observe
from tripeaks_env.extras import needs_extra
from tripeaks_env.files import PathLike
from tripeaks_env.render.picture import png
from tripeaks_env.render.scene import CARD_HEIGHT, CARD_WIDTH, outcome, scene
from tripeaks_env.replay import Replay

with needs_extra("notebooks"):
    import anywidget
    import traitlets

__all__ = ["Board", "ReplayViewer"]


class _Table(anywidget.AnyWidget):
    """The browser gets the picture and where to put buttons: never a hidden card."""

    _esm = Path(__file__).with_name("table.js").read_text("utf-8")
    _css = Path(__file__).with_name("table.css").read_text("utf-8")
    _view = traitlets.Dict().tag(sync=True)

    def __init__(self, game: Game, agent: Any) -> None:
        if agent is not None and not hasattr(agent, "act"):
            raise InputError(
                f"agent must have an act method, as tripeaks_agents.load({agent!r}) has"
            )
        super().__init__()
        try:
            agent = agent.playing(game.variant) if hasattr(agent, "playing") else agent
        except InputError as error:
            warn(f"the agent's preferences are not shown, because {error}")
            agent = None
        self._agent = agent
        self._show(game)

    @property
    def replay(self) -> Replay:
        """The game up to the position shown."""
        return Replay.of(self._game)

    def _show(self, game: Game) -> None:
        self._game, table, liking = game, scene(game), self._preferences(game)
        self._view = {
            "image": "data:image/png;base64," + base64.b64encode(png(game)).decode(),
            "status": outcome(game) or f"Move {len(game.actions) + 1}",
            "moves": len(game.actions),
            "width": table.width,
            "advice": self._agent is not None,
            "targets": [
                {
                    "action": spot.action,
                    "label": game.describe(spot.action),
                    "box": [
                        spot.x / table.width,
                        spot.y / table.height,
                        CARD_WIDTH / table.width,
                        CARD_HEIGHT / table.height,
                    ],
                    "liking": liking.get(spot.action),
                    "best": bool(liking) and liking[spot.action] == max(liking.values()),
                }
                for spot in (*table.board.values(), table.stock)
                if spot.action is not None
            ],
        }

    def _preferences(self, game: Game) -> dict[int, float]:
        if self._agent is None or not game.legal_actions:
            return {}
        seen = observe(game)
        if hasattr(self._agent, "preferences"):
            liking = self._agent.preferences(*seen)
        else:
            batch = ({key: np.asarray(part[key])[None] for key in part} for part in seen)
            liking = np.eye(game.draw + 1)[self._agent.act(*batch)[0]]
        return {action: float(liking[action]) for action in game.legal_actions}

    def _repr_mimebundle_(self, **keywords: Any) -> Any:
        # The picture is what a saved notebook shows when no kernel is running.
        bundle: Any = super()._repr_mimebundle_(**keywords)
        still = {"image/png": self._view["image"].partition(",")[2], "text/plain": repr(self._game)}
        return bundle[0] | still, bundle[1]


class Board(_Table):
    """Click a card to play it and the stock to draw. An `agent` adds its preferences."""

    def __init__(
        self,
        deal: int | None = None,
        *,
        agent: Any = None,
        game: str = "tripeaks",
        wrap: bool | None = None,
        play_on_king: bool = True,
    ) -> None:
        super().__init__(Game.dealt(Variant.of(game, wrap, play_on_king), deal), agent)
        self.on_msg(self._receive)

    def _receive(self, _widget: Any, message: dict[str, Any], _buffers: Any) -> None:
        game, command = self._game, message.get("command")
        if command == "undo":
            self._show(game.rewound(-1))
        elif command == "restart":
            self._show(game.rewound(0))
        elif command in game.legal_actions:
            self._show(game.after(command))


class ReplayViewer(_Table):
    """A slider through a replay, or through a replay file."""

    move = traitlets.Int(0).tag(sync=True)
    _last_move = traitlets.Int(0).tag(sync=True)

    def __init__(self, replay: Replay | PathLike, *, agent: Any = None) -> None:
        self._whole = replay if isinstance(replay, Game) else Replay.load(replay)
        super().__init__(self._whole.rewound(0), agent)
        self._last_move = len(self._whole.actions)
        self.observe(lambda _: self._show(self._whole.rewound(max(self.move, 0))), "move")
