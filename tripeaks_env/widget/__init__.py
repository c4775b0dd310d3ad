"""The board in a Jupyter cell: to play on, or to step through a replay."""

import base64
from pathlib import Path
from typing import Any

from tripeaks_env.agent import Agent, as_agent, variant_for
from tripeaks_env.checks import InputError, needs_extra, whole_number
from tripeaks_env.core.game import Game
from tripeaks_env.core.variants import GameLike
from tripeaks_env.render.picture import png
from tripeaks_env.render.scene import CARD_HEIGHT, CARD_WIDTH, card_label, outcome, scene
from tripeaks_env.replay import Replay

with needs_extra("notebooks"):
    import anywidget
    import traitlets
    from IPython.display import display

__all__ = ["Board", "ReplayViewer"]

_LEAST_RATING = 0.005  # less is shown as 0%, so it counts as 0 and earns no star

# A saved widget is only an error once its kernel has gone. So its picture is an output of its own,
# which hides the next output until that comes alive.
_STILL = """<div class="tripeaks-still tripeaks-still-{id}"><p><b>This is only a picture. Run the
cell to use the board.</b></p><img alt="The board" src="{image}" style="opacity: 0.7"></div><style>
.jp-OutputArea-child:has(.tripeaks-still) + :not(:has(.tripeaks)),
.jp-OutputArea-child:has(.tripeaks-still):has(+ * .tripeaks) {{ display: none; }}</style>"""


class _Table(anywidget.AnyWidget):
    """The browser gets the picture and where to put buttons: never a hidden card."""

    _esm = Path(__file__).with_name("table.js").read_text("utf-8")
    _css = Path(__file__).with_name("table.css").read_text("utf-8")
    _view = traitlets.Dict().tag(sync=True)
    #: The browser waits for this to change: it then knows that Python is there, and has finished.
    _answers = traitlets.Int(0).tag(sync=True)

    def __init__(self, game: Game, agent: Agent | None) -> None:
        super().__init__()
        self._agent = agent and agent.playing(game.variant)
        self._show(game)
        self.on_msg(lambda *_: self.set_trait("_answers", self._answers + 1))

    @property
    def replay(self) -> Replay:
        """The game up to the position shown."""
        return Replay.of(self._game)

    def _show(self, game: Game) -> None:
        self._game = game
        table = scene(game)
        ratings = self._ratings(game)
        liking = {action: 0.0 if abs(r) < _LEAST_RATING else r for action, r in ratings.items()}
        spots = *table.board.values(), table.stock, table.waste
        self._view = {
            "image": "data:image/png;base64," + base64.b64encode(png(game)).decode(),
            "status": self._status(game),
            "id": self.model_id,
            "deal": "A given deck" if game.deal is None else f"Deal {game.deal}",
            "counts": f"stock {game.state.stock}, cards left {game.cards_left}",
            "moves": len(game.actions),
            "sizes": [table.width, table.height, CARD_WIDTH, CARD_HEIGHT],
            "meaning": self._agent and self._agent.preference,
            "cards": [[x, y, card_label(card)] for x, y, card, _ in spots if card is not None],
            "targets": [
                {
                    "action": spot.action,
                    "label": game.describe(spot.action),
                    "at": [spot.x, spot.y],
                    "liking": liking.get(spot.action),
                    "best": liking.get(spot.action) == max(liking.values(), default=0) > 0,
                }
                for spot in spots
                if spot.action is not None
            ],
        }

    def _status(self, game: Game) -> str:
        return outcome(game) or f"Move {len(game.actions) + 1}"

    def _ratings(self, game: Game) -> dict[int, float]:
        return self._agent.ratings(game) if self._agent else {}

    def _ipython_display_(self) -> None:
        bundle: Any = self._repr_mimebundle_()
        image = self._view["image"]
        text = {"text/plain": repr(self._game)}
        html = _STILL.format(id=self.model_id, image=image)
        display({"text/html": html, "image/png": image.partition(",")[2]} | text, raw=True)
        display(bundle[0] | text, metadata=bundle[1], raw=True)


