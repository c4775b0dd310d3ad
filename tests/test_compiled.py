"""Compiled code under awkward conditions. Each test has its own cache."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import llvmlite.binding as llvm
import numba
import numpy as np
import pytest

import tripeaks_env
from helpers import python
from tripeaks_agents import evaluate
from tripeaks_env.compiled.caching import cache_folder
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


@pytest.mark.slow
def test_processes_share_a_cache_that_notices_damage_and_a_change_to_the_rules(install, tmp_path):
    command = [sys.executable, "-c", STEP + "print(step())"]
    racers = [subprocess.Popen(command, stdout=subprocess.PIPE, **install) for _ in range(2)]
    assert [racer.communicate()[0].strip() for racer in racers] == [b"-0.1"] * 2
    hits = (
        "step(); kernel = gym.make_vec('TriPeaks-v0', 1).batch._advance_rows\n"
        "print(sum(kernel.stats.cache_hits.values()))"
    )
    assert python(STEP + hits, **install) == "1\n"
    (path,) = (tmp_path / "cache").rglob("advance_rows*")
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 4].ljust(len(data) // 2, b"\0") + data[len(data) // 2 :])
    assert python(STEP + hits, **install) == "0\n"
    assert python(STEP + hits, **install) == "1\n"
    episode = tmp_path / "tripeaks_env/core/episode.py"
    episode.write_text(episode.read_text().replace("-0.1", "-0.5"))
    first, second = (subprocess.run(command, capture_output=True, **install) for _ in range(2))
    assert first.stdout == second.stdout and float(first.stdout) == -0.5
    assert first.stderr.count(b"compiling") == 1 and not second.stderr


@pytest.mark.slow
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


def test_a_users_jitclass_and_a_function_made_by_exec_compile_after_an_agent_has_played():
    evaluate(["ppo", "search"], 1)

    @numba.experimental.jitclass([("total", numba.int64)])
    class Counter:
        def __init__(self):
            self.total = 3

    names = {}
    exec("def double(x): return 2 * x", names)
    assert names["double"].__module__ is None
    assert numba.njit(names["double"])(Counter().total) == 6


GAMES = """
import gymnasium as gym, numpy as np
from tripeaks_agents import evaluate, load
from tripeaks_env.solver import solve
for env_id in ("TriPeaks-v0", "GolfChoices-v0"):
    envs, rng = gym.make_vec(env_id, 3, deal_pool=[5, 6, 2**64 - 1]), np.random.default_rng(0)
    obs, info = envs.reset(seed=2**63)
    for _ in range(60):
        masks = info["action_mask"]
        obs, *rest, info = envs.step((rng.random(masks.shape) + masks).argmax(1))
        print(obs if env_id == "TriPeaks-v0" else obs.sum(1), rest, info)
results = evaluate({"ppo": "ppo", "search": load("search", nodes=0)}, 2, ceiling=False)
print([results.replay(name, deal).actions for name in results.agents for deal in range(2)])
late = results.replay("ppo", 0).rewound(20)
print(solve(late), solve(late, best_score=True))
"""


@pytest.mark.parametrize("switch", ["NUMBA_BOUNDSCHECK", "NUMBA_DISABLE_JIT"])
@pytest.mark.slow
def test_numbas_switches_for_debugging_play_the_same_games(switch):
    assert python(GAMES, env=os.environ | {switch: "1"}) == python(GAMES)


@pytest.mark.slow
def test_two_threads_that_compile_at_once_change_nothing_in_numba(install):
    code = f"""{STEP}
import sys, threading, numba
from tripeaks_env.solver import solve
numba.njit(lambda: 1)()
def functions():
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("numba.")]
    classes = [each for module in modules for each in vars(module).values() if type(each) is type]
    found = {{(id(owner), name): value for owner in modules + classes
             for name, value in list(vars(owner).items()) if type(value) is type(step)}}
    return found | {{"cache": numba.config.CACHE_DIR, "stack": threading.stack_size()}}
before, changed = functions(), set()
threads = [threading.Thread(target=step), threading.Thread(target=solve, args=[1])]
for thread in threads:
    thread.start()
for thread in threads:
    while thread.is_alive():
        thread.join(0.2)
        now = functions()
        changed |= {{key for key in before if now.get(key) != before[key]}}
print(len(before) > 1000, changed)
"""
    assert python(code, **install) == "True set()\n"


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (numba, "__version__", "0.1"),
        (llvm, "get_host_cpu_name", lambda: "i386"),
        (llvm, "get_host_cpu_features", lambda: {"avx": False}),
        (numba.config, "BOUNDSCHECK", 1),
    ],
)
def test_each_compiler_and_cpu_has_its_own_cache(owner, name, value, monkeypatch):
    folder = cache_folder.__wrapped__
    usual = folder("tripeaks_env")
    assert folder("tripeaks_env") == usual
    monkeypatch.setattr(owner, name, value)
    assert folder("tripeaks_env") != usual


@pytest.mark.slow
def test_without_numbas_private_names_nothing_is_cached(install, tmp_path):
    code = "import numba; del numba.core.compiler.CompileResult._reduce" + STEP + "print(step())"
    assert python(code, **install) == "-0.1\n"
    assert not (tmp_path / "cache").exists()


def test_the_machines_remainder_is_exact():
    values = np.random.default_rng(0).integers(2**64, size=2000, dtype=np.uint64).tolist()
    compiled = numba.njit(lambda value, divisor: remainder(value, divisor))
    for value in [*values, 0, 2**64 - 1, 2**44 - 1]:
        for divisor in range(1, 53):
            assert compiled(np.uint64(value), divisor) == value % divisor


def test_vector_reads_stay_inside_a_games_record():
    assert GAME.fields["ranks"][1] + 64 <= GAME.itemsize
    assert GAME.fields["unseen"][1] + 1 + 16 <= GAME.itemsize
