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
import numpy as np
import pytest
from nbclient import NotebookClient
from nbformat.sign import NotebookNotary
from playwright.sync_api import expect, sync_playwright

from helpers import ROOT, SAMPLES, lacking
from tripeaks_agents import diagnose, evaluate, load, review
from tripeaks_env.solver import solve
from tripeaks_env.widget import Board, ReplayViewer

BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
QUIET = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
SLOW_AGENT = """
import time
class Slow:
    def act(self, obs, info):
        stock = obs["stock_count"][0]
        time.sleep(60 if stock == 17 else 0.5)
        if stock == 21:
            raise KeyError("<b>my own bug")
        return info["action_mask"].argmax(1)
Board(0, agent=Slow())"""
SIDE_BY_SIDE = """
from ipywidgets import HBox
games = evaluate("greedy", [3, 19])
HBox([ReplayViewer(review(games.replay("greedy", deal))) for deal in (3, 19)])"""


def examples_in(page):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return [code for code in re.findall(r"```python\n(.*?)```", text, re.S) if "widget" in code]


CELLS = {
    "board": "from tripeaks_env.widget import *\nBoard(0, agent='ppo')",
    "viewer": "from tripeaks_agents import evaluate, review\n"
    f"ReplayViewer(review({str(SAMPLES / 'replay-v1.json')!r}, nodes=0))",
    "slow": SLOW_AGENT,
    "side by side": SIDE_BY_SIDE,
    "tiny": "ReplayViewer(review(evaluate('greedy', 1, game='tiny').replay('greedy', 0)))",
    "the manual's board": examples_in("playing.md")[0],
    "the manual's review": examples_in("playing.md")[1],
    "the manual's diagnosis": examples_in("diagnosing.md")[0],
}
WIDGETS = len(CELLS) + 1


def cell(page, name):
    return page.locator(".jp-CodeCell").nth(list(CELLS).index(name))


def widget(page, name):
    return cell(page, name).locator(".tripeaks")


def expect_position(board, moves):
    expect(board).to_have_attribute("data-moves", str(moves))
    expect(board).to_have_attribute("aria-busy", "false")


@pytest.fixture
def notebook_url(tmp_path):
    if not BROWSER:
        lacking("Chromium on the PATH")
    (tmp_path / "DATA").mkdir()
    # JupyterLab's offer of news would cover a corner of the page.
    settings = tmp_path / "CONFIG/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    cells = list(map(nbformat.v4.new_code_cell, CELLS.values()))
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / "play.ipynb")
    # As a notebook is after "Save widget state", once its kernel has gone.
    board = nbformat.v4.new_code_cell("from tripeaks_env.widget import Board\nBoard(0)")
    saved = nbformat.v4.new_notebook(cells=[board], metadata=kernel)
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
def test_the_widgets_in_a_browser(notebook_url, tmp_path):
    """It is one test, so that two workers do not each start a server and a browser."""
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=QUIET)
        page = browser.new_page(viewport={"width": 1200, "height": 1500})
        page.goto(notebook_url)
        expect(page.get_by_text("| Idle")).to_be_visible()
        page.get_by_role("menuitem", name="Run", exact=True).click()
        page.get_by_text("Run All Cells", exact=True).click()
        board, viewer = widget(page, "board"), widget(page, "viewer")

        def click(button, moves):
            button.click()
            expect_position(board, moves)

        expect(page.locator(".tripeaks[aria-busy=false]")).to_have_count(WIDGETS)
        expect.set_options(timeout=20_000)  # everything has been compiled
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
            expect_position(board, moves)
            expect(board.locator(".tripeaks-target:focus-visible")).to_have_count(1)
        page.screenshot(path=tmp_path / "focus.png")
        board.get_by_label("Show the ratings").click()
        expect(board.locator(".tripeaks-target span")).to_have_count(0)
        click(board.get_by_role("button", name="Undo"), 4)
        for key, moves in (("r", 0), ("u", 4), ("r", 0)):
            page.keyboard.press(key)
            expect_position(board, moves)
        page.keyboard.press("m")
        expect(page.locator(".jp-CodeCell .tripeaks")).to_have_count(WIDGETS)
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
        for _ in range(9):
            page.keyboard.press("ArrowRight")
        expect_position(viewer, 10)
        for name, move in (("Next", 11), ("Previous", 10)):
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
        check_clicks_while_thinking(widget(page, "slow"))
        check_keys_while_thinking(page, widget(page, "slow"))
        check_an_interrupt(page, widget(page, "slow"))
        check_boards_side_by_side(page)
        for each in (widget(page, "side by side").last, widget(page, "the manual's review")):
            check_every_mark(each)
        check_a_short_game(page)
        check_the_manuals_examples(page)
        for name in ("side by side", "tiny", "the manual's review"):
            cell(page, name).screenshot(path=tmp_path / f"{name}.png")
        check_a_busy_kernel(page, viewer)
        check_a_phone(page, board, tmp_path)
        check_a_restart(page, tmp_path)
        page.goto(notebook_url.replace("play.ipynb", "saved.ipynb"))
        expect(page.locator(".tripeaks-dead:visible").get_by_role("alert")).to_be_visible()
        page.screenshot(path=tmp_path / "saved.png")


