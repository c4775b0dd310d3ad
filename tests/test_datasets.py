import minari
import numpy as np
import pytest

from helpers import tripeaks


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
