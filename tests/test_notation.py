import csv
import io
import json
import pprint
import random
import re
import textwrap
import tracemalloc
from itertools import compress, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

import referee
from helpers import SHARED, needs_shared, tripeaks
from tripeaks_env.core.cards import card_name
from tripeaks_env.core.layouts import GOLF, TRIPEAKS
from tripeaks_env.notation import parse_deck, read_deck_file
from tripeaks_env.notation.order import ORDERS

SYMBOLS = str.maketrans("cdhs", "♣♦♥♠")
SUITS = {"c": "Clubs", "d": "Diamonds", "h": "Hearts", "s": "Spades"}
RANKS = {"A": "Ace", "T": "10", "J": "Jack", "Q": "Queen", "K": "King"}

SPELLINGS = [
    str,
    str.upper,
    str.lower,
    lambda card: card.replace("T", "10"),
    lambda card: card.replace("T", "0"),
    lambda card: card[1].upper() + card[0].replace("T", "10"),
    lambda card: card.translate(SYMBOLS) + "\ufe0f",
    lambda card: card[0],
    lambda card: card[0].replace("T", "0"),
    lambda card: str(referee.rank(card)),
]


def rows(cards):
    return [" ".join(cards[a:b]) for a, b in ((0, 3), (3, 9), (9, 18), (18, 28))]


def table(*lines):
    text = io.StringIO()
    csv.writer(text).writerows(lines)
    return text.getvalue()


FORMS = [
    *(
        separator.join
        for separator in (" ", ",", ";", "\t", " | ", "-", "/", "\n", "\r", ":", ". ")
    ),
    "\u00a0".join,
    json.dumps,
    pprint.pformat,
    lambda c: str(tuple(c)),
    lambda c: textwrap.fill(" ".join(c), 37),
    lambda c: "# my deck\n" + " ".join(c) + "  # a hard one, 2 tries\n// the end",
    lambda c: "Daily challenge, 3 March\n2026-03-03 12:30\n\n" + " ".join(c),
    lambda c: "A deal as Jack had it\n=====\nCan it be won?\n" + " ".join(c) + "\nThat is all.",
    lambda c: " ".join(f"\x1b[1;31m{card}\x1b[0m" for card in c),
    lambda c: "Deal 7\n" + " ".join(c),
    lambda c: "Board 5\n" + " ".join(c),
    lambda c: "My first deck, as read:\n" + " ".join(c),
    lambda c: table(["card", "pos"], *sorted((card, at) for at, card in enumerate(c))),
    lambda c: "Base: {3}\nRow 3: {2}\nRow 2: {1}\nPeaks: {0}\n".format(*rows(c)) + " ".join(c[28:]),
    lambda c: "Deal #12: " + " ".join(c),
    lambda c: "Seed: 7\nDate: 3 March\nDeck: " + " ".join(c),
    lambda c: "1. " + " ".join(c),
    lambda c: "\n".join(f"{i}) {card}" for i, card in enumerate(c, 1)),
    lambda c: "\n".join(f"Card {i}: {card}" for i, card in enumerate(c, 1)),
    lambda c: "card\n" + "\n".join(c),
    lambda c: table([f"c{i}" for i in range(1, 53)], c),
    lambda c: table(["", *range(52)], [0, *c]),
    lambda c: table(["id", "deck"], [1, " ".join(c)]),
    lambda c: json.dumps({"id": 5, "name": "my deal", "deck": c}),
    lambda c: json.dumps({"stock": c[29:], "waste": c[28], "board": c[:28]}, indent=1),
    lambda c: "\n".join([*rows(c), c[28], " ".join(c[29:])]),
    lambda c: "\n".join([*rows(c)[::-1], " ".join(c[29:]), c[28]]),
    lambda c: "\n".join([f"Waste {c[28]}", "Stock (23 cards):", " ".join(c[29:]), *rows(c)[::-1]]),
    lambda c: "\n".join([*(f"Row {i}: {r}" for i, r in enumerate(rows(c), 1)), "Stock", *c[28:]]),
    lambda c: f"Board: {' '.join(c[:28])} Stock: {' '.join(c[29:])} Waste: {c[28]}",
]


def ranks(deck):
    return [card_name(card)[0] for card in deck]


@pytest.mark.parametrize("form", range(len(FORMS)))
@pytest.mark.slow
def test_every_form_with_every_spelling(form):
    for deal in range(15):
        deck = referee.deck_of(deal)
        for spell in SPELLINGS:
            text = FORMS[form]([spell(card) for card in deck])
            assert ranks(parse_deck(text)) == [card[0] for card in deck], text


