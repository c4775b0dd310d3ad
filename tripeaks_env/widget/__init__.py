"""The board in a Jupyter cell: to play on, or to step through a replay."""

import base64
import math
import os
import pkgutil
import traceback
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

# The function that makes an agent of a name, a folder or an SB3 model. It is given by name, as
# Gymnasium's entry points are, so that this package needs `tripeaks_agents` only for such an agent.
_RESOLVER = "tripeaks_agents.players.loading:resolve"

# Once its kernel has gone, a saved widget shows only "model not found". So a picture of the board
# is saved as the output before it. This style hides that error, or the picture if the widget works.
_STILL = """<div class="tripeaks-still tripeaks-still-{id}"><p><b>This is only a picture. Run the
cell to use the board.</b></p><img alt="The board" src="{image}" style="opacity: 0.7"></div><style>
.jp-OutputArea-child:has(.tripeaks-still) + :not(:has(.tripeaks)),
.jp-OutputArea-child:has(.tripeaks-still):has(+ * .tripeaks) {{ display: none; }}</style>"""


class _Table(anywidget.AnyWidget):
    """The browser gets the picture and where to put buttons: never a hidden card."""

    _esm = Path(__file__).with_name("table.js").read_text("utf-8")
    _css = Path(__file__).with_name("table.css").read_text("utf-8")
    _view = traitlets.Dict().tag(sync=True)
    #: How many of the browser's messages have been dealt with. It tells a live kernel by this.
    _answers = traitlets.Int(0).tag(sync=True)

    def __init__(self, game: Game, agent: Agent | None) -> None:
        super().__init__()
        self._agent = agent and agent.playing(game.variant)
        if self._agent:
            self._agent.check_that_it_rates()
        self._show(game)
        self.on_msg(self._receive)

    @property
    def replay(self) -> Replay:
        """The game up to the position shown."""
        return Replay.of(self._game)

    def _receive(self, _widget: Any, message: dict[str, Any], _buffers: Any) -> None:
        try:
            self._obey(message.get("command"))
        finally:  # even after an interrupt, since the browser takes no click until it is answered
            self._answers += 1

    def _obey(self, command: Any) -> None:
        """Carry out a click or a key."""

    def _show(self, game: Game) -> None:
        try:
            ratings = self._ratings(game)
        except KeyboardInterrupt:
            self._draw(game, {}, "The agent was interrupted, so this position has no ratings.")
            raise
        except Exception as error:  # after a click, no cell is running that could show it
            self._draw(game, {}, f"The agent failed at this position:\n{_account_of(error)}")
        else:
            self._draw(game, ratings)

    def _draw(self, game: Game, ratings: dict[int, float], error: str = "") -> None:
        self._game = game
        table = scene(game)
        liking = {action: 0.0 if abs(r) < _LEAST_RATING else r for action, r in ratings.items()}
        spots = *table.board.values(), table.stock, table.waste
        self._view = {
            "image": "data:image/png;base64," + base64.b64encode(png(game)).decode(),
            "status": self._status(game),
            "id": self.model_id,
            "deal": "A given deck" if game.deal is None else f"Deal {game.deal}",
            "counts": f"stock {game.state.stock}, cards left {game.cards_left}",
            "moves": len(game.actions),
            "can_go_back": self._can_go_back(),
            "error": error,
            "sizes": [table.width, table.height, CARD_WIDTH, CARD_HEIGHT],
            "meaning": self._meaning(),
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

    def _can_go_back(self) -> bool:
        return bool(self._game.actions)

    def _ratings(self, game: Game) -> dict[int, float]:
        ratings = self._agent.ratings(game) if self._agent else {}
        if not all(map(math.isfinite, ratings.values())):
            raise InputError(f"its preferences for the legal moves must be numbers, not {ratings}")
        return ratings

    def _meaning(self) -> str | None:
        return self._agent.preference if self._agent else None

    def _ipython_display_(self) -> None:
        bundle: Any = self._repr_mimebundle_()
        image = self._view["image"]
        text = {"text/plain": repr(self._game)}
        html = _STILL.format(id=self.model_id, image=image)
        display({"text/html": html, "image/png": image.partition(",")[2]} | text, raw=True)
        display(bundle[0] | text, metadata=bundle[1], raw=True)


class Board(_Table):
    """A game to play in a Jupyter cell. Click a card to play it, or the stock to draw.

    End a cell with the board to show it. The key `r` restarts, and `u` undoes a move or a restart.

    Args:
        deal: The deal's number; by default a random one.
        agent: An agent as for `evaluate`: a name, a folder, an SB3 model or an object with `act`.
            Its preferences are shown on the legal moves: chances of winning for `"search"`, and
            action probabilities for a policy.
        game: A name, a `Layout` or a `Variant`; by default the agent's game, or TriPeaks.
        wrap: Whether Ace and King are neighbours; by default only in TriPeaks.
        play_on_king: Whether a card may be played on a King.

    Attributes:
        replay (Replay): The game so far.

    Examples:
        >>> from tripeaks_env.widget import Board
        >>> board = Board(deal=3, agent="ppo")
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
        agent = _agent_from(agent)
        variant = variant_for([agent] if agent else [], game, wrap, play_on_king)
        self._earlier: list[Game] = []
        super().__init__(Game.dealt(variant, deal), agent)

    def _obey(self, command: Any) -> None:
        game = self._game
        if command == "undo" and self._earlier:
            self._show(self._earlier.pop())
        elif command in game.legal_actions or (command == "restart" and game.actions):
            self._earlier.append(game)
            self._show(game.rewound(0) if command == "restart" else game.after(command))

    def _can_go_back(self) -> bool:
        return bool(self._earlier)


class ReplayViewer(_Table):
    """Steps through a game in a Jupyter cell, with a slider.

    Args:
        replay: A `Replay`, its file, or a `Board`. A `review` adds its ratings, chart and verdict,
            and marks each mistake. A decision from `Diagnosis.worst` opens at that position.
        agent: An agent, as for `Board`, whose preferences are shown at each position. Where a
            review or a decision has ratings of its own, those are shown, to agree with its marks.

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
        decision = replay if hasattr(replay, "ratings") and not review else None
        self._whole = review.game if review else _game_in(replay)
        agent = _agent_from(agent)
        if agent and not agent.follows and agent.variant != self._whole.variant:
            raise InputError(f"this agent is for {agent.variant}, not {self._whole.variant}")
        #: The ratings of a review or a decision, by the number of moves made before them.
        self._own_ratings: dict[int, dict[int, float]] = {}
        self._last_move = len(self._whole.actions)
        if review:
            self._own_ratings = dict(enumerate(review.ratings))
            self._marks = _marks_of(review)
            self._chart = {"curve": list(review.curve.items()), "verdict": review.verdict}
        if decision:
            self._own_ratings = {decision.move: decision.ratings}
            self._marks = [_mistake(self._whole, decision.move, decision.best, decision.cost)]
            self.move = decision.move
        super().__init__(self._whole.rewound(self.move), agent)
        self.observe(lambda _: self._show(self._whole.rewound(self.move)), "move")

    @traitlets.validate("move")
    def _check_move(self, proposal: Any) -> int:
        return whole_number(proposal["value"], "move", 0, len(self._whole.actions))

    def _ratings(self, game: Game) -> dict[int, float]:
        return self._own_ratings.get(len(game.actions)) or super()._ratings(game)

    def _meaning(self) -> str | None:
        is_own = len(self._game.actions) in self._own_ratings
        return "the chance of winning after it" if is_own else super()._meaning()

    def _status(self, game: Game) -> str:
        """A position goes by the number of the move that is made in it, as on a `Board`."""
        made = len(game.actions)
        actions = self._whole.actions
        now = f"After move {made}, the last"
        if made < len(actions):
            now = f"Move {made + 1} of {len(actions)}: {game.describe(actions[made])}"
        notes = [mark["text"] for mark in self._marks if mark["move"] == made]
        return ". ".join(filter(None, [now, *notes, outcome(game)]))


def _agent_from(source: Any) -> Agent | None:
    if source is None:
        return None
    if hasattr(source, "act"):
        return as_agent(source)
    resolve = pkgutil.resolve_name(_RESOLVER)
    return resolve(type(source).__name__, source, usual={}, trust_pickle=False)


def _game_in(source: Any) -> Game:
    game = getattr(source, "replay", source)
    if isinstance(game, Game):
        return game
    if isinstance(game, str | os.PathLike):
        return Replay.load(game)
    raise InputError(
        f"ReplayViewer shows one game, and cannot take {type(source).__name__}. Pass "
        "results.replay(agent, deal), one decision such as diagnosis.worst()[0], a review, "
        "a Board, or a replay or its file"
    )


def _account_of(error: Exception) -> str:
    """An error's message; and unless it is a refusal of ours, the line that raised it."""
    if isinstance(error, InputError):
        return str(error)
    return "".join(traceback.format_exception(error, limit=-1, chain=False)[1:])


def _mistake(game: Game, move: int, better: int, cost: float) -> dict[str, Any]:
    """A mark for the position in which the choice was made, after `move` moves."""
    played = game.actions[move]
    text = (
        f"Move {move + 1} is a mistake: {game.describe(better)} "
        f"has a chance of winning that is {100 * cost:.1f} points higher"
    )
    return {"kind": "mistake", "move": move, "played": played, "better": better, "text": text}


def _marks_of(review: Any) -> list[dict[str, Any]]:
    marks = []
    for number, card, luck in review.notable_cards:
        kind = "lucky" if luck > 0 else "unlucky"
        text = (
            f"Move {number} showed {card}, which was {kind}: "
            f"{100 * luck:+.0f} points against an average unseen card"
        )
        marks.append({"kind": kind, "move": number, "text": text})
    return [_mistake(review.game, m.number - 1, m.best, m.cost) for m in review.mistakes] + marks
