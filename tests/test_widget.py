"""Real clicks, in headless Chromium, on a local JupyterLab."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.sign import NotebookNotary
from playwright.sync_api import expect, sync_playwright

from helpers import SAMPLES, lacking
from tripeaks_agents import evaluate, load, review
from tripeaks_env.solver import solve
from tripeaks_env.widget import Board, ReplayViewer

BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
QUIET = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
CELLS = [
    "from tripeaks_agents import load, review\nfrom tripeaks_env.widget import *\n"
    "Board(0, agent=load('ppo'))",
    f"ReplayViewer(review({str(SAMPLES / 'replay-v1.json')!r}, nodes=0))",
    "import time\nclass Slow:\n    def act(self, obs, info):\n        time.sleep(1)\n"
    "        if obs['stock_count'][0] == 21: raise KeyError('my own bug')\n"
    "        return info['action_mask'].argmax(1)\nBoard(0, agent=Slow())",
]


@pytest.fixture
def notebook_url(tmp_path):
    if not BROWSER:
        lacking("Chromium on the PATH")
    (tmp_path / "DATA").mkdir()
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    cells = list(map(nbformat.v4.new_code_cell, CELLS))
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / "play.ipynb")
    # As a notebook is after "Save widget state", once its kernel has gone.
    saved = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELLS[0])], metadata=kernel)
    NotebookClient(saved).execute()
    NotebookNotary(data_dir=str(tmp_path / "DATA")).sign(saved)
    nbformat.write(saved, tmp_path / "saved.ipynb")
    token = secrets.token_hex()
    env = os.environ | {
        f"JUPYTER_{n}_DIR": str(tmp_path / n) for n in ("RUNTIME", "CONFIG", "DATA")
    }
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"),
        *("--port=0", f"--IdentityProvider.token={token}", "--LabApp.extension_manager=readonly"),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    with subprocess.Popen(command, cwd=tmp_path, env=env) as server:
        try:
            deadline = time.monotonic() + 90
            while not list(tmp_path.glob("RUNTIME/jpserver-*.html")):
                assert time.monotonic() < deadline and server.poll() is None
                time.sleep(0.2)
            url = json.loads(next(tmp_path.glob("RUNTIME/jpserver-*.json")).read_text())["url"]
            yield f"{url}lab/tree/play.ipynb?token={token}"
        finally:
            server.terminate()


@pytest.mark.slow
def test_a_whole_game_and_a_replay(notebook_url, tmp_path):
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=QUIET)
        page = browser.new_page(viewport={"width": 1200, "height": 1500})
        page.goto(notebook_url)
        expect(page.get_by_text("| Idle")).to_be_visible()
        page.get_by_role("menuitem", name="Run", exact=True).click()
        page.get_by_text("Run All Cells", exact=True).click()
        board, viewer = (page.locator(".tripeaks").nth(n) for n in (0, 1))

        def click(button, moves):
            button.click()
            expect(board).to_have_attribute("data-moves", str(moves))
            expect(board).to_have_attribute("aria-busy", "false")

        expect(page.locator(".tripeaks[aria-busy=false]")).to_have_count(3)
        expect(board).to_contain_text("Deal 0")
        for moves in (1, 2, 3):
            click(board.get_by_label("draw"), moves)
        expect(board.locator(".tripeaks-target span")).to_have_count(2)
        expect(
            board.get_by_label(re.compile(r"play Td \(23\), rated \d+%, the best"))
        ).to_be_visible()
        expect(viewer).to_be_visible()
        expect(page.locator(".tripeaks-still:visible")).to_have_count(0)

        board.get_by_label("play Td (23)").focus()
        for moves in (4, 5):
            page.keyboard.press("Enter")
            expect(board).to_have_attribute("data-moves", str(moves))
            expect(board).to_have_attribute("aria-busy", "false")
            expect(board.locator(".tripeaks-target:focus-visible")).to_have_count(1)
        page.screenshot(path=tmp_path / "focus.png")
        board.get_by_label("Show the ratings").click()
        expect(board.locator(".tripeaks-target span")).to_have_count(0)
        click(board.get_by_role("button", name="Undo"), 4)
        for key, moves in (("r", 0), ("u", 4), ("r", 0)):
            page.keyboard.press(key)
            expect(board).to_have_attribute("data-moves", str(moves))
            expect(board).to_have_attribute("aria-busy", "false")
        page.keyboard.press("m")
        expect(page.locator(".jp-CodeCell .tripeaks")).to_have_count(3)
        for moves, action in enumerate(solve(0).actions, 1):
            click(board.locator(f"[data-action='{action}']"), moves)
        expect(board.get_by_role("status")).to_have_text("Won!")

        before = viewer.locator("img").get_attribute("src")
        viewer.get_by_role("slider").click()
        expect(viewer).not_to_have_attribute("data-moves", "0")
        assert viewer.get_attribute("data-moves") == viewer.get_by_role("slider").input_value()
        assert viewer.locator("img").get_attribute("src") != before
        for key, move in (("Home", 0), ("ArrowRight", 1), ("ArrowRight", 2), ("ArrowLeft", 1)):
            page.keyboard.press(key)
            expect(viewer).to_have_attribute("data-moves", str(move))
        for name, move in (("Next", 2), ("Previous", 1)):
            viewer.get_by_role("button", name=name).click()
            expect(viewer.get_by_role("status")).to_contain_text(f"Move {move + 1} of ")
        viewer.locator(".tripeaks-chart .tripeaks-unlucky").first.click()
        expect(viewer.get_by_role("status")).to_contain_text("was unlucky")
        viewer.locator(".tripeaks-chart .tripeaks-mistake").first.click()
        expect(viewer.get_by_role("status")).to_contain_text("is a mistake")
        for shown in (".tripeaks-played", ".tripeaks-better", "text=Play: ", ".tripeaks-best"):
            expect(viewer.locator(shown)).to_be_visible()
        viewer.screenshot(path=tmp_path / "review.png")

        click(board.get_by_role("button", name="Restart"), 0)
        check_clicks_while_thinking(page.locator(".tripeaks").nth(2))
        check_a_busy_kernel(page, viewer)
        check_a_phone(page, board, tmp_path)
        check_a_restart(page, tmp_path)
        page.goto(notebook_url.replace("play.ipynb", "saved.ipynb"))
        expect(page.locator(".tripeaks-dead:visible").get_by_role("alert")).to_be_visible()
        page.screenshot(path=tmp_path / "saved.png")


def check_clicks_while_thinking(board):
    board.get_by_label("draw").click(click_count=3)
    expect(board).to_have_attribute("aria-busy", "false")
    time.sleep(1.5)  # long enough for a second click to be played
    assert board.get_attribute("data-moves") == "1"
    board.get_by_label("draw").click()
    expect(board.locator(".tripeaks-error")).to_contain_text("KeyError: 'my own bug'")
    expect(board).to_have_attribute("aria-busy", "false")
    board.get_by_label("draw").click()
    expect(board).to_have_attribute("data-moves", "3")
    expect(board.locator(".tripeaks-error")).to_be_empty()


def check_a_busy_kernel(page, viewer):
    moves = viewer.get_attribute("data-moves")
    page.locator(".jp-CodeCell .cm-content").last.click()
    page.keyboard.press("Escape")
    page.keyboard.press("b")
    page.keyboard.press("Enter")
    page.keyboard.type("time.sleep(6)")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("| Busy")).to_be_visible()
    viewer.get_by_role("slider").fill("25")
    expect(viewer.get_by_text("No answer from Python")).to_be_visible()
    assert viewer.get_by_role("slider").input_value() == moves
    expect(viewer).to_have_attribute("data-moves", "25")
    expect(viewer.get_by_text("No answer from Python")).to_be_hidden()
    assert viewer.get_by_role("slider").input_value() == "25"


def check_a_phone(page, board, folder):
    page.get_by_role("tab", name="File Browser").click()
    page.set_viewport_size({"width": 390, "height": 1100})
    board.get_by_label("Show the ratings").click()
    board.get_by_label("draw").click()
    expect(board).to_have_attribute("data-moves", "1")
    page.screenshot(path=folder / "phone.png")
    assert board.evaluate("root => root.scrollWidth <= root.clientWidth")
    pitch = board.bounding_box()["width"] * 62 / 656
    assert board.locator(".tripeaks-best").bounding_box()["width"] <= pitch
    for text in (".tripeaks-best", ".tripeaks-names b"):
        expect(board.locator(text).first).to_be_visible()
        expect(board.locator(text).first).to_have_css("font-size", "12px")
    page.set_viewport_size({"width": 1200, "height": 1500})


def check_a_restart(page, folder):
    expect(page.get_by_role("alert").filter(has_text="Run the cell again")).to_have_count(0)
    page.get_by_role("menuitem", name="File", exact=True).click()
    page.get_by_text("Save Notebook", exact=True).click()
    page.get_by_role("menuitem", name="Kernel", exact=True).click()
    page.get_by_text("Restart Kernel…", exact=True).click()
    page.get_by_role("button", name="Confirm Kernel Restart").click()
    expect(page.get_by_role("alert").filter(has_text="Run the cell again")).to_have_count(3)
    page.screenshot(path=folder / "restarted.png")
    page.reload()
    errors = page.get_by_text("model not found")
    expect(errors).to_have_count(3)
    expect(page.locator(".tripeaks-still:visible")).to_contain_text(["cell to use the board"] * 3)
    expect(errors.locator("visible=true")).to_have_count(0)
    page.screenshot(path=folder / "reloaded.png")


def test_a_lost_position_stars_no_move():
    game = evaluate("random", 1).replay("random", 0)
    viewer = ReplayViewer(game, agent=load("search", nodes=0))
    viewer.move = max(n for n in range(len(game.actions)) if game.rewound(n).legal_actions)
    assert {(t["liking"], t["best"]) for t in viewer._view["targets"]} == {(0, False)}


def test_the_browser_is_sent_no_hidden_card_and_cannot_cheat():
    board = Board(0)
    assert [target["label"] for target in board._view["targets"]] == ["draw"]
    assert len(board._view["cards"]) == 10 + 1
    board._receive(board, {"command": 0}, [])
    assert board.replay.actions == ()


def test_an_agent_rates_by_the_boards_rules():
    def ratings(agent, **rules):
        return [t["liking"] for t in Board(3, agent=agent, **rules)._view["targets"]]

    assert ratings(load("search"), wrap=False) == ratings(load("search", wrap=False), wrap=False)
    assert ratings(load("search", wrap=False)) == ratings(load("search"), wrap=False)
    with pytest.raises(ValueError, match="cannot play"):
        ratings(load("search"), play_on_king=False)


def test_a_viewer_takes_a_board_and_names_what_it_cannot_take():
    board = Board(7)
    assert ReplayViewer(board).replay == board.replay
    with pytest.raises(ValueError, match="a replay or its file, not int"):
        ReplayViewer(7)


@pytest.mark.parametrize("move", [-1, 99])
def test_a_viewer_refuses_a_move_that_the_game_lacks(move):
    viewer = ReplayViewer(evaluate("greedy", 1).replay("greedy", 0))
    viewer.move = 3
    with pytest.raises(ValueError, match="move must be a whole number from 0 to"):
        viewer.move = move
    assert viewer.move == len(viewer.replay.actions) == 3


def test_a_mistake_is_shown_where_the_choice_was_made():
    reviewed = review(evaluate("greedy", 1).replay("greedy", 0), nodes=0)
    viewer = ReplayViewer(reviewed)
    marks = [mark for mark in viewer._marks if mark["kind"] == "mistake"]
    assert marks
    for mark, mistake in zip(marks, reviewed.mistakes, strict=True):
        viewer.move = mark["move"]
        assert len(viewer.replay.actions) == mistake.number - 1
        assert (mark["played"], mark["better"]) == (mistake.action, mistake.best)
        assert mark["text"] in viewer._view["status"]


def test_a_review_stars_its_own_best_move_whatever_agent_is_given():
    reviewed = review(evaluate("ppo", [36]).replay("ppo", 36))
    assert reviewed.mistakes
    for agent in (None, load("search"), load("greedy")):
        viewer = ReplayViewer(reviewed, agent=agent)
        for mistake in reviewed.mistakes:
            viewer.move = mistake.number - 1
            starred = [target["action"] for target in viewer._view["targets"] if target["best"]]
            assert mistake.best in starred and mistake.action not in starred
            assert viewer._view["status"].startswith(f"Move {mistake.number} of ")


def test_a_board_can_be_reviewed():
    board = Board(0)
    board._receive(board, {"command": 28}, [])
    assert [move.action for move in review(board, nodes=0).moves] == [28]


def test_a_board_says_what_its_numbers_are():
    assert Board(3, agent=load("search"))._view["meaning"].startswith("the chance of winning")
    assert Board(3, agent=load("ppo"))._view["meaning"].startswith("the probability that")
