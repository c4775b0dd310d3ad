"""Damage is refused by name or repaired, and stopping loses nothing."""

import itertools
import os
import pickle
import shutil
import signal
import socket
import subprocess
import threading
import time
import traceback
from contextlib import nullcontext
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import psutil
import pytest
from filelock import FileLock

from helpers import (
    COMMAND,
    ROOT,
    SAMPLES,
    assert_same,
    played,
    posix_only,
    python,
    tripeaks,
    with_peers,
)
from tripeaks_agents import Results, evaluate, load, train
from tripeaks_agents.store import bundled, files
from tripeaks_env.core.cards import deck_text
from tripeaks_env.core.deals import numbered_deck
from tripeaks_env.sb3 import TriPeaksVecEnv

TINY = {"num_envs": 64, "actor": [8], "critic": [8]}


@pytest.mark.parametrize("file", [files.WEIGHTS_FILE, files.CHECKPOINT_FILE])
def test_zeroed_bytes_in_weights(file, tmp_path):
    folder = shutil.copytree(SAMPLES / "policy-v2", tmp_path / "run")
    data = (folder / file).read_bytes()
    (folder / file).write_bytes(data[:-900] + bytes(64) + data[-836:])
    with pytest.raises(ValueError, match=f"{file} is damaged"):
        load(folder) if file == files.WEIGHTS_FILE else train(folder, resume=True)


def test_a_results_file_cut_at_any_line(tmp_path):
    path = tmp_path / "r.csv"
    evaluate(["greedy", "random"], 3).save(path)
    lines = path.read_text().splitlines(keepends=True)
    for text in (*("".join(lines[:kept]) for kept in range(len(lines))), "".join(lines)[:-3]):
        path.write_text(text)
        with pytest.raises(ValueError, match=r"r\.csv"):
            Results.load(path)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("column", "change", "message"),
    [
        ("actions", lambda text: " ".join(text.split()[::-1]), "move 2 is illegal"),
        ("actions", lambda text: text[:-3], "illegal or missing"),
        ("actions", lambda text: text + " 28", "do not agree"),
        ("draws", lambda draws: draws - 1, "draws do not agree"),
        ("longest_streak", lambda streak: streak + 1, "longest_streak do not agree"),
        ("won", lambda won: not won, "won do not agree"),
    ],
)
def test_a_row_that_its_actions_contradict(version, column, change, message, tmp_path):
    frame = pd.read_csv(SAMPLES / f"results-v{version}.csv")
    frame.loc[1, column] = change(frame.loc[1, column])
    frame.to_csv(tmp_path / "r.csv", index=False)
    with pytest.raises(ValueError, match=f"line 3, column .*{message}"):
        Results.load(tmp_path / "r.csv")


def test_a_stray_quote(tmp_path):
    (tmp_path / "r.csv").write_text(
        (SAMPLES / "results-v1.csv").read_text().replace("greedy,2", '"greedy,2')
    )
    with pytest.raises(ValueError, match="line 4 has a stray quote"):
        Results.load(tmp_path / "r.csv")


def test_one_training_in_a_folder_at_a_time(tmp_path):
    train(tmp_path, steps=1, **TINY)
    with FileLock(tmp_path / ".lock"), pytest.raises(ValueError, match="another training"):
        train(tmp_path, steps=2000, resume=True)


@pytest.mark.slow
def test_the_locks_hold_on_the_oldest_filelock(tmp_path):
    code = """
import gc, pathlib, filelock, pytest
from tripeaks_agents import datasets
from tripeaks_agents.support.folders import alone_in
alone = lambda: alone_in(pathlib.Path("run"), "training")
with alone(), datasets._scratch_folder() as scratch:
    gc.collect()
    with pytest.raises(ValueError, match="another training"), alone():
        pass
    datasets._remove_leftovers()
    assert scratch.is_dir()
with alone():
    print(filelock.__version__)
"""
    version = python(code, cwd=tmp_path, env=with_peers() | {"MINARI_DATASETS_PATH": "data"})
    assert (
        f'"filelock>={version.strip().removesuffix(".0")}"' in (ROOT / "pyproject.toml").read_text()
    )


