from runpy import run_path

import gymnasium as gym
import numpy as np
import pytest
import torch

from helpers import ROOT
from tripeaks_agents import diagnose, evaluate, features
from tripeaks_env.widget import ReplayViewer


@pytest.fixture(scope="module")
def example():
    return run_path(str(ROOT / "examples" / "memory.py"))


class Remembers:
    """Its every move depends on all that it has been shown."""

    batches = ()

    def begin(self, games):
        self.total, self.batches = np.zeros(games, np.int64), (*self.batches, games)

    def act(self, obs, info):
        self.total += obs["waste_top"]
        scores = (self.total[:, None] * np.arange(1, 30) * 7919) % 101 + 1
        return (scores * info["action_mask"]).argmax(1)


def in_a_plain_loop(agent, deal, spoil=lambda info: info):
    env, actions = gym.make("TriPeaks-v0"), []
    obs, info = env.reset(options={"deal": deal})
    agent.begin(1)
    while info["action_mask"].any():
        batch = ({key: np.array([part[key]]) for key in part} for part in (obs, spoil(info)))
        actions.append(int(agent.act(*batch)[0]))
        obs, *_, info = env.step(actions[-1])
    return tuple(actions)


def test_evaluate_diagnose_and_the_viewer_agree_with_a_plain_loop():
    agent = Remembers()
    results = evaluate({"a": agent}, 1_010, ceiling=False)
    assert agent.batches == (1_000, 10)
    diagnosed = diagnose({"a": agent}, range(995, 1_010)).results
    for deal in range(995, 1_010):
        expected = in_a_plain_loop(agent, deal)
        assert results.replay("a", deal).actions == diagnosed.replay("a", deal).actions == expected
    viewer = ReplayViewer(results.replay("a", 1_009), agent=agent)
    for viewer.move in (12, 3, 20, 7, 15, 9):
        assert [t["action"] for t in viewer._view["targets"] if t["best"]] == [
            expected[viewer.move]
        ]


@pytest.mark.parametrize("method", ["perfect", "GRU, taught", "shared cell"])
@pytest.mark.slow
def test_the_example_plays_the_same_when_it_is_given_false_counts(example, method):
    agent = example["trained"](method, 1, 0)
    results = evaluate({"a": agent}, 4, ceiling=False)
    for deal in range(4):
        falsely = in_a_plain_loop(agent, deal, lambda info: info | {"unseen": 4 - info["unseen"]})
        assert falsely == results.replay("a", deal).actions


def test_the_ceiling_is_told_exactly_the_counts(example):
    agent, envs = example["Agent"](example["Tally"]()), gym.make_vec("TriPeaks-v0", 20)
    obs, info = envs.reset(seed=0)
    for _ in range(27):
        options = example["options_in"](obs, np.arange(20))
        game, row = options.legal.nonzero(as_tuple=True)
        ours = example["with_memory"](options, agent.remember(obs)[1], game, row)
        told = torch.from_numpy(features(obs, info))[game, row].float()
        assert torch.equal(ours[:, example["UNSEEN"]], told[:, example["UNSEEN"]])
        obs, *_, info = envs.step(info["action_mask"].argmax(1))


@pytest.mark.slow
def test_the_example_learns(example):
    agent = example["trained"]("shared cell", 300_000, 0)
    results = evaluate({"a": agent}, 4_000, first_deal=1_000_000, ceiling=False)
    assert results.difference("a").low > 0