@pytest.mark.parametrize(
    "write",
    [
        "".join,
        lambda c: "".join(c).replace("T", "10"),
        lambda c: ", ".join(f"{RANKS.get(r, r)} of {SUITS[s]}" for r, s in c),
        lambda c: table(["rank", "suit"], *c),
        lambda c: table(["", "card"], *enumerate(c)),
        lambda c: table(["monday", *c, "won", 14]),
        lambda c: "7\n" + "\n".join(c),
    ],
)
def test_suits_are_kept(write):
    deck = referee.deck_of(0)
    assert list(map(card_name, parse_deck(write(deck)))) == deck


@given(st.integers(0, 999), st.integers(20, 90), st.sampled_from(["", " ", ","]))
def test_lines_wrapped_inside_a_card(deal, width, separator):
    deck = referee.deck_of(deal)
    text = "\n".join(re.findall(f".{{1,{width}}}", separator.join(deck).replace("T", "10")))
    assert list(map(card_name, parse_deck(text))) == deck


@pytest.mark.parametrize(
    "encoding", ["utf-8-sig", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", "cp1252"]
)
def test_encodings(encoding):
    deck = referee.deck_of(1)
    text = "Café – décembre\r\n" + "\u00a0".join(deck) + "\r\n\x1a"
    assert (
        list(map(card_name, parse_deck(("\ufeff" * ("e" in encoding) + text).encode(encoding))))
        == deck
    )


@pytest.mark.parametrize("separator", [" ", "\n"])
@pytest.mark.parametrize("chosen", list(product([False, True], repeat=4)))
def test_every_combination_of_orders(chosen, separator, tmp_path):
    deck, order = referee.deck_of(2), list(compress(ORDERS, chosen))
    board = rows(deck)[::-1] if "base-first" in order else rows(deck)
    stock = deck[:28:-1] if "stock-reversed" in order else deck[29:]
    piles = [" ".join(stock + deck[28:29] if "waste-last" in order else deck[28:29] + stock)]
    (tmp_path / "deck").write_text(
        separator.join(piles + board if "board-last" in order else board + piles)
    )
    assert [list(map(card_name, d)) for d in read_deck_file(tmp_path / "deck", order=order)] == [
        deck
    ]


@pytest.mark.parametrize("heading", ["Pile", "Stock", "Drawpile"])
def test_an_option_and_a_label_that_say_the_same_give_the_same_deck(heading, tmp_path):
    deck, path = referee.deck_of(2), tmp_path / "deck.txt"
    for name, order in [
        ("Stock, next card last", ""),
        (heading, "stock-reversed"),
        (heading, "stock-reversed,board-last"),
    ]:
        path.write_text(f"{name}:\n{' '.join(deck[:27:-1])}\n\nBoard:\n" + "\n".join(rows(deck)))
        assert [list(map(card_name, d)) for d in read_deck_file(path, order=order or ())] == [deck]
    path.write_text(f"Board: {' '.join(deck[:28])}\n{heading}: {' '.join(deck[28:])}")
    with pytest.raises(ValueError, match="contradict the order board-last"):
        list(read_deck_file(path, order="board-last"))


@pytest.mark.parametrize(
    "title",
    ["Tri Peaks, Tuesday", "My first TriPeaks game", "# the stock is so unkind", "Top score"],
)
def test_a_title_that_names_no_pile_is_passed_over(title):
    assert parse_deck(f"{title}\n{DECK}") == parse_deck(DECK)


@given(
    st.integers(0, 51),
    st.sampled_from(SPELLINGS),
    st.sampled_from(["", "Zx", "oops", "??", "14"]),
    st.sampled_from([" ", "\n"]),
)
def test_a_damaged_deck_is_never_passed_over(at, spell, damage, separator):
    good, bad = ([spell(card) for card in referee.deck_of(deal)] for deal in (1, 2))
    bad[at] = damage
    for decks in ((bad, good), (good, bad)):
        with pytest.raises(ValueError, match=r"line \d+"):
            parse_deck("\n".join(separator.join(deck) for deck in decks))


DECK = " ".join(referee.deck_of(0))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no cards"),
        (DECK + " 8s", "53 cards, not 52; extra: 8s"),
        (DECK.replace("Jh", "8s"), "line 1, card 2: 8s appears twice"),
        (DECK.replace(" Jh", "\nZx").replace(" ", "\n"), "line 2, card 2: 'Zx' is not a card"),
        (DECK.replace(" ", "").replace("Jh", "Zh") + "\n" + DECK, "line 1, card 2: 'Z' is not"),
        ("8s Jh 9c\n" + DECK, "line 1: the deck has 3 cards"),
        ("Zx " * 52 + "\n" + DECK, "line 1, card 1: 'Zx'"),
        (re.sub("[cdhs]", "", DECK).replace("J", "0", 1), "card 2: '0' is ambiguous"),
        (DECK[:86] + "\nStock: " + DECK[87:-3] + "\nWaste: Th", "labels put"),
        (DECK[3:] + "\n" + DECK[3:], "line 1: the deck has 51 cards"),
        (",".join(sorted(f"card{i}" for i in range(52))) + "\n" + DECK, "under a table"),
        (DECK[:84] + "\nPioche\n" + DECK[84:], "line 2, card 29: 'Pioche' is not a card, nor"),
        ("The stock is listed backwards\n" + DECK, "line 1, card 1: 'The stock is"),
        (DECK[:87] + "\nStock (22 cards)\n" + DECK[87:], "line 3: .* count"),
        (json.dumps({"deck": DECK, "stockOrder": "reversed"}), "'stockOrder' may say"),
        (json.dumps({"hand": DECK[87:], "board": DECK[:84]}), "'hand' may say"),
        (table(["slot", "card"], *enumerate(DECK.split())), "line 3: 'slot' varies"),
        (table(["position", "card"], *zip([0, *range(51)], DECK.split(), strict=True)), "repeat"),
        ("Column 1: " + DECK[:84] + "\nStock: " + DECK[84:], "not tripeaks's shape"),
        ("[" * 900 + "]" * 900, "nested more than"),
        (json.dumps({"format": "tripeaks-replay", "deck": DECK}), "not a file of decks"),
        ("stock waste board\n" + DECK, "'stock waste board' is not"),
        (json.dumps({"game": "Golf", "deck": DECK}), "deck of Golf, not of tripeaks"),
        (DECK + "\n" + "\0" * 156 + DECK, "line 2: NUL"),
        ("x," + "x" * 200_000, "no cards were found"),
        (DECK.encode("utf-16-le"), "without its byte-order mark"),
        *(
            (form(note), "not understood|that is understood")
            for note in (
                "Waste card is at the end",
                "The stock is upside down",
                "Turn the pile over",
                "Read right to left",
                "Typed from the bottom up",
            )
            for form in (f"{{}}\n{DECK}".format, lambda x: json.dumps({"note": x, "deck": DECK}))
        ),
        (DECK + "\n" + DECK, "more than one deck"),
        (b"PK\x03\x04\x14\0\0\0\x08\0\x9c\x81\xff", "not a text file"),
    ],
)
def test_messages(text, message):
    with pytest.raises(ValueError, match=message):
        parse_deck(text)