def check_the_manuals_examples(page):
    for name in ("the manual's board", "the manual's review", "the manual's diagnosis"):
        widget(page, name).scroll_into_view_if_needed()
        expect(widget(page, name).locator(".tripeaks-best").first).to_be_visible()
    diagnosis = cell(page, "the manual's diagnosis")
    expect(diagnosis).to_contain_text(re.compile(r"regret: [\d.]+% \([\d.]+ to [\d.]+\)"))
    expect(diagnosis.locator(".jp-RenderedImage img")).to_be_visible()


def check_boards_side_by_side(page):
    room = cell(page, "side by side").locator(".widget-hbox").bounding_box()["width"]
    widths = [each.bounding_box()["width"] for each in widget(page, "side by side").all()]
    assert widths == pytest.approx([room / 2] * 2, rel=0.05)


def check_every_mark(viewer):
    """Each opens its own position, where a mistake's tags lie within the cards that they name."""
    marks = viewer.locator(".tripeaks-chart .tripeaks-mistake").all()
    assert len(marks) > 1
    for mark in marks:
        box = mark.bounding_box()
        for across in (0.3, 0.7):
            # With `force`, whatever lies on top at that point gets the click, as it would a user's.
            mark.click(position={"x": across * box["width"], "y": box["height"] / 2}, force=True)
            expect(viewer).to_have_attribute("aria-busy", "false")
            expect(viewer.get_by_role("status")).to_contain_text(mark.get_attribute("title"))
        for role in ("played", "better"):
            card = viewer.locator(f".tripeaks-{role}")
            assert lies_within(card.locator("em").bounding_box(), card.bounding_box())


def lies_within(inner, outer):
    return all(
        outer[start] - 1 <= inner[start] <= outer[start] + outer[size] - inner[size] + 1
        for start, size in (("x", "width"), ("y", "height"))
    )


def check_a_short_game(page):
    viewer = widget(page, "tiny")
    moves = int(viewer.get_by_role("slider").get_attribute("max"))
    ticks = viewer.locator(".tripeaks-x")
    expect(ticks).to_have_text([str(number) for number in range(1, moves + 1)])
    ticks.nth(2).click()
    expect(viewer.get_by_role("status")).to_contain_text("Move 3 of")
    expect(viewer.locator(".tripeaks-note")).not_to_contain_text(re.compile(r"\d"))


