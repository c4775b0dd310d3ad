import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import referee
import tripeaks_env  # noqa: F401

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "tests" / "samples"
SHARED = ROOT.parent / "shared" / "deals"
COMMAND = [sys.executable, "-m", "tripeaks_agents"]

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the outside test decks are absent")


def lacking(tool):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"this needs {tool}")


def with_peers():
    """The environment of a process that has the libraries of tests/peers.txt."""
    peers = Path(sys.prefix, "peers")
    if not peers.is_dir():
        lacking("the libraries that `make test-all` installs")
    return os.environ | {"PYTHONPATH": str(peers)}


posix_only = pytest.mark.skipif(os.name != "posix", reason="it uses POSIX signals or files")


def tripeaks(*arguments, status=0, **keywords):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, **keywords
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def python(code, **keywords):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **keywords)
    assert done.returncode == 0, done.stderr
    return done.stdout


def make(**keywords):
    return gym.make("TriPeaks-v0", **keywords).unwrapped


def plain(mapping):
    return {key: np.asarray(value).tolist() for key, value in mapping.items()}


def greedy(info):
    plays = np.flatnonzero(info["action_mask"][:-1])
    return int(plays[-1]) if len(plays) else len(info["action_mask"]) - 1


def played(deal, moves=60, **keywords):
    """An environment after some greedy moves, with its observation and info."""
    env = make(**keywords)
    obs, info = env.reset(seed=0, options={"deal": deal})
    for _ in range(moves):
        if info["action_mask"].any():
            obs, _, _, _, info = env.step(greedy(info))
    return env, obs, info


def reshuffle_hidden(env, seed):
    """Give the cards that the player has not seen another order. Returns what is then shown."""
    snapshot = env.get_state()
    deck = np.array(snapshot.game.deck)
    places = np.array([*snapshot.game.face_down, *snapshot.game.in_stock], int)
    deck[places] = np.random.default_rng(seed).permutation(deck[places])
    game = replace(snapshot.game, deck=tuple(deck.tolist()), deal=None)
    return env.set_state(replace(snapshot, game=game))


def mostly_legal(masks, rng, slips=0.1):
    scores = rng.random(masks.shape) + masks * (rng.random((len(masks), 1)) > slips)
    scores[:, -1] -= 0.5 * masks[:, -1]
    return scores.argmax(1)


def assert_same(ours, theirs):
    """Equal in values, shapes and array types, all the way down."""
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        for key in theirs:
            assert_same(ours[key], theirs[key])
    elif isinstance(theirs, tuple | list) or getattr(theirs, "dtype", None) == np.dtype(object):
        for mine, other in zip(ours, theirs, strict=True):
            assert_same(mine, other)
    else:
        np.testing.assert_array_equal(ours, theirs, strict=True)


def without_deals(steps):
    """Gymnasium's TimeLimit ends an episode without telling it, so only a batch names that deal."""
    if isinstance(steps, dict):
        return {k: without_deals(v) for k, v in steps.items() if k not in ("deal", "_deal")}
    return list(map(without_deals, steps)) if isinstance(steps, tuple | list) else steps


def deck_with(placed):
    rest = [card for card in referee.deck_of(0) if card not in placed.values()]
    return [placed.get(index) or rest.pop() for index in range(52)]


def loop(env, choose, deal):
    """The plain loop. It gives the game, and each step's reward."""
    obs, info = env.reset(options={"deal": deal})
    rewards, over = [], False
    while not over:
        obs, reward, terminated, truncated, info = env.step(choose(env, obs, info))
        rewards.append(reward)
        over = terminated or truncated
    return env.unwrapped.get_replay(), rewards