def test_a_kill_between_the_last_checkpoint_and_the_model(tmp_path):
    train(tmp_path, steps=2000, **TINY)
    whole = {name: (tmp_path / name).read_bytes() for name in (files.WEIGHTS_FILE, "curve.csv")}
    shutil.copy(SAMPLES / "policy-v2" / files.WEIGHTS_FILE, tmp_path)
    (tmp_path / "curve.csv").unlink()
    train(tmp_path, resume=True)
    assert {name: (tmp_path / name).read_bytes() for name in whole} == whole


@posix_only
def test_a_closed_pipe_loses_no_file(tmp_path):
    command = [*COMMAND, "evaluate", "greedy", "--deals=3", "--out=r.csv"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 141
    assert len(Results.load(tmp_path / "r.csv").deals) == 3


@posix_only
def test_overwriting_keeps_links_pipes_and_modes(tmp_path, monkeypatch):
    results, real, link, pipe = evaluate("greedy", 2), *(tmp_path / name for name in "abc")
    real.touch(0o600)
    link.symlink_to(real)
    os.mkfifo(pipe)
    results.save(link, overwrite=True)
    assert link.is_symlink() and real.stat().st_size and real.stat().st_mode & 0o777 == 0o600
    with pytest.raises(ValueError, match="pipe"):
        results.save(pipe, overwrite=True)
    monkeypatch.setenv("HOME", str(tmp_path))
    results.save("~/x.csv")
    assert (tmp_path / "x.csv").is_file() and Results.load("~/x.csv").agents == ["greedy"]


def test_a_file_in_use_keeps_the_new_one_beside_it(tmp_path, monkeypatch):
    def in_use(*_):
        raise PermissionError(13, "Access is denied")

    results = evaluate("greedy", 2)
    monkeypatch.setattr(Path, "replace", in_use)
    with pytest.raises(PermissionError, match="the new one is"):
        results.save(tmp_path / "r.csv")
    assert [Results.load(path).agents for path in tmp_path.glob("r-*.csv")] == [["greedy"]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate --deal-file deck.txt --out ./deck.txt --force", "also the input"),
        ("watch game.json --gif game.json --force", "also the input"),
        ("evaluate search --deals 9999999 --replays deck.txt/games", "cannot write"),
        ("watch game.json --game golf", "is a game of tripeaks"),
        ("solve game.json --no-wrap", "is a game of tripeaks"),
        ("solve --deal 1 --order junk", "--order"),
        ("evaluate --order base-first", "order is for a deal_file"),
        ("evaluate greedy --nodes 5", "nodes is for"),
        ("watch greedy --delay nan", "--delay"),
    ],
)
def test_refused_before_any_work(arguments, message, tmp_path):
    shutil.copy(ROOT / "examples/deck.txt", tmp_path)
    shutil.copy(SAMPLES / "replay-v1.json", tmp_path / "game.json")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in tripeaks(*arguments.split(), cwd=tmp_path, status=2).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_forced_replays_are_not_mixed_with_old_ones(tmp_path):
    tripeaks("evaluate", "random", "--deals=3", "--replays", tmp_path)
    (tmp_path / "notes-1.json").write_text("{}")
    tripeaks("evaluate", "greedy", "--deals=1", "--replays", tmp_path, "--force")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["greedy-0.json", "notes-1.json"]


def test_control_characters_reach_neither_terminal_nor_file(tmp_path):
    name = "a\x1b[2J\r\nb"
    results = evaluate({name: "greedy"}, 2)
    results.save(tmp_path / "r.csv")
    assert not set("\x1b\r") & set(repr(results) + (tmp_path / "r.csv").read_bytes().decode())
    assert Results.load(tmp_path / "r.csv").win_rate(name) == results.win_rate(name)