def check_clicks_while_thinking(board):
    board.get_by_label("draw").click(click_count=3)
    expect_position(board, 1)
    board.get_by_label("draw").click()
    expect(board.locator(".tripeaks-error")).to_contain_text("KeyError: '<b>my own bug'")
    expect_position(board, 2)
    board.get_by_label("draw").click()
    expect_position(board, 3)
    expect(board.locator(".tripeaks-error")).to_be_empty()


def check_keys_while_thinking(page, board):
    board.get_by_label("draw").focus()
    for keys, moves in ((["u", "u", "u"], 0), (["Enter", "Space", "Enter", "r", "u", "Enter"], 4)):
        for key in keys:
            page.keyboard.press(key)
        expect_position(board, moves)


def check_an_interrupt(page, board):
    board.get_by_label("draw").click()
    expect_position(board, 5)
    board.get_by_label("draw").click()  # the agent takes a minute over this position
    expect(board.get_by_text("No answer from Python")).to_be_visible()
    page.get_by_role("menuitem", name="Kernel", exact=True).click()
    page.get_by_text("Interrupt Kernel", exact=True).click()
    expect(board.locator(".tripeaks-error")).to_contain_text("interrupted")
    expect_position(board, 6)
    board.get_by_label("draw").click()
    expect_position(board, 7)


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
    expect(page.get_by_role("alert").filter(has_text="Run the cell again")).to_have_count(WIDGETS)
    page.screenshot(path=folder / "restarted.png")
    page.reload()
    errors = page.get_by_text("model not found")
    for name in ("board", "viewer"):
        expect(cell(page, name).locator(errors)).to_be_attached()
        expect(cell(page, name).get_by_text("cell to use the board")).to_be_visible()
        expect(cell(page, name).locator(errors)).to_be_hidden()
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
    found = diagnose("greedy", 3)
    for wrong in (7, found, found.results, found.worst(), load("greedy")):
        advice = rf"cannot take {type(wrong).__name__}\. Pass results\.replay.*worst\(\)\[0\]"
        with pytest.raises(ValueError, match=advice):
            ReplayViewer(wrong)


@pytest.mark.parametrize(("name", "game"), [("search", "golf"), ("optimal", "tiny"), ("ppo", None)])
def test_an_agent_may_be_given_by_name(name, game):
    board = Board(3, agent=load(name, game=game))
    assert any(target["liking"] for target in board._view["targets"])
    for by_name in (Board(3, agent=name, game=game), ReplayViewer(board, agent=name)):
        assert by_name._view["targets"] == board._view["targets"]


class Picks:
    def __init__(self, action):
        self.action = action

    def act(self, obs, info):
        return np.array([self.action])


class Raises:
    def act(self, obs, info):
        raise KeyError("my own bug")


class RatesWithNaN(Raises):
    def preferences(self, obs, info):
        return np.full((1, 29), np.nan)


class RatesOneGame(Raises):
    def preferences(self, obs, info):
        return np.ones(29)


class RatesEvenly(Raises):
    def preferences(self, obs, info):
        return info["action_mask"] / info["action_mask"].sum(axis=1, keepdims=True)


def test_an_agents_own_preferences_get_a_batch_as_its_act_does():
    view = Board(21, agent=RatesEvenly(), game="tiny")._view
    assert [target["liking"] for target in view["targets"]] == [0.25] * 4


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (Raises(), "KeyError: 'my own bug'"),
        (RatesWithNaN(), "must be numbers"),
        (RatesOneGame(), "shape (1, 29), not (29,)"),
        *((Picks(n), f"illegal move in this position: action {n}.") for n in (0, -1, 29)),
    ],
)
def test_a_failing_agent_gets_the_same_message_at_every_position(agent, message):
    board = Board(0, agent=agent)
    errors = [board._view["error"], ReplayViewer(board, agent=agent)._view["error"]]
    board._receive(board, {"command": 28}, [])
    for error in (*errors, board._view["error"]):
        assert error.startswith("The agent failed at this position:") and message in error
    assert {target["liking"] for target in board._view["targets"]} == {None}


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
