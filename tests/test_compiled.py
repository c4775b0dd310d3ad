"""Compiled code under awkward conditions. Each test has its own cache."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numba
import numpy as np
import pytest

import tripeaks_env
from helpers import python
from tripeaks_env.core.bits import remainder
from tripeaks_env.engine.kernels import GAME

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
    racers = [subprocess.Popen(command, stdout=subprocess.PIPE, **install) for _ in range(2)]
    assert [racer.communicate()[0].strip() for racer in racers] == [b"-0.1"] * 2
    hits = (
        "step(); kernel = gym.make_vec('TriPeaks-v0', 1)._batch._kernel.compiled\n"
        "print(sum(kernel.stats.cache_hits.values()))"
    )
    assert python(STEP + hits, **install) == "1\n"
    for pattern in ("*.nbc", "*.nbi"):
        for path in (tmp_path / "cache").rglob(f"*advance_rows{pattern}"):
            data = path.read_bytes()
            path.write_bytes(
                data[: len(data) // 4].ljust(len(data) // 2, b"\0") + data[len(data) // 2 :]
            )
        assert python(STEP + hits, **install) == "0\n"
    assert python(STEP + hits, **install) == "1\n"
    episode = tmp_path / "tripeaks_env/core/episode.py"
    episode.write_text(episode.read_text().replace("-0.1", "-0.5"))
    first, second = (subprocess.run(command, capture_output=True, **install) for _ in range(2))
    assert first.stdout == second.stdout and float(first.stdout) == -0.5
    assert first.stderr.count(b"compiling") == 1 and not second.stderr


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


def test_a_users_own_compiled_code_keeps_its_negative_indices():
    gym.make_vec("TriPeaks-v0", 2).reset()
    assert numba.njit(lambda row, at: row[at])(np.arange(5), -1) == 4


def test_the_machines_remainder_is_exact():
    values = np.random.default_rng(0).integers(2**64, size=2000, dtype=np.uint64).tolist()
    compiled = numba.njit(lambda value, divisor: remainder(value, divisor))
    for value in [*values, 0, 2**64 - 1, 2**44 - 1]:
        for divisor in range(1, 53):
            assert compiled(np.uint64(value), divisor) == value % divisor


def test_vector_reads_stay_inside_a_games_record():
    assert GAME.fields["ranks"][1] + 64 <= GAME.itemsize
    assert GAME.fields["unseen"][1] + 1 + 16 <= GAME.itemsize