def test_a_long_file_takes_little_more_memory_than_its_text(tmp_path):
    path = tmp_path / "decks.txt"
    path.write_text((DECK + "\n") * 5_000)
    next(read_deck_file(path))  # imports
    tracemalloc.start()
    count = sum(1 for _ in read_deck_file(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 5_000
    assert peak < 4 * path.stat().st_size


@needs_shared
@pytest.mark.slow
def test_the_outside_samples():
    def read(pattern, **keywords):
        found = {
            path.name: list(map(ranks, read_deck_file(path, **keywords)))
            for path in SHARED.glob(pattern)
        }
        assert found
        return found

    def deal(number):
        return [card[0] for card in referee.deck_of(number)]

    for folder, deals in (
        ("typed", [0]),
        ("structured", [0]),
        ("several", [0, 1, 2]),
        ("other", [6]),
    ):
        found = read(f"{folder}/*")
        assert found == {name: list(map(deal, deals)) for name in found}
    assert read("golf/*", layout=GOLF) == {
        "pysol.txt": [deal(0)],
        "solvitaire.json": [deal(0)],
        "deal-2-winnable.txt": [deal(2)],
        "deal-5-lost.txt": [deal(5)],
    }
    for name, order in (
        ("pile-bottom-first", "stock-reversed"),
        ("stock-before-board", "board-last"),
        ("stockpile-wastepile", ()),
    ):
        assert list(read(f"order/{name}.txt", order=order).values()) == [[deal(3)]]
    for path in (*SHARED.glob("order/note-*"), *(SHARED / "refused").iterdir()):
        message = tripeaks("solve", path, status=2).stderr
        assert ("line 2: NUL" if "nul" in path.name else "line 1") in message
        assert "zeros" not in path.name or "unknown card, and there are 18" in message


NAMES = {
    "board": ["Board", "tableau", "THE PEAKS", "boardCards", "Layout"],
    "waste": ["Waste", "discard pile", "wasteCard", "Foundation", "waste_top"],
    "stock": ["Stock", "Draw pile", "stock_cards", "Talon", "Stock (next card first)"],
}
BACKWARDS = ["Stock, next card last", "Stock (reversed)", "stock bottom to top"]
HEADINGS = ["{}: ", "{}\n", "## {}\n", "# {}\n", "[{}]\n", "{} = ", "**{}**\n\n", "{}:\n"]


def structured(deck, layout, random):
    """A deck in a random form and order, and whether the reader must understand it."""
    shape = layout.rows
    if layout is GOLF and random.random() < 0.7:
        shape = list(zip(*shape, strict=True))
    unit, lines = (
        "Row" if shape == layout.rows else "Column",
        [[deck[at] for at in line] for line in shape],
    )
    numbered = list(enumerate(lines, random.choice([0, 1])))
    random.shuffle(numbered)
    if layout is not GOLF:
        random.shuffle(lines)
    piles = {
        "board": deck[: layout.size],
        "waste": deck[layout.size : layout.size + 1],
        "stock": deck[layout.size + 1 :],
    }
    names = {pile: random.choice(NAMES[pile]) for pile in random.sample(list(piles), 3)}
    form = random.choice(
        ["headings", "rows", "sizes", "json", "objects", "wide", "long", "positions", "foreign"]
    )
    if form in ("headings", "rows", "json") and random.random() < 0.3:
        names["stock"], piles["stock"] = random.choice(BACKWARDS), piles["stock"][::-1]
    heading, gap = random.choice(HEADINGS), random.choice([" ", ", ", "\n", "\t"])
    text = {pile: gap.join(cards) for pile, cards in piles.items()}
    if form == "foreign":
        names = {
            pile: {"board": "Plateau", "waste": "Défausse", "stock": "Pioche"}[pile]
            for pile in names
        }
    if form == "headings" and random.random() < 0.5:
        names = {pile: f"{name} ({len(piles[pile])} cards)" for pile, name in names.items()}
    if form in ("rows", "sizes"):
        label = f"{unit} {{}}: " if form == "rows" else ""
        chosen = numbered if form == "rows" else enumerate(lines)
        text["board"] = "\n".join(label.format(number) + " ".join(line) for number, line in chosen)
    if form == "sizes":
        return "\n".join(
            text[pile].replace("\n", " ") if pile != "board" else text[pile] for pile in names
        ), True
    if form == "json":
        board = random.choice([piles["board"], lines, {f"{unit}{n}": line for n, line in numbered}])
        return json.dumps(
            {names[pile]: (piles | {"board": board})[pile] for pile in names},
            indent=random.choice([None, 1]),
        ), True
    cells = [(pile, at, card) for pile in piles for at, card in enumerate(piles[pile], 1)]
    cells, everywhere = random.sample(cells, 52), random.sample(list(enumerate(deck)), 52)
    if form == "objects":
        return json.dumps([{"card": card, "position": at} for at, card in everywhere]), True
    if form == "wide":
        return table([f"{pile}_{at}" for pile, at, _ in cells], [card for *_, card in cells]), True
    if form == "long":
        return table(["pile", "index", "card"], *cells), True
    if form == "positions":
        return "\n".join(
            random.choice(["{}) {}", "Card {}: {}"]).format(*cell) for cell in everywhere
        ), True
    rows_alone = form == "rows" and not heading.endswith("\n")
    return "\n".join(
        ("" if rows_alone and pile == "board" else heading.format(names[pile])) + text[pile]
        for pile in names
    ), form != "foreign"


@pytest.mark.parametrize("layout", [TRIPEAKS, GOLF], ids=["tripeaks", "golf"])
@pytest.mark.slow
def test_random_forms_and_orders_read_as_the_same_game_or_are_refused(layout):
    rng, faults = random.Random(0), []
    for deal in range(600):
        deck, spell = referee.deck_of(deal), rng.choice(SPELLINGS)
        text, must_read = structured([spell(card) for card in deck], layout, rng)
        try:
            read = ranks(parse_deck(text, layout=layout))
        except ValueError as error:
            read = str(error)
        if read != [card[0] for card in deck] and (must_read or not isinstance(read, str)):
            faults.append((read if isinstance(read, str) else "MISREAD", text))
    assert faults[:3] == []


@pytest.mark.parametrize("layout", [TRIPEAKS, GOLF], ids=["tripeaks", "golf"])
def test_any_number_of_cards_to_a_line_is_only_wrapping(layout):
    deck = referee.deck_of(0)
    for width in set(range(1, 53)) - ({5} if layout is GOLF else set()):  # five may be a column
        text = "\n".join(" ".join(deck[at : at + width]) for at in range(0, 52, width))
        assert list(map(card_name, parse_deck(text, layout=layout))) == deck
