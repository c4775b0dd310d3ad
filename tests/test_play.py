import json
import os
import shutil
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

import referee
from helpers import SAMPLES, make, played, tripeaks
from tripeaks_env.render.scene import CARD_HEIGHT, CARD_WIDTH, scene
from tripeaks_env.solver import solve


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Where personal bests go."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    where = "from tripeaks_agents.cli.personal_bests import *; print(PersonalBests().path, end='')"
    path = tmp_path / os.fsdecode(subprocess.check_output([sys.executable, "-c", where]))
    path.parent.mkdir(parents=True)
    return path


def play(*typed, deal=0):
    """The screens that `tripeaks play` shows."""
    return tripeaks("play", "--deal", deal, input="\n".join([*typed, "x\n"])).stdout.split("\n> ")[
        :-1
    ]


def keys(deal, actions):
    return ["" if action == 28 else referee.deck_of(deal)[action] for action in actions]


def test_a_won_game_is_remembered(home):
    assert "Won!" in play(*keys(0, solve(0).actions))[-1]
    assert "28 cards" in play(deal=1)[0]


@pytest.mark.slow
def test_undo_restart_hint_and_slips(home):
    screens = play("", "", "", "u", "zz", "k", "h", "r", "u")
    assert "[10♦]" in screens[3] and "Stock 21" in screens[4]
    assert "not a card" in screens[5] and "No K can be played" in screens[6]
    assert "Chance of winning: draw" in screens[7]
    assert "Stock 23" in screens[8] and "nothing to undo" in screens[9]


def test_a_loss_offers_the_last_position_that_could_be_won(home):
    screens = play(*[""] * 23, "y")
    assert "No moves left" in screens[-2] and "Go back" in screens[-2]
    stock = int(screens[-1].split("Stock ")[1].split()[0])
    game = played(0, 0)[0].get_replay().after(*[28] * (23 - stock))
    assert solve(game).winnable and not solve(game.after(28)).winnable


def test_frozen_damaged_and_newer_personal_bests(home):
    shutil.copy(SAMPLES / "personal-bests-v1.json", home)
    assert "streak 9, 28 cards, score 20,000" in play()[0]
    newer = json.dumps(json.loads(home.read_text()) | {"version": 2})
    home.write_text(newer)
    assert "not being saved" in play("", "", "", "t")[0]
    assert home.read_text() == newer
    for text in ("{", "[]"):
        home.write_text(text)
        assert "damaged" in play()[0]
    assert sorted(path.read_text() for path in home.parent.iterdir()) == ["[]", "{"]


@pytest.mark.slow
def test_watch_an_agent_and_a_replay(tmp_path):
    shown = tripeaks("watch", "greedy", "--deal", 3).stdout
    assert shown == tripeaks("watch", SAMPLES / "replay-v1.json").stdout
    arguments = "watch", "solver", "--deal", 0, "--gif", tmp_path / "game.gif"
    tripeaks(*arguments)
    assert Image.open(tmp_path / "game.gif").n_frames == len(solve(0).actions) + 1
    assert "--force" in tripeaks(*arguments, status=2).stderr


@pytest.mark.parametrize("game", ["tripeaks", "golf"])
def test_exactly_the_cards_that_fit_are_marked_by_shape(game):
    marked = 0
    for moves in range(12):
        env, _, info = played(1, moves, game=game, render_mode="rgb_array")
        frame, fitting = env.render(), np.flatnonzero(info["action_mask"][:-1]).tolist()
        below = {
            at: frame[spot.y + CARD_HEIGHT + 5, spot.x + CARD_WIDTH // 2]
            for at, spot in scene(env.get_replay()).board.items()
            if env.get_replay().state.exposed >> at & 1  # below the others lie other cards
        }
        assert [at for at, (r, _, b) in below.items() if r > 240 and b < 80] == fitting
        assert played(1, moves, game=game, render_mode="ansi")[0].render().count("[") == len(
            fitting
        )
        marked += len(fitting)
    assert marked > 3


def test_a_deck_without_suits_is_not_given_any():
    env = make(render_mode="ansi")
    env.reset(options={"deck": [card[0] for card in referee.deck_of(0)]})
    assert not set("♣♦♥♠") & set(env.render())
    assert env._repr_png_().startswith(b"\x89PNG")


def test_the_window_shows_the_same_picture():
    import pygame

    env = played(0, 1, render_mode="human")[0]
    shown = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
    assert (shown == played(0, 1, render_mode="rgb_array")[0].render()).all()
    env.close()


def test_record_video(tmp_path):
    env = gym.wrappers.RecordVideo(gym.make("TriPeaks-v0", render_mode="rgb_array"), tmp_path / "v")
    env.reset(seed=0)
    for _ in range(5):
        env.step(28)
    env.close()
    assert [path.stat().st_size > 5000 for path in tmp_path.rglob("*.mp4")] == [True]


@pytest.mark.slow
def test_a_review_is_offered_after_a_game(home):
    screens = play(*[""] * 23, "v", "")
    assert "Review the game" in screens[-2] and "Play: the moves cost" in screens[-1]
