import pickle

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import ARS, QRDQN, MaskablePPO, RecurrentPPO
from sb3_contrib.common.maskable.distributions import MaskableCategorical
from sb3_contrib.common.maskable.evaluation import evaluate_policy as evaluate_masked
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import SubprocVecEnv, VecMonitor

import tripeaks_agents as agents
from helpers import assert_same, mostly_legal, played, without_deals
from tripeaks_env.sb3 import TriPeaksVecEnv

SMALL = {
    MaskablePPO: {"n_steps": 32, "batch_size": 32, "n_epochs": 1},
    PPO: {"n_steps": 32, "batch_size": 32, "n_epochs": 1},
    DQN: {"learning_starts": 16, "buffer_size": 500},
}
ENVIRONMENTS = {
    "make": lambda: gym.make("TriPeaks-v0"),
    "subprocesses": lambda: make_vec_env("tripeaks_env:TriPeaks-v0", 2, vec_env_cls=SubprocVecEnv),
    "batch": lambda: TriPeaksVecEnv(2, seed=0),
}


def test_sb3_checker():
    check_env(gym.make("TriPeaks-v0", render_mode="rgb_array"), skip_render_check=False)


@pytest.mark.parametrize("kind", ENVIRONMENTS)
def test_three_algorithms_learn(kind):
    env = ENVIRONMENTS[kind]()
    for algorithm, settings in SMALL.items():
        model = algorithm("MultiInputPolicy", env, seed=0, **settings)
        before = model.policy.parameters_to_vector()
        assert (model.learn(128).policy.parameters_to_vector() != before).any()
    env.close()


@pytest.mark.parametrize("kind", ["make", "batch"])
@pytest.mark.filterwarnings("ignore:Evaluation environment is not wrapped")
def test_evaluate_policy_ends_for_an_agent_that_is_always_wrong(kind):
    class Stubborn:
        def predict(self, obs, **_):
            return np.zeros(len(obs["ranks"]), int), None

    assert evaluate_policy(Stubborn(), ENVIRONMENTS[kind](), 2) == pytest.approx((-10, 0), abs=1e-4)


@pytest.mark.parametrize(
    ("keywords", "slips"),
    [
        ({}, 0.1),
        ({"observation": "full", "reward": "score"}, 0.9),
        ({"choices": True}, 0),
        ({"skip_forced": True}, 0.1),
        ({"flatten": True, "deal_pool": range(9), "max_episode_steps": 30}, 0.1),
    ],
)
def test_matches_dummy_vec_env(keywords, slips):
    ours = TriPeaksVecEnv(5, seed=3, spread_seeds=False, **keywords)
    theirs = make_vec_env("TriPeaks-v0", 5, seed=3, env_kwargs=keywords)
    for env in (ours, theirs):
        env.set_options([{"deal": 1}, {}, {}, {}, {}])
    assert_same(ours.reset(), theirs.reset())
    rng, episodes = np.random.default_rng(0), 0
    for _ in range(250):
        assert_same(get_action_masks(ours), get_action_masks(theirs))
        actions = mostly_legal(get_action_masks(theirs), rng, slips)
        mine, expected = ours.step(actions), theirs.step(actions)
        for info in (*mine[3], *expected[3]):
            episodes += info.get("episode", {}).pop("t", None) is not None
        if "max_episode_steps" in keywords:
            mine, expected = without_deals(mine), without_deals(expected)
        assert_same(mine, expected)
        assert_same(ours.reset_infos, theirs.reset_infos)
    assert episodes > 10
    assert_same(ours.get_images(), theirs.get_images())


@pytest.mark.parametrize(
    "keep",
    [
        lambda env, step: step,
        lambda env, step: step[3][2]["unseen"],
        lambda env, step: step[3][0]["action_mask"][20:],
        lambda env, step: torch.from_numpy(step[3][1]["unseen"]),
        lambda env, step: env.env_method("action_masks"),
        lambda env, step: env.env_method("action_masks")[0],
        lambda env, step: env.env_method("action_masks")[3],
    ],
)
def test_what_a_user_keeps_of_a_step_never_changes(keep):
    env, kept = TriPeaksVecEnv(4, seed=0), []
    env.reset()
    for number in range(120):
        step = env.step(get_action_masks(env).argmax(1))
        if number % 5 == 0:
            kept.append((part := keep(env, step), pickle.dumps(part)))
    for part, then in kept:
        now, then = pickle.loads(pickle.dumps(part)), pickle.loads(then)
        assert_same(*(each.numpy() if torch.is_tensor(each) else each for each in (now, then)))


