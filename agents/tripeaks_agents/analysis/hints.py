"""Advice on a position that a player types in."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from tripeaks_agents.analysis.buried import guess_buried
from tripeaks_agents.analysis.judge import judge_for, variant_judged
from tripeaks_agents.store.descriptions import MAX_NODES
from tripeaks_env.checks import InputError, whole_number
from tripeaks_env.core.cards import RANKS, card_name, has_suit, rank_of
from tripeaks_env.core.information import InfoState, check_board, hidden_places, learn
from tripeaks_env.core.rules import Rules, legal_actions
from tripeaks_env.core.variants import GameLike, Variant
from tripeaks_env.engine.observations import Observations
from tripeaks_env.notation import normalise, typed_cards
from tripeaks_env.render import card_label, numbered_text

HINT_NODES = 40_000
_GUESSES = 48
_SHARES_OF_THE_BUDGET = 16  # so a hint with guesses may take three times the nodes
_FACE_DOWN = -2
_GONE = -3
_MARK = re.compile(r"(\?+|#+|[.\-_–—]+|\b[xX]+\b)")


class Hint(NamedTuple):
    """A legal move, as `hint` returns it.

    Attributes:
        action: The move as an action of the environment.
        move: The move in words, such as "play 8 (21)".
        chance: The estimated probability of winning after it. If some of the seen cards were not
            given, it is the mean over guesses at them.
        low: The lowest such probability among the guesses; with none to make, `chance`.
        high: The highest.
    """

    action: int
    move: str
    chance: float
    low: float
    high: float

    def __repr__(self) -> str:
        return f"<Hint: {self.move}, {self.chance_in_words}>"

    @property
    def chance_in_words(self) -> str:
        """As "64.2%", or as "55% to 71%" if it depends on cards that were not given."""
        if self.low == self.high:
            return f"{self.chance:.1%}"
        return f"{self.low:.0%} to {self.high:.0%}"


def hint(
    board: str | Iterable[Any],
    waste: str | int,
    stock: int,
    seen: str | Iterable[Any] = (),
    *,
    wrap: bool | None = None,
    nodes: int = HINT_NODES,
    game: GameLike | None = None,
    judge: Any = None,
) -> list[Hint]:
    """Estimate the probability of winning after each legal move, in a position that you type in.

    Args:
        board: The positions from the top row down, as text or a list: a card, `?` if it is face
            down, or `.` if it is gone. Suits are optional.
        waste: The card on top of the waste.
        stock: How many cards are left to draw.
        seen: The cards under the top of the waste, in any order. If some are left out, each move
            gets a range, from `low` to `high`, over the cards that may have gone.
        wrap: Whether Ace and King are neighbours; by default only in TriPeaks.
        nodes: How many network evaluations the search may take.
        game: A name such as `"golf"`, or a `Variant`; by default the judge's game, or TriPeaks.
        judge: What rates the moves, as for `diagnose`.

    Returns:
        The legal moves, the best first.

    Examples:
        >>> from tripeaks_agents import hint
        >>> board = "? " * 18 + "J 4 A 8 4 2 8 6 8 ."
        >>> moves = hint(board, waste="7", stock=22, seen="9 8")
        >>> sorted(move.action for move in moves)
        [21, 24, 25, 26, 28]
    """
    variant = variant_judged(judge, game, wrap)
    rules = variant.rules
    stock = whole_number(stock, "the stock count", 0, rules.stock_size)
    nodes = whole_number(nodes, "nodes", 0, MAX_NODES)
    judge = judge_for(variant, "a hint", judge)
    cards = _read_board(board, variant)
    tops = _read(waste, "waste")
    buried = _read(seen, "seen")
    if len(tops) != 1 or min(tops + buried) < 0:
        raise InputError("the waste is one face-up card, and the seen cards are all face up")
    room = cards.count(_GONE) + rules.stock_size - stock
    same = [card for card in buried if rank_of(card) == rank_of(tops[0])]
    if len(buried) == room + 1 and same:  # the top card was listed with the others
        buried.remove(tops[0] if tops[0] in same else same[-1])
    if len(buried) > room:
        raise InputError(f"{len(buried)} cards are seen, but only {room} lie under the waste")
    pool = _not_shown([card for card in cards if card >= 0] + tops + buried, variant)

    ranks = [rank_of(card) if card >= 0 else 0 for card in cards]
    face_down = [card == _FACE_DOWN for card in cards]
    state = InfoState()
    learn(rules, state, (ranks, face_down, [0] * RANKS), rank_of(tops[0]), stock)
    check_board(rules, state)
    legal = legal_actions(rules, state)
    mask = [legal >> action & 1 for action in range(rules.size + 1)]

    rng = np.random.default_rng(0)
    guesses = _GUESSES if len(buried) < room else 1
    known = _by_rank(map(rank_of, buried))
    counts = [
        _guess_unseen(rules, state, pool, known, rng)[1 : rules.ranks + 1] for _ in range(guesses)
    ]
    given = {"ranks": ranks, "face_down": face_down, "waste_top": state.top, "stock_count": stock}
    obs = {key: [value] * guesses for key, value in given.items()}
    positions = Observations.of(obs, {"unseen": counts, "action_mask": [mask] * guesses}, variant)
    chances = judge.chances(positions, nodes // min(guesses, _SHARES_OF_THE_BUDGET))
    hints = []
    for action in np.flatnonzero(mask).tolist():
        move = "draw" if action == rules.size else f"play {card_name(cards[action])} ({action})"
        own = chances[:, action]
        hints.append(Hint(action, move, float(own.mean()), float(own.min()), float(own.max())))
    return sorted(hints, key=lambda each: -each.chance)


def board_as_read(board: str, variant: Variant) -> str:
    marks = {_FACE_DOWN: "###", _GONE: "."}
    labels = [marks.get(card) or card_label(card) for card in _read_board(board, variant)]
    return numbered_text(variant.layout, labels)


def _guess_unseen(
    rules: Rules, state: InfoState, pool: np.ndarray, seen: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """`pool` is all that is neither in sight nor given as `seen`."""
    missing = pool.sum() - hidden_places(rules, state).bit_count()
    if not missing:
        return pool
    guessed = np.maximum(guess_buried(rules, state, pool + seen, rng) - seen, 0)
    return pool - rng.multivariate_hypergeometric(guessed, missing)


def _by_rank(ranks: Iterable[int]) -> np.ndarray:
    return np.bincount(np.fromiter(ranks, np.int64), minlength=RANKS + 1)


def _read(typed: Any, what: str) -> list[int]:
    if isinstance(typed, Iterable) and not isinstance(typed, str):
        typed = " ".join(map(str, typed))
    cards: list[int] = []
    for index, part in enumerate(_MARK.split(normalise(str(typed)))):
        if index % 2:  # "??" is one card, as wide as "Qh"; "???" or "..." are several
            mark = _FACE_DOWN if part[0] in "?#" else _GONE
            cards += [mark] * (1 if len(part) == 2 or part[0] == "#" else len(part))
            continue
        try:
            cards += typed_cards(part)
        except InputError as error:
            raise InputError(f"{what}: {error}, '?' or '.'") from None
    return cards


def _read_board(board: Any, variant: Variant) -> list[int]:
    layout = variant.layout
    lines = re.split(r"[\r\n/|]", board) if isinstance(board, str) else [board]
    rows = [row for line in lines if (row := _read(line, "board"))]
    lengths = [len(row) for row in layout.rows]
    if [len(row) for row in rows[::-1]] == lengths != lengths[::-1]:
        rows.reverse()
    cards = [card for row in rows for card in row]
    if len(cards) != layout.size:
        raise InputError(
            f"the board has {len(cards)} positions, not {layout.size}: type rows of "
            f"{', '.join(map(str, lengths))}, with spaces between, "
            "'?' for face down and '.' for gone"
        )
    return cards


def _not_shown(shown: list[int], variant: Variant) -> np.ndarray:
    """The rest of the deck, by rank."""
    for card, copies in Counter(filter(has_suit, shown)).items():
        if copies > 1:
            raise InputError(f"{card_name(card)} appears twice")
    counts = _by_rank(map(rank_of, shown))
    in_the_deck = _by_rank(variant.rules.unshuffled)
    for card in shown:
        rank = rank_of(card)
        if counts[rank] > in_the_deck[rank]:
            raise InputError(
                f"{counts[rank]} cards have rank {card_name(card)[0]}: "
                f"the deck has {in_the_deck[rank]}"
            )
    return in_the_deck - counts
