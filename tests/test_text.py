"""Bytes to text: every reader, in every promised encoding, from a file and from a pipe."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import referee
from helpers import COMMAND, posix_only, tripeaks
from tripeaks_agents import Results, evaluate
from tripeaks_agents.analysis.hints import board_as_read
from tripeaks_agents.cli import app
from tripeaks_env import Variant
from tripeaks_env.core.cards import card_name
from tripeaks_env.notation import parse_deck, read_deck_file

MARKED = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
ENCODINGS = st.sampled_from(["plain", *MARKED, "cp1252"])
DEALS, SYMBOLS = st.integers(0, 10**9), str.maketrans("cdhs", "♣♦♥♠")


def encoded(text, encoding):
    if encoding in MARKED:
        return f"\ufeff{text}".encode(encoding)
    return text.encode("utf-8" if encoding == "plain" else encoding)


def typed(cards, encoding, symbols):
    return [card.translate(SYMBOLS) if symbols and encoding != "cp1252" else card for card in cards]


@posix_only
@settings(max_examples=300)
@given(DEALS, ENCODINGS, st.booleans(), st.sampled_from(["", " ", "\u00a0", "\r\n", " – "]))
def test_any_deck_reads_back(deal, encoding, symbols, separator):
    deck = referee.deck_of(deal)
    data = encoded(separator.join(typed(deck, encoding, symbols)), encoding)
    reading, writing = os.pipe()
    os.write(writing, data)
    os.close(writing)
    found = [parse_deck(data), *read_deck_file(f"/dev/fd/{reading}")]
    os.close(reading)
    assert [list(map(card_name, each)) for each in found] == [deck, deck]


@settings(max_examples=20)
@given(DEALS, ENCODINGS, st.booleans(), st.sampled_from(["\n", "\r\n", "\r", " "]))
@pytest.mark.slow
def test_any_board_reads_back(deal, encoding, symbols, line_end):
    deck = referee.deck_of(deal)
    base = ["–", *typed(deck[19:28], encoding, symbols)]
    text = line_end.join(map(" ".join, ["?" * 3, "?" * 6, "?" * 9, base]))
    options = ["--waste", deck[28], "--stock", "0", "--nodes", "0"]
    printed = CliRunner().invoke(app, ["hint", "-", *options], encoded(text, encoding)).stdout
    assert board_as_read(" ".join(["?"] * 18 + ["."] + deck[19:28]), Variant.of()) in printed


@given(st.data(), ENCODINGS)
def test_any_names_read_back(data, encoding):
    letters = st.characters(codec="cp1252" if encoding == "cp1252" else "utf-8")
    name = data.draw(st.text(letters | st.sampled_from(" ,\"'=é;"), max_size=8))
    results = evaluate(dict.fromkeys([name, f"{name} ", f" {name}."], "greedy"), 2, ceiling=False)
    with tempfile.TemporaryDirectory() as folder:
        results.save(path := Path(folder, "results.csv"))
        path.write_bytes(encoded(path.read_text("utf-8"), encoding))
        assert Results.load(path).agents == results.agents


def test_a_greek_name_and_padded_cells(tmp_path):
    evaluate({"γ=1": "greedy"}, 3).save(path := tmp_path / "r.csv")
    whole = path.read_text("utf-8")
    for text in (whole, whole.replace(",", " , "), whole.replace("γ=1", "γ=1 ", 1)):
        path.write_text(text, "utf-8")
        assert Results.load(path).agents == ["γ=1"]


@pytest.mark.parametrize("encoding", ["plain", "utf-16-le"])
def test_solve_answers_each_deck_as_it_arrives(encoding):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([*COMMAND, "solve", "-", "--json"], **pipes) as process:
        for deal in range(3):
            deck = " ".join(referee.deck_of(deal))
            process.stdin.write(encoded(f"{deck.translate(SYMBOLS)}\r\n", encoding))
            assert json.loads(process.stdout.readline())["deck"] == deck


def test_the_limit_is_on_a_file_and_not_on_a_line(tmp_path):
    decks, path = [referee.deck_of(deal) for deal in range(420)], tmp_path / "decks.json"
    path.write_text(json.dumps(decks))
    assert [list(map(card_name, deck)) for deck in read_deck_file(path)] == decks
    os.truncate(path, 10**9 + 1)
    assert "the limit is 1,000,000,000" in tripeaks("solve", path, status=2).stderr
