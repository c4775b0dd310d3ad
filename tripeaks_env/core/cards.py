"""Cards are numbers: 0-51 are Ac 2c … Ks, and 52-64 are A … K with no suit given."""

DECK_SIZE = 52
RANKS = 13
ACE, KING = 1, 13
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


def make_card(rank: int, suit: int = NO_SUIT) -> int:
    return suit * RANKS + rank - 1


def card_name(card: int) -> str:
    suit = suit_of(card)
    return RANK_LETTERS[rank_of(card) - 1] + SUIT_LETTERS[suit : suit + 1]


def deck_text(deck: Deck) -> str:
    return " ".join(map(card_name, deck))
