"""The board in a Jupyter cell: to play on, or to step through a replay."""

import base64
from pathlib import Path
from typing import Any

import numpy as np

from tripeaks_env.checks import InputError, needs_extra, warn
from tripeaks_env.core.game import Game
from tripeaks_env.core.variants import Variant
from tripeaks_env.envs.observer import observe
from tripeaks_env.render.picture import png
from tripeaks_env.render.scene import CARD_HEIGHT, CARD_WIDTH, outcome, scene
from tripeaks_env.replay import Replay

with needs_extra("notebooks"):
    import anywidget
    import traitlets
    from IPython.display import display

__all__ = ["Board", "ReplayViewer"]

_LEAST_RATING = 0.005  # less is shown as 0%, so it counts as 0 and earns no star

# A saved widget is only an error once its kernel has gone. So its picture is an output of its own,
# which hides the next output until that comes alive.
_STILL = """<img class="tripeaks-still tripeaks-still-{id}" alt="The board" src="{image}"><style>
.jp-OutputArea-child:has(.tripeaks-still) + :not(:has(.tripeaks)),
.jp-OutputArea-child:has(.tripeaks-still):has(+ * .tripeaks) {{ display: none; }}</style>"""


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
        self._game, table, ratings = game, scene(game), self._ratings(game)
        liking = {action: 0.0 if abs(r) < _LEAST_RATING else r for action, r in ratings.items()}
        self._view = {
            "image": "data:image/png;base64," + base64.b64encode(png(game)).decode(),
            "status": self._status(game),
            "id": self.model_id,
            "moves": len(game.actions),
            "width": table.width,
            "advice": self._agent is not None or bool(liking),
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
                    "best": liking.get(spot.action) == max(liking.values(), default=0) > 0,
                }
                for spot in (*table.board.values(), table.stock)
                if spot.action is not None
            ],
        }

    def _status(self, game: Game) -> str:
        return outcome(game) or f"Move {len(game.actions) + 1}"

    def _ratings(self, game: Game) -> dict[int, float]:
        if self._agent is None or not game.legal_actions:
            return {}
        if callable(getattr(self._agent, "begin", None)):  # its memory needs the whole game
            self._agent.begin(1)
            for earlier in list(game.history())[:-1]:
                self._action_at(earlier)
        if hasattr(self._agent, "preferences"):
            liking = self._agent.preferences(*observe(game))
        else:
            liking = np.eye(game.draw + 1)[self._action_at(game)]
        return {action: float(liking[action]) for action in game.legal_actions}

    def _action_at(self, game: Game) -> Any:
        batch = ({key: np.asarray(part[key])[None] for key in part} for part in observe(game))
        return self._agent.act(*batch)[0]

    def _ipython_display_(self) -> None:
        bundle: Any = self._repr_mimebundle_()
        image, text = self._view["image"], {"text/plain": repr(self._game)}
        html = _STILL.format(id=self.model_id, image=image)
        display({"text/html": html, "image/png": image.partition(",")[2]} | text, raw=True)
        display(bundle[0] | text, metadata=bundle[1], raw=True)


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
    """A slider through a replay, its file or a board's game. It also charts a review.

    One of a diagnosis's `worst` decisions opens at its position, with the ratings of its moves.
    """

    move = traitlets.Int(0).tag(sync=True)
    _last_move = traitlets.Int(0).tag(sync=True)
    _chart = traitlets.Dict().tag(sync=True)

    def __init__(self, replay: Any, *, agent: Any = None) -> None:
        replay = replay.replay if isinstance(replay, _Table) else replay
        self._decision = replay if hasattr(replay, "ratings") else None
        review, self._marks = replay if hasattr(replay, "notable_cards") else None, []
        if review:
            replay, self._marks = review.game, _marks_of(review)
        replay = replay.replay if self._decision else replay
        self._whole = replay if isinstance(replay, Game) else Replay.load(replay)
        super().__init__(self._whole.rewound(0), agent)
        self._last_move = len(self._whole.actions)
        if review:
            self._chart = {"curve": list(review.curve.items()), "marks": self._marks}
        self.observe(lambda _: self._show(self._whole.rewound(max(self.move, 0))), "move")
        if self._decision:
            self.move = self._decision.move

    def _ratings(self, game: Game) -> dict[int, float]:
        if self._decision and len(game.actions) == self._decision.move and not self._agent:
            return self._decision.ratings
        return super()._ratings(game)

    def _status(self, game: Game) -> str:
        move, moves = len(game.actions), len(self._whole.actions)
        if self._decision and move == self._decision.move:
            return str(self._decision)
        if not move:
            return f"Move 0 of {moves}: the deal"
        notes = [mark["text"] for mark in self._marks if mark["move"] == move]
        played = f"Move {move} of {moves}: {game.describe(game.actions[-1])}"
        return ". ".join(filter(None, [played, *notes, outcome(game)]))


def _marks_of(review: Any) -> list[dict[str, Any]]:
    def mark(kind: str, move: int, at: float, text: str) -> dict[str, Any]:
        height = review.curve.get(at, review.curve[move])
        return {"kind": kind, "move": move, "at": [at, height], "text": text}

    marks = []
    for number, _, _, best, cost in review.mistakes:
        text = f"A mistake: {review.game.describe(best)} was {100 * cost:.1f} points better"
        marks.append(mark("mistake", number, number, text))
    for number, card, luck in review.notable_cards:
        kind = "lucky" if luck > 0 else "unlucky"
        marks.append(
            mark(kind, number, number + 0.5, f"{card} was {kind}: {100 * luck:+.0f} points")
        )
    return marks