def test_keywords_that_the_command_has(tmp_path):
    cards = deck_text(numbered_deck(2)).split()
    (tmp_path / "deck").write_text(" ".join(cards[:29] + cards[:28:-1]))
    results = evaluate("search", deal_file=tmp_path / "deck", order="stock-reversed", nodes=0)
    expected = evaluate({"search": load("search", nodes=0)}, [2])
    assert_same(results.outcomes, expected.outcomes)


def test_an_act_that_returns_what_predict_does():
    class Predicts:
        def act(self, obs, info):
            return info["action_mask"].argmax(1), None

    with pytest.raises(ValueError, match=r"predict\(…\)\[0\]"):
        evaluate({"mine": Predicts()}, 2)


@pytest.mark.parametrize(
    "make", [lambda: gym.make_vec("TriPeaks-v0", 2, deal_pool=[1, 2]), lambda: TriPeaksVecEnv(2)]
)
def test_a_batch_from_read_only_buffers_steps(make):
    envs, buffers = make(), []
    envs.reset()
    data = pickle.dumps(envs, 5, buffer_callback=buffers.append)
    twin = pickle.loads(data, buffers=[bytes(buffer.raw()) for buffer in buffers])
    assert_same(twin.step(np.array([28, 28]))[:3], envs.step(np.array([28, 28]))[:3])


@posix_only
def test_ctrl_c_stops_a_search_of_any_size():
    agent, seen = load("search", nodes=10**9), gym.make("TriPeaks-v0").reset(options={"deal": 3})
    load("search", nodes=0).preferences(*seen)
    usual = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.5)
    with pytest.raises(KeyboardInterrupt):
        agent.preferences(*seen)  # it would take an hour
    signal.signal(signal.SIGALRM, usual)


def test_ray_from_a_machine_that_is_no_node(monkeypatch):
    monkeypatch.setattr("psutil.process_iter", lambda _: [])
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        pytest.raises(ValueError, match="ray://"),
    ):
        evaluate("greedy", 2, ray=f"127.0.0.1:{server.getsockname()[1]}")


@pytest.mark.parametrize("folder", sorted(bundled.FOLDER.iterdir()), ids=lambda path: path.name)
def test_every_bundled_agent_notices_zeros_and_anothers_description(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "agent")
    data = (copy / files.WEIGHTS_FILE).read_bytes()
    (copy / files.WEIGHTS_FILE).write_bytes(data[:-70_000] + bytes(65_536) + data[-4_464:])
    with pytest.raises(ValueError, match="checksum"):
        load(copy)
    for other in set(bundled.FOLDER.iterdir()) - {folder}:
        shutil.copy(other / files.WEIGHTS_FILE, copy)
        with pytest.raises(ValueError, match="same agent"):
            load(copy)


def test_a_description_and_its_weights_are_tied_and_a_kill_between_them_is_survived(
    tmp_path, monkeypatch
):
    folder, replace, whole = tmp_path / "run", os.replace, []
    train(folder, steps=1, **TINY)

    def replace_and_load(*paths):
        replace(*paths)
        whole.append(load(folder))

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace_and_load)
        train(folder, steps=2000, resume=True)
    assert len(whole) > 4
    shutil.copy(SAMPLES / "policy-v2" / files.DESCRIPTION_FILE, folder)
    with pytest.raises(ValueError, match="same agent"):
        load(folder)