def test_a_copied_batch_goes_on_as_its_original_does():
    envs = [TriPeaksVecEnv(4, seed=0)]
    envs[0].reset()
    for number in range(12):
        if number == 5:
            envs.append(pickle.loads(pickle.dumps(envs[0])))
        steps = [(env.step(np.full(4, 28)), env.env_method("action_masks")) for env in envs]
        assert_same(steps[0], steps[-1])


def test_the_two_feature_environments_agree():
    ours = agents.FeatureVecEnv(3, seed=1, spread_seeds=False)
    theirs = make_vec_env("TriPeaks-v0", 3, seed=1, wrapper_class=agents.FeatureWrapper)
    assert_same(ours.reset(), theirs.reset())
    rng = np.random.default_rng(0)
    for _ in range(120):
        actions = mostly_legal(get_action_masks(theirs), rng)
        mine, expected = ours.step(actions), theirs.step(actions)
        assert_same(mine[:3], expected[:3])
        assert all(row in ours.observation_space for row in mine[0])
        for row in np.flatnonzero(mine[2]):
            assert_same(*(step[3][row]["terminal_observation"] for step in (mine, expected)))


def test_numpy_and_torch_choose_the_same_actions():
    results = agents.evaluate(
        {"numpy": "ppo", "torch": agents.load_sb3("ppo")}, 200, first_deal=10**6
    )
    assert_same(results.outcomes["numpy"]["actions"], results.outcomes["torch"]["actions"])


def test_load_sb3_evaluates_learns_and_saves(tmp_path):
    model = agents.load_sb3("ppo")
    assert isinstance(model, MaskablePPO)
    returns, _ = evaluate_masked(model, model.get_env(), 1024, return_episode_rewards=True)
    assert np.mean(np.array(returns) >= 1) > 0.55
    before = model.policy.parameters_to_vector()
    assert (model.learn(1).policy.parameters_to_vector() != before).any()
    model.save(tmp_path / "model.zip")
    again = MaskablePPO.load(tmp_path / "model.zip")
    assert_same(again.policy.parameters_to_vector(), model.policy.parameters_to_vector())


def test_our_distribution_is_sb3_contribs():
    torch.manual_seed(0)
    logits, masks = (
        torch.randn(1, 29).repeat(20_000, 1),
        torch.arange(29).repeat(20_000, 1) % 7 == 1,
    )
    ours = agents.load_sb3("ppo").policy.action_dist.proba_distribution(logits)
    ours.apply_masking(masks.numpy())
    theirs, actions = MaskableCategorical(logits=logits, masks=masks), ours.sample()
    torch.testing.assert_close(ours.log_prob(actions), theirs.log_prob(actions))
    torch.testing.assert_close(ours.entropy(), theirs.entropy())
    shares = actions.bincount(minlength=29) / len(actions)
    torch.testing.assert_close(shares, theirs.probs[0], atol=0.015, rtol=0)


def flat(**keywords):
    return gym.wrappers.FlattenObservation(gym.make("TriPeaks-v0", **keywords))


@pytest.mark.parametrize(
    "build",
    [
        lambda: MaskablePPO("MultiInputPolicy", gym.make("TriPeaks-v0", observation="counts")),
        lambda: PPO("MlpPolicy", flat()),
        lambda: DQN("MultiInputPolicy", gym.make("TriPeaks-v0"), buffer_size=10),
        lambda: QRDQN("MlpPolicy", flat(observation="counts"), buffer_size=10),
        lambda: ARS("MlpPolicy", flat()),
        lambda: RecurrentPPO("MlpLstmPolicy", flat()),
    ],
)
def test_any_model_plays_whole_legal_games(build):
    assert (agents.evaluate({"mine": build()}, 20).outcomes["mine"]["draws"] > 0).all()


def test_a_model_without_masks_takes_its_best_legal_action():
    model = DQN("MultiInputPolicy", gym.make("TriPeaks-v0"), buffer_size=10, seed=0)
    for deal in range(20):
        _, obs, info = played(deal, 6)
        values = model.q_net(model.policy.obs_to_tensor(obs)[0])[0].tolist()
        best = max(np.flatnonzero(info["action_mask"]), key=values.__getitem__)
        assert agents.from_sb3(model).act(obs, info) == best


