"""Cards are numbers: 0-51 are Ac 2c … Ks, and 52-64 are A … K with no suit given."""

from functools import cache

from tripeaks_env.checks import InputError

__all__ = [
    "ACE",
    "DECK_SIZE",
    "KING",
    "RANKS",
    "SUITS",
    "Deck",
    "card_name",
    "deck_from_text",
    "deck_text",
    "has_suit",
    "make_card",
    "new_deck",
    "rank_of",
    "ranks_of",
]

#: Of the standard deck, and so the room that arrays have. A game's own are in its `Rules`.
DECK_SIZE = 52
RANKS = 13
SUITS = 4
ACE = 1
KING = 13
RANK_LETTERS = "A23456789TJQK"
SUIT_LETTERS = "cdhs"
NO_SUIT = 4

Deck = tuple[int, ...]


def rank_of(card: int) -> int:
    return card % RANKS + 1


def ranks_of(deck: Deck) -> bytearray:
    return bytearray(deck).translate(_RANK_OF)


_RANK_OF = bytes(map(rank_of, range(256)))


def suit_of(card: int) -> int:
    return card // RANKS


def has_suit(card: int) -> bool:
    return 0 <= card < DECK_SIZE


def make_card(rank: int, suit: int = NO_SUIT) -> int:
    return suit * RANKS + rank - 1


@cache
def new_deck(ranks: int = RANKS, suits: int = SUITS) -> Deck:
    """Before it is shuffled. A smaller deck has the lowest ranks of the first suits."""
    return tuple(make_card(rank, suit) for suit in range(suits) for rank in range(1, ranks + 1))


def card_name(card: int) -> str:
    suit = suit_of(card)
    return RANK_LETTERS[rank_of(card) - 1] + SUIT_LETTERS[suit : suit + 1]


_NAMES = [card_name(card) for card in range(DECK_SIZE + RANKS)]


def deck_text(deck: Deck) -> str:
    return " ".join(map(_NAMES.__getitem__, deck))


def deck_from_text(text: object, new: Deck = new_deck()) -> Deck:
    """The strict inverse of `deck_text`, for files of our own."""
    if not isinstance(text, str):
        raise InputError(f"a deck is text, not {text!r:.30}")
    names = {name: card for card, name in enumerate(_NAMES)}
    if unknown := set(text.split()) - names.keys():
        raise InputError(f"its deck has {min(unknown)!r:.30}, which is not a card")
    return checked_deck(tuple(map(names.__getitem__, text.split())), new)


def checked_deck(deck: Deck, new: Deck) -> Deck:
    """A shuffle of the `new` deck, in which any card may lack its suit."""
    suited = list(filter(has_suit, deck))
    if len(deck) != len(new) or not 0 <= min(deck) <= max(deck) < DECK_SIZE + RANKS:
        raise InputError(f"its deck is not {len(new)} cards")
    has_its_ranks = sorted(ranks_of(deck)) == sorted(ranks_of(new))
    if len(set(suited) & set(new)) < len(suited) or not has_its_ranks:
        raise InputError("its deck has a card twice, or not as many of each rank as it should")
    return deck
