import re
import signal
import subprocess
import time

import gymnasium as gym
import minari
import numpy as np
import pytest
from minari.data_collector import EpisodeBuffer

from helpers import COMMAND, ROOT, posix_only, python, tripeaks, with_peers
from tripeaks_agents import load
from tripeaks_agents.datasets import write_dataset


@pytest.mark.parametrize(("agent", "game"), [("greedy", "golf"), ("solver", "tripeaks")])
@pytest.mark.slow
def test_minari_loads_it_and_recovers_the_environment(agent, game, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    arguments = "dataset", agent, "--deals", 6, "--game", game, "--no-wrap"
    tripeaks(*arguments)
    dataset = minari.load_dataset(f"{game}/{agent}-v0")
    assert list(minari.list_local_datasets()) == [f"{game}/{agent}-v0"]
    assert dataset.storage.metadata["sees_every_card"] == (agent == "solver")
    assert len(dataset) == 6
    env = dataset.recover_environment()
    for episode, facts in zip(dataset, dataset.storage.get_episode_metadata(range(6)), strict=True):
        obs, info = env.reset(options=facts["options"])
        for step, action in enumerate(episode.actions):
            assert np.array_equal(obs["ranks"], episode.observations["ranks"][step])
            assert np.array_equal(info["action_mask"], episode.infos["action_mask"][step])
            obs, reward, terminated, _, info = env.step(action)
            assert reward == episode.rewards[step] >= 0
        assert terminated and episode.terminations[-1]
    assert "exists" in tripeaks(*arguments, status=2).stderr


def test_a_failed_dataset_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    assert "no agent" in tripeaks("dataset", "nobody", status=2).stderr
    assert not list(tmp_path.iterdir())


@posix_only
def test_a_full_disk_gives_one_line_and_leaves_nothing(tmp_path, monkeypatch):
    def limit_files():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    done = tripeaks("dataset", "greedy", "--deals=300", status=1, preexec_fn=limit_files)
    assert "disk full" in done.stderr and len(done.stderr.splitlines()) < 4
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "keywords",
    [
        {"flatten": True, "skip_forced": True, "observation": "counts", "reward": "win"},
        {"choices": True, "game": "tiny"},
    ],
)
def test_a_dataset_in_another_form_replays_in_its_environment(keywords, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    dataset = write_dataset("greedy", 20, random_share=0.3, **keywords)
    env, greedy = dataset.recover_environment(), []
    assert env.spec.max_episode_steps
    for deal, episode in enumerate(dataset, 10_000_000):
        obs, info = env.reset(options={"deal": deal})
        for step, action in enumerate(episode.actions):
            assert (obs == episode.observations[step]).all() and info["action_mask"].sum() != 1
            greedy.append(action == (0 if "choices" in keywords else load("greedy").act({}, info)))
            obs, reward, over, _, info = env.step(action)
            assert (reward, over) == (episode.rewards[step], episode.terminations[step])
        assert over and not info["illegal_action"]
    assert 0.7 < np.mean(greedy) < 0.95
    expert = 0.69 if "choices" in keywords else 0.65
    assert minari.get_normalized_score(dataset, np.array([expert])) == pytest.approx(1, abs=0.05)


def test_ours_combines_with_one_recorded_on_the_plain_id(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    ours = write_dataset("greedy", 2)
    first = ours[0]
    parts = "observations", "actions", "rewards", "terminations", "truncations"
    buffer = EpisodeBuffer(**{name: getattr(first, name) for name in parts})
    theirs = minari.create_dataset_from_buffers("mine-v0", [buffer], gym.make("TriPeaks-v0"))
    assert len(minari.combine_datasets([ours, theirs], "both-v0")) == 3


@posix_only
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
@pytest.mark.slow
def test_a_stopped_dataset_leaves_nothing_for_good(how, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    with subprocess.Popen([*COMMAND, "dataset", "greedy", "--deals=5000"]) as process:
        while not any(path.stat().st_size > 10**6 for path in tmp_path.rglob("*.hdf5")):
            assert process.poll() is None
            time.sleep(0.1)
        process.send_signal(getattr(signal, how))
        assert process.wait(30) == (130 if how == "SIGINT" else -9)
    if how == "SIGKILL":
        tripeaks("dataset", "nobody", status=2)
    assert not list(tmp_path.iterdir())


SAMPLED = {
    "torchrl": """
batch = buffer.sample(2_000)
after = batch["next"]
columns = batch["observation"], batch["action"], *map(after.get, ["reward", "observation", "done"])
assert batch["action_mask"].gather(1, batch["action"][:, None]).all()
size = len(buffer)
""",
    "d3rlpy": """
batch = buffer.sample_transition_batch(2_000)
columns = batch.observations, batch.actions, batch.rewards, batch.next_observations, batch.terminals
assert buffer.dataset_info.action_size == 29
size = buffer.transition_count
""",
}


@pytest.mark.slow
@pytest.mark.parametrize("library", SAMPLED)
def test_every_step_that_a_recipe_samples_is_a_step_of_the_dataset(library, tmp_path, monkeypatch):
    def step(obs, action, reward, following, is_last):
        return (
            obs.tobytes(),
            action.item(),
            np.float32(reward.item()),
            is_last.item() or following.tobytes(),
        )

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", "relative")
    dataset = write_dataset("greedy", 8, flatten=True, skip_forced=True, random_share=0.3)
    steps = set()
    for each in dataset:
        parts = (
            each.observations,
            each.actions,
            each.rewards,
            each.observations[1:],
            each.terminations,
        )
        steps |= set(map(step, *parts))
    page = (ROOT / "docs/integrations.md").read_text("utf-8")
    (recipe,) = (code for code in re.findall(r"```py\n(.*?)```", page, re.S) if library in code)
    keep = "import numpy; numpy.savez('sampled', *columns, size)"
    python(recipe + SAMPLED[library] + keep, env=with_peers())
    *columns, size = np.load("sampled.npz").values()
    assert set(map(step, *columns)) == steps and size == dataset.total_steps
