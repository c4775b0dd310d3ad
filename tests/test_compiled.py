"""Compiled code under awkward conditions. Each test has its own cache."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tripeaks_env
from helpers import python

STEP = """
import gymnasium as gym, tripeaks_env
def step():
    envs = gym.make_vec("TriPeaks-v0", 2)
    envs.reset(seed=0)
    return float(envs.step([0, 0])[1][0])
"""


@pytest.fixture
def install(tmp_path):
    source, skipped = Path(tripeaks_env.__file__).parent, shutil.ignore_patterns("__pycache__")
    shutil.copytree(source, tmp_path / "tripeaks_env", ignore=skipped)
    variables = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    return {"cwd": tmp_path, "env": os.environ | variables}


def test_processes_share_a_cache_that_notices_damage_and_a_change_to_the_rules(install, tmp_path):
    command = [sys.executable, "-c", STEP + "print(step())"]
    racers = [subprocess.Popen(command, stdout=subprocess.PIPE, **install) for _ in range(3)]
    assert [racer.communicate()[0].strip() for racer in racers] == [b"-0.1"] * 3
    hits = "step(); print(sum(tripeaks_env.engine.kernels.step_rows.stats.cache_hits.values()))"
    assert python(STEP + hits, **install) == "1\n"
    for pattern in ("*.nbc", "*.nbi"):
        for path in (tmp_path / "cache").rglob(f"*step_rows{pattern}"):
            data = path.read_bytes()
            path.write_bytes(
                data[: len(data) // 4].ljust(len(data) // 2, b"\0") + data[len(data) // 2 :]
            )
        assert python(STEP + hits, **install) == "0\n"
    assert python(STEP + hits, **install) == "1\n"
    episode = tmp_path / "tripeaks_env/core/episode.py"
    episode.write_text(episode.read_text().replace("-0.1", "-0.5"))
    assert python(STEP + "print(step())", **install) == "-0.5\n"


def test_nothing_needs_to_be_writable(install, tmp_path):
    # Files in the way stop root too, which permissions would not.
    (tmp_path / "cache").touch()
    for package in tmp_path.rglob("__init__.py"):
        (package.parent / "__pycache__").touch()
    before = set(tmp_path.rglob("*"))
    assert python(STEP + "print(step())", **install) == "-0.1\n"
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_after_fork_and_spawn(method, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        f"{STEP}\nimport multiprocessing\nif __name__ == '__main__':\n    step()\n"
        f"    with multiprocessing.get_context({method!r}).Pool(1) as pool:\n"
        "        print(pool.apply(step))\n"
    )
    assert subprocess.check_output([sys.executable, script], timeout=200).strip() == b"-0.1"
