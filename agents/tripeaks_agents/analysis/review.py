"""Why a game went as it did: what each move cost, and what each card was worth."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tripeaks_agents.analysis.judge import judge_for
from tripeaks_agents.store.descriptions import MAX_NODES
from tripeaks_env.checks import whole_number
from tripeaks_env.core.cards import card_name, ranks_of
from tripeaks_env.core.game import Game
from tripeaks_env.engine.observations import Observations
from tripeaks_env.envs.observer import observe
from tripeaks_env.replay import Replay

REVIEW_NODES = 10_000
_NOTABLE_LUCK = 0.05


class ReviewedMove(NamedTuple):
    """Chances of winning, as the search rates them from what was known at the time."""

    number: int  # from 1
    action: int
    chance: float
    best: int
    cost: float  # how much more `best` was worth


class ShownCard(NamedTuple):
    move: int  # the number of the move that showed it
    card: str
    luck: float


@dataclass(frozen=True, repr=False)
class Review:
    """What `review` returns. Its numbers are probabilities of winning, or changes in them.

    Attributes:
        game: The game.
        average: The probability of winning an average deal.
        opening_luck: How much better than that this deal's opening looked.
        knows_the_average: If not, `average` is this opening's probability, and its luck is 0.
        moves: For each move: its `number`, from 1; its `action`; its Q-value, `chance`; the `best`
            action; and its `cost`, which is how much higher the best action's Q-value was.
        cards: For each card that was shown: the `move` that showed it, the `card`, and its `luck`,
            which is the position's value with that card less the average over the unseen cards.
        judge: The name of what rated the moves.
        least_mistake: A smaller cost than this may be the judge's own error.
    """

    game: Game
    average: float
    opening_luck: float
    knows_the_average: bool
    moves: tuple[ReviewedMove, ...]
    cards: tuple[ShownCard, ...]
    judge: str
    least_mistake: float
    #: Before each move, the chance of winning after each legal action.
    ratings: tuple[dict[int, float], ...]

    @property
    def curve(self) -> dict[float, float]:
        """The chance of winning after each move. Half a move earlier stands the best that could
        be had: after the cards, before the choice."""
        points = {move.number - 0.5: move.chance + move.cost for move in self.moves}
        points |= {move.number: move.chance for move in self.moves}
        if not self.game.legal_actions:
            points[len(self.moves) + 0.5] = float(self.game.won)
        return dict(sorted(points.items()))

    @property
    def mistakes(self) -> list[ReviewedMove]:
        """The moves that cost at least one percentage point; with an exact judge, anything."""
        return [move for move in self.moves if move.cost >= self.least_mistake]

    @property
    def notable_cards(self) -> list[ShownCard]:
        """The cards whose luck, good or bad, was at least five percentage points."""
        return [card for card in self.cards if abs(card.luck) >= _NOTABLE_LUCK]

    @property
    def cost(self) -> float:
        """The sum of the costs of all moves."""
        return sum(move.cost for move in self.moves)

    @property
    def luck(self) -> float:
        """The sum of the luck of the opening and of all cards."""
        return self.opening_luck + sum(card.luck for card in self.cards)

    @property
    def verdict(self) -> str:
        """A summary in two lines: one on the play, and one on the cards."""
        play = f"Play: no move cost as much as a point; in all they cost {100 * self.cost:.1f}."
        if not self.cost:
            play = "Play: no move cost anything."
        if self.mistakes:
            worst = max(self.mistakes, key=lambda move: move.cost)
            play = (
                f"Play: the moves cost {100 * self.cost:.1f} points; the worst was move "
                f"{worst.number}, {self.game.describe(worst.action)}, which cost "
                f"{100 * worst.cost:.1f} against {self.game.describe(worst.best)}."
            )
        cards = f"Cards: their luck was {100 * self.luck:+z.1f} points"
        if self.cards:
            which, pick = ("best", max) if self.luck > 0 else ("worst", min)
            card = pick(self.cards, key=lambda card: card.luck)
            cards += f"; the {which} was {card.card} at move {card.move}, {100 * card.luck:+z.1f}"
        return f"{play}\n{cards}."

    def to_dict(self) -> dict[str, Any]:
        """Return what `tripeaks review --json` prints."""
        parts = {key: [each._asdict() for each in getattr(self, key)] for key in ("moves", "cards")}
        totals = {name: getattr(self, name) for name in ("opening_luck", "cost", "luck", "verdict")}
        return {"won": self.game.won, "judge": self.judge, **totals, **parts}

    def __repr__(self) -> str:
        opening = f"This opening: {self.average:.1%}."
        if self.knows_the_average:
            luck = f"{100 * self.opening_luck:+z.1f}"
            opening = f"An average deal: {self.average:.1%}. This opening: {luck}."
        lines = [
            f"Chances of winning as known at the time, judged by {self.judge}.",
            "Costs and luck are in percentage points.",
            "A card is its rank (T is ten) and its suit, with its position in brackets.",
            opening,
            "",
            f"move  {'':13} chance   cost  {'better':13}  cards shown, and their luck",
        ]
        for number, action, chance, best, cost in self.moves:
            shown = (f"{c.card} {100 * c.luck:+z.1f}" for c in self.cards if c.move == number)
            price = f"{100 * cost:.1f}" if cost >= 0.0005 else ""
            better = self.game.describe(best) if cost >= self.least_mistake else ""
            move = f"{number:4}  {self.game.describe(action):13} {chance:6.1%}"
            lines.append(f"{move}  {price:>5}  {better:13}  {', '.join(shown)}".rstrip())
        return "\n".join([*lines, "", self._balance(), self.verdict])

    def _balance(self) -> str:
        """Luck is measured one card deep, and moves by a deeper search, so a little is left."""
        end = list(self.curve.values())[-1] if self.moves else self.average + self.luck
        rest = end - (self.average - self.cost + self.luck)
        start = "average deal" if self.knows_the_average else "opening"
        return (
            f"In points: {start} {100 * self.average:.1f}, moves {-100 * self.cost:+z.1f}, "
            f"cards {100 * self.luck:+z.1f}, and {100 * rest:+z.1f} by which the judge revised "
            f"its estimates as it saw further, make {100 * end:.1f} at the end."
        )


def review(replay: Any, *, nodes: int = REVIEW_NODES, judge: Any = None) -> Review:
    """Explain one game: what each move cost, and how lucky each card was.

    Moves are judged from only what the player knew at the time.

    Args:
        replay: A `Replay`, its file, or a widget such as `Board`, for its game so far.
        nodes: How many network evaluations the search may take for each move.
        judge: What rates the moves, as for `diagnose`.

    Returns:
        The review. Print it for a table, or give it to `ReplayViewer` or `plots.review`.

    Examples:
        >>> from tripeaks_agents import evaluate, review
        >>> reviewed = review(evaluate("greedy", 1).replay("greedy", 0))
        >>> len(reviewed.mistakes) > 0
        True
    """
    game = Replay.given(replay)
    judge = judge_for(game.variant, "a review", judge)
    nodes = whole_number(nodes, "nodes", 0, MAX_NODES)
    _ = game.state  # checks every move
    (luck,) = judge.luck_by_place([ranks_of(game.deck)], [[*game.actions, -1]], 1).tolist()
    average = judge.average_opening()
    moves = []
    cards = []
    ratings = []
    for number, (before, after) in enumerate(pairwise(game.history()), 1):
        position = Observations.of(*observe(before), game.variant)
        action = after.actions[-1]
        chances, chance, best, cost = judge.rate(position, np.array([action]), nodes)
        moves.append(ReviewedMove(number, action, chance.item(), best.item(), cost.item()))
        ratings.append({legal: chances[0, legal].item() for legal in before.legal_actions})
        hidden, still = ({*each.face_down, *each.in_stock} for each in (before, after))
        for place in sorted(hidden - still):
            cards.append(ShownCard(number, card_name(game.deck[place]), luck[place]))
    return Review(
        game,
        average=luck[game.draw] if average is None else average,
        opening_luck=0.0 if average is None else luck[game.draw] - average,
        knows_the_average=average is not None,
        moves=tuple(moves),
        cards=tuple(cards),
        judge=judge.name,
        least_mistake=judge.least_mistake,
        ratings=tuple(ratings),
    )
