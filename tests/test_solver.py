import json
import signal
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import referee
from helpers import COMMAND, SHARED, needs_shared, played, posix_only, tripeaks
from tripeaks_agents.evaluation.games import stored_verdicts
from tripeaks_env.core.variants import Variant
from tripeaks_env.solver import post_mortem, solve


def check_line(judge, winnable, actions, draws, cards_cleared, **_):
    """The line is legal, does what it claims, and draws only up to the first card that serves."""
    before, tops = len(judge.board), []
    for action in actions:
        if action == judge.draw:
            tops.append(judge.after(action).waste[-2])
        else:
            for top in tops:
                earlier = judge.after(action)
                earlier.waste = [top]
                assert not earlier.fits(judge.board[action])
            tops = []
        judge.step(action)
    assert not tops
    assert (winnable, cards_cleared) == (not judge.board, before - len(judge.board))
    assert draws == list(actions).count(judge.draw)


def exhaustive(judge, memo):
    """The fewest cards left and, for those, the fewest draws."""
    key = tuple(judge.board), judge.waste[-1][0], len(judge.stock)
    if key not in memo:
        options = [(len(judge.board), 0)]
        for action in judge.legal():
            left, draws = exhaustive(judge.after(action), memo)
            options.append((left, draws + (action == judge.draw)))
        memo[key] = min(options)
    return memo[key]


@settings(max_examples=30)
@given(
    st.integers(0, 2**64 - 1), st.sampled_from(["tripeaks", "golf"]), st.booleans(), st.booleans()
)
@pytest.mark.slow
def test_agrees_with_exhaustive_search_from_mid_game(deal, game, wrap, play_on_king):
    rules = {"game": game, "wrap": wrap, "play_on_king": play_on_king}
    env, judge = played(deal, 22, **rules)[0], referee.Referee(referee.deck_of(deal), **rules)
    for action in env.get_replay().actions:
        judge.step(action)
    left, draws = exhaustive(judge, {})
    best = solve(env, fewest_draws=True)
    assert (len(judge.board) - best.cards_cleared, best.draws) == (left, draws)
    assert solve(env).cards_cleared == best.cards_cleared
    check_line(judge, **vars(best))


@needs_shared
@pytest.mark.parametrize("fewest", [True, False])
@pytest.mark.slow
def test_the_public_decks(fewest):
    flags = ["--fewest-draws"] * fewest
    output = tripeaks("solve", SHARED / "public-decks.txt", "--json", *flags).stdout
    decks = (SHARED / "public-decks.txt").read_text().splitlines()
    expected = map(int, (SHARED / "public-decks.fewest-draws.txt").read_text().split())
    for line, deck, draws in zip(
        map(json.loads, output.splitlines()), decks, expected, strict=True
    ):
        assert line["winnable"] == (draws >= 0)
        assert not (fewest and line["winnable"]) or line["draws"] == draws
        check_line(referee.Referee(deck.split()), **line)


def test_9708_of_the_first_10000_deals_are_winnable():
    verdicts = [solve(deal).winnable for deal in range(10_000)]
    assert sum(verdicts) == 9708
    assert verdicts == stored_verdicts(Variant.of())[:10_000].tolist()


@pytest.mark.parametrize("wrap", [True, False])
def test_a_sample_of_the_stored_verdicts(wrap):
    stored = stored_verdicts(Variant.of(wrap=wrap))
    assert len(stored) == 100_000
    for deal in [*range(0, 100_000, 997), *np.flatnonzero(~stored)[-30:]]:
        assert solve(deal, wrap=wrap).winnable == stored[deal]


def test_post_mortem_finds_the_losing_move():
    found = 0
    for deal in range(30):
        env, _, info = played(deal)
        verdict, game = post_mortem(env), env.get_replay()
        assert (verdict is None) == (info["is_success"] or not solve(deal).winnable)
        if verdict:
            found += 1
            before = game.rewound(verdict.move)
            assert verdict.action == game.actions[verdict.move]
            assert not solve(before.after(verdict.action)).winnable
            assert solve(before.after(verdict.better)).winnable
    assert found > 5


@pytest.mark.parametrize("workers", [1, 2])
def test_decks_are_answered_in_order_up_to_a_fault(workers):
    decks = [" ".join(referee.deck_of(deal)) for deal in range(250)]
    text = "\n".join([*decks, decks[0][:-3], decks[1]])
    done = tripeaks("solve", "-", "--json", "--workers", workers, input=text, status=2)
    assert [json.loads(line)["deck"] for line in done.stdout.splitlines()] == decks
    assert "line 251: the deck has 51 cards" in done.stderr


@posix_only
def test_answers_stream_and_ctrl_c_is_quiet():
    pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
    with subprocess.Popen([*COMMAND, "solve", "-", "--json"], text=True, **pipes) as process:
        print(*referee.deck_of(0), file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["winnable"]
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
        assert "Traceback" not in process.stderr.read()


def test_a_person_is_shown_the_deck_as_read_and_the_moves():
    text = tripeaks("solve", "--deal", 0, "--fewest-draws").stdout
    assert "8♠" in text and "Waste Q♥" in text and "next card first: Ts Qc Jd" in text
    assert "the fewest possible" in text and "  1. Draw Ts" in text


def highest_score(judge, memo):
    key = tuple(judge.board), judge.waste[-1][0], len(judge.stock), judge.streak
    if key not in memo:
        memo[key] = max(
            (
                judge.copy().step(action)["score"] + highest_score(judge.after(action), memo)
                for action in judge.legal()
            ),
            default=0,
        )
    return memo[key]


@pytest.mark.parametrize("deal", range(8))
def test_the_best_score_agrees_with_exhaustive_search_from_mid_game(deal):
    rules = {"game": ["tripeaks", "golf"][deal % 2], "wrap": deal % 4 < 2, "play_on_king": deal < 6}
    env, judge = played(deal, 25, **rules)[0], referee.Referee(referee.deck_of(deal), **rules)
    for action in env.get_replay().actions:
        judge.step(action)
    best = solve(env, best_score=True)
    assert (
        highest_score(judge, {})
        == best.score
        == sum(judge.step(action)["score"] for action in best.actions)
    )


def test_the_best_score_of_deal_3():
    assert "The best score is 40,500" in tripeaks("solve", "--deal=3", "--best-score").stdout
    assert (
        "different lines"
        in tripeaks("solve", "--deal=3", "--best-score", "--fewest-draws", status=2).stderr
    )


@needs_shared
def test_the_public_best_scores():
    decks = (SHARED / "public-decks.txt").read_text().splitlines()[:100]
    output = tripeaks("solve", "-", "--json", "--best-score", input="\n".join(decks)).stdout
    expected = map(int, (SHARED / "public-decks.best-scores.txt").read_text().split())
    for line, deck, score in zip(
        map(json.loads, output.splitlines()), decks, expected, strict=True
    ):
        judge = referee.Referee(deck.split())
        assert (
            line["score"] == score == sum(judge.step(action)["score"] for action in line["actions"])
        )
