import signal
import subprocess
import time

import minari
import numpy as np
import pytest

from helpers import COMMAND, posix_only, tripeaks


@pytest.mark.parametrize(("agent", "game"), [("greedy", "golf"), ("solver", "tripeaks")])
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


@posix_only
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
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