@pytest.mark.parametrize(
    ("policy", "env", "message"),
    [
        ("MlpPolicy", lambda: gym.make("CartPole-v1"), "actions"),
        ("MultiInputPolicy", lambda: gym.make("Golf-v0"), "plays golf"),
    ],
)
def test_models_that_are_refused(policy, env, message):
    with pytest.raises(ValueError, match=f"agent mine: .*{message}"):
        agents.evaluate({"mine": PPO(policy, env())}, 5, game="tripeaks")


def test_rows_of_a_vec_env():
    envs = TriPeaksVecEnv(3)
    envs.set_options({"deals": np.array([4, 5, 6])})
    first = envs.reset()
    assert envs.get_attr("deal") == [4, 5, 6]
    envs.step(np.full(3, 28))
    assert_same(envs.env_method("undo", indices=1)[0][0]["waste_top"], first["waste_top"][1])
    assert [len(replay.actions) for replay in envs.env_method("get_replay")] == [1, 0, 1]
    envs.set_attr("label", "mine", [2])
    assert envs.get_attr("label", 2) == ["mine"] and not envs.has_attr("label")


@pytest.mark.filterwarnings("ignore:The environment is already wrapped")
def test_vec_monitor_finds_the_info_of_the_features():
    envs = VecMonitor(agents.FeatureVecEnv(2), info_keywords=("cards_left", "is_success"))
    envs.reset()
    infos = [i for _ in range(60) for i in envs.step(get_action_masks(envs).argmax(1))[3] if i]
    assert len(infos) >= 2
    assert all(i["episode"]["is_success"] == (i["episode"]["cards_left"] == 0) for i in infos)


def test_spread_seeds_survive_the_models_own_seed():
    deals = set()
    for seed in (0, 1):
        envs = MaskablePPO("MultiInputPolicy", TriPeaksVecEnv(8), seed=seed).env
        envs.reset()
        deals |= set(envs.get_attr("deal"))
    assert len(deals) == 16


@pytest.mark.parametrize("env_id", ["TriPeaks-v0", "GolfChoices-v0"])
def test_a_rows_own_reset_deal_and_spec_are_make_vec_envs(env_id):
    limit, found = {"max_episode_steps": 4}, []
    ours = TriPeaksVecEnv(2, seed=0, spread_seeds=False, **gym.spec(env_id).kwargs, **limit)
    for envs in (ours, make_vec_env(env_id, 2, seed=0, env_kwargs=limit)):
        envs.reset()
        rows, draws = envs.get_attr("unwrapped"), np.full(2, envs.action_space.n - 1)
        envs.step(draws)
        envs.env_method("reset", indices=1)
        deals = [row.deal for row in rows]
        infos = [info for _ in range(4) for info in envs.step(draws)[3]]
        episodes = [info.get("episode", {}) | {"t": 0} for info in infos]
        found.append((deals, episodes, rows[0].spec.id, envs.get_attr("spec")[1].id))
    assert found[0] == found[1]
    assert gym.make(ours.get_attr("spec")[0]).observation_space == ours.observation_space


def test_an_agent_says_how_to_play_a_vec_env():
    agent, envs = agents.load("ppo"), TriPeaksVecEnv(3, seed=0, observation="counts")
    obs = envs.reset()
    with pytest.raises(ValueError, match=r"a dictionary.*vec_env.action_masks"):
        agent.act(obs, envs.reset_infos)
    expected = agent.act(*gym.make_vec("TriPeaks-v0", 3).reset(seed=0))
    assert_same(agent.act(obs, {"action_mask": envs.action_masks()}), expected)


def test_staggered_rows_start_part_way_and_report_whole_episodes():
    envs = TriPeaksVecEnv(72, seed=0, stagger=True)
    assert len(set(envs.reset()["stock_count"])) > 12
    ended = []
    for step in range(100):
        *_, dones, infos = envs.step(envs.action_masks().argmax(1))
        ended += [info for info in infos if "episode" in info]
        for row in np.flatnonzero(dones) if step < 28 else ():  # too soon for a whole game
            assert not infos[row].keys() & {"episode", "is_success", "deal"}
    assert len(ended) > 5
    for info in ended:
        cards, draws = 28 - info["cards_left"], 23 - info["terminal_observation"]["stock_count"]
        assert info["episode"]["l"] == cards + draws
        assert info["episode"]["r"] == pytest.approx(cards / 28 + info["is_success"], abs=1e-5)
    envs.set_options({"deal": 3})
    with pytest.raises(ValueError, match="stagger"):
        envs.reset()