@pytest.mark.parametrize(
    "name", [files.CHECKPOINT_FILE, files.WEIGHTS_FILE, files.DESCRIPTION_FILE]
)
def test_training_goes_on_past_a_file_in_use_on_a_drive_without_chmod(name, tmp_path, monkeypatch):
    def in_use(source, target, replace=os.replace):
        if Path(target).name == name and next(tries) in (1, 2):
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    def no_chmod(*_, **__):
        raise OSError(95, "Operation not supported")

    expected, tries = train(tmp_path / "calm", steps=2000, **TINY), itertools.count()
    monkeypatch.setattr("tripeaks_agents.training.runs.CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(os, "replace", in_use)
    monkeypatch.setattr(os, "chmod", no_chmod)
    with pytest.warns(UserWarning, match="is in use"):
        run = train(tmp_path / "run", steps=2000, **TINY)
    assert_same(load(run).model.tensors, load(expected).model.tensors)
    assert sorted(os.listdir(run)) == sorted(os.listdir(expected))


@pytest.mark.parametrize("name", [files.CHECKPOINT_FILE, files.WEIGHTS_FILE])
@pytest.mark.filterwarnings("ignore:.*is in use")
def test_a_file_that_is_in_use_to_the_end_loses_no_step(name, tmp_path, monkeypatch):
    def in_use(source, target, replace=os.replace):
        if Path(target).name == name:
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    train(tmp_path, steps=1, **TINY)
    refusal = pytest.raises(PermissionError, match="pass resume=True")
    with monkeypatch.context() as patch, refusal if name == files.WEIGHTS_FILE else nullcontext():
        patch.setattr(os, "replace", in_use)
        train(tmp_path, steps=2000, resume=True)
    assert train(tmp_path, resume=True).steps == load(tmp_path).model.description["steps"] == 2048


def test_training_goes_on_while_its_curve_is_open_in_excel(tmp_path, monkeypatch):
    def in_use(source, target, replace=os.replace):
        if str(target).endswith("curve.csv"):
            raise PermissionError(13, "Permission denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", in_use)
    with pytest.warns(UserWarning, match=r"curve\.csv is in use"):
        assert train(tmp_path, steps=2000, **TINY).steps == 2048
    assert not list(tmp_path.glob("*curve*"))


@posix_only
@pytest.mark.parametrize("how", ["terminate", "kill"])
@pytest.mark.slow
def test_workers_end_with_a_parent_that_nobody_has_reaped(how):
    command = [*COMMAND, "evaluate", "search", "--deals", "100000", "--workers", "2"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    parent = psutil.Process(process.pid)
    while sum(child.cpu_times().user > 1.5 for child in parent.children()) < 2:
        assert process.poll() is None
        time.sleep(0.2)
    getattr(process, how)()
    assert process.communicate(timeout=30)[0] == b""


@posix_only
def test_sigterm_leaves_no_unfinished_file(tmp_path):
    command = [*COMMAND, "evaluate", "greedy", "--deals", "100000", "--out", "r.csv"]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        while not list(tmp_path.glob(".*.partial")):
            assert process.poll() is None
            time.sleep(0.01)
        process.terminate()
    assert process.returncode == 143 and not list(tmp_path.iterdir())


def test_a_long_search_waits_in_short_turns(monkeypatch):
    timeouts, wait = [], threading.Condition.wait
    _, obs, info = played(0, 3)

    def watched(condition, timeout=None):
        caller = traceback.extract_stack()
        if any(frame.name in ("result", "result_of") for frame in caller):
            timeouts.append(timeout)
        return wait(condition, timeout)

    monkeypatch.setattr(threading.Condition, "wait", watched)
    load("search", nodes=300_000).preferences(obs, info)
    assert timeouts and None not in timeouts


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("greedy_won", True, r"column greedy_won: greedy's own game contradicts"),
        ("draws", "many", "line 2, column draws: 'many'"),
        ("winnable", "yes?", "line 2, column winnable"),
    ],
)
def test_a_bad_column_is_named(column, value, message, tmp_path):
    evaluate(["greedy", "random"], 20).save(path := tmp_path / "r.csv")
    pd.read_csv(path).assign(**{column: value}).to_csv(path, index=False)
    with pytest.raises(ValueError, match=message):
        Results.load(path)