class Board(_Table):
    """A game to play in a Jupyter cell. Click a card to play it, or the stock to draw.

    End a cell with the board to show it. The keys `u` and `r` undo and restart.

    Args:
        deal: The deal's number; by default a random one.
        agent: An agent whose preferences are shown on the legal moves: chances of winning for
            `search`, and action probabilities for a policy.
        game: A name, a `Layout` or a `Variant`; by default the agent's game, or TriPeaks.
        wrap: Whether Ace and King are neighbours; by default only in TriPeaks.
        play_on_king: Whether a card may be played on a King.

    Attributes:
        replay (Replay): The game so far.

    Examples:
        >>> from tripeaks_agents import load
        >>> from tripeaks_env.widget import Board
        >>> board = Board(deal=3, agent=load("ppo"))
        >>> board.replay.deal
        3
    """

    def __init__(
        self,
        deal: int | None = None,
        *,
        agent: Any = None,
        game: GameLike | None = None,
        wrap: bool | None = None,
        play_on_king: bool | None = None,
    ) -> None:
        agent = None if agent is None else as_agent(agent)
        variant = variant_for([agent] if agent else [], game, wrap, play_on_king)
        self.on_msg(self._receive)  # first, so that the answer comes after the move
        super().__init__(Game.dealt(variant, deal), agent)

    def _receive(self, _widget: Any, message: dict[str, Any], _buffers: Any) -> None:
        if (command := message.get("command")) in ("undo", "restart"):
            self._show(self._game.rewound(-1 if command == "undo" else 0))
        elif command in self._game.legal_actions:
            self._show(self._game.after(command))


class ReplayViewer(_Table):
    """Steps through a game in a Jupyter cell, with a slider.

    Args:
        replay: A `Replay`, its file, or a `Board`. A `review` adds its chart and verdict, and
            marks each mistake. A decision from `Diagnosis.worst` opens at that position.
        agent: An agent whose preferences are shown at each position.

    Attributes:
        move (int): How many moves have been made in the position shown. Set it to go there; a
            number that the game does not have raises `ValueError`.
        replay (Replay): The game up to that position.

    Examples:
        >>> from tripeaks_agents import evaluate
        >>> from tripeaks_env.widget import ReplayViewer
        >>> viewer = ReplayViewer(evaluate("greedy", 1).replay("greedy", 0))
        >>> viewer.move = 10
        >>> len(viewer.replay.actions)
        10
    """

    move = traitlets.Int(0).tag(sync=True)
    _last_move = traitlets.Int(0).tag(sync=True)
    _chart = traitlets.Dict().tag(sync=True)
    #: Mistakes and notable cards, each at the position that `move` gives.
    _marks: Any = traitlets.List().tag(sync=True)

    def __init__(self, replay: Any, *, agent: Any = None) -> None:
        review = replay if hasattr(replay, "notable_cards") else None
        decision = replay if hasattr(replay, "ratings") else None
        replay = review.game if review else getattr(replay, "replay", replay)
        self._whole = replay if isinstance(replay, Game) else Replay.load(replay)
        agent = None if agent is None else as_agent(agent)
        if agent and not agent.follows and agent.variant != self._whole.variant:
            raise InputError(f"this agent is for {agent.variant}, not {self._whole.variant}")
        self._decision = decision
        self._last_move = len(self._whole.actions)
        if review:
            self._marks = _marks_of(review)
            self._chart = {"curve": list(review.curve.items()), "verdict": review.verdict}
        if decision:
            self._marks = [_mistake(self._whole, decision.move, decision.best, decision.cost)]
            self.move = decision.move
        super().__init__(self._whole.rewound(self.move), agent)
        self.observe(lambda _: self._show(self._whole.rewound(self.move)), "move")

    @traitlets.validate("move")
    def _check_move(self, proposal: Any) -> int:
        return whole_number(proposal["value"], "move", 0, len(self._whole.actions))

    def _ratings(self, game: Game) -> dict[int, float]:
        if self._decision and len(game.actions) == self._decision.move and not self._agent:
            return self._decision.ratings
        return super()._ratings(game)

    def _status(self, game: Game) -> str:
        move = len(game.actions)
        moves = len(self._whole.actions)
        last = f"after {game.describe(game.actions[-1])}" if move else "the deal"
        notes = [mark["text"] for mark in self._marks if mark["move"] == move]
        return ". ".join(filter(None, [f"Move {move} of {moves}: {last}", *notes, outcome(game)]))


def _mistake(game: Game, move: int, better: int, cost: float) -> dict[str, Any]:
    """A mark for the position in which the choice was made, after `move` moves."""
    played = game.actions[move]
    text = (
        f"The next move, {game.describe(played)}, is a mistake: {game.describe(better)} "
        f"has a chance of winning that is {100 * cost:.1f} points higher"
    )
    return {"kind": "mistake", "move": move, "played": played, "better": better, "text": text}


def _marks_of(review: Any) -> list[dict[str, Any]]:
    marks = []
    for number, card, luck in review.notable_cards:
        kind = "lucky" if luck > 0 else "unlucky"
        text = f"{card} was {kind}: {100 * luck:+.0f} points against an average unseen card"
        marks.append({"kind": kind, "move": number, "text": text})
    return marks + [_mistake(review.game, m.number - 1, m.best, m.cost) for m in review.mistakes]
