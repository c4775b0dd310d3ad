"""The suite's tasks: their environments, their budgets and their scores."""

import copy
import json
import math
import pickle
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv

from helpers import SAMPLES, assert_same, greedy, loop, played
from tripeaks_agents import TriPeaksQ, evaluate, load, save, suite
from tripeaks_agents.suite import TASKS
from tripeaks_agents.suite.runs import attempt
from tripeaks_env import Variant
from tripeaks_env.exact import tabulate
from tripeaks_env.sb3 import TriPeaksVecEnv

FEW_STEPS, MAIN, _, MEMORY, LEVELS, PLANNING, EXPLORATION, _ = TASKS.values()


def tried(method, task=PLANNING, seed=0, **changes):
    """One run, scored on few deals."""
    return attempt("mine", method, replace(task, deals=40, **changes), seed)


def plain_win_rate(env, choose, deals):
    return np.mean([loop(env, choose, deal)[0].won for deal in deals])


class Lowest:
    def __init__(self, **env_kwargs):
        self.env_kwargs, self.shown = env_kwargs, []

    def act(self, obs, info):
        self.shown.append((obs, info))
        return info["action_mask"].argmax(1)


def test_a_released_task_never_changes():
    fields = "steps", "most_steps", "deals", "greedy", "best", "exact", "show_counts", "every_deal"
    for name, frozen in json.loads((SAMPLES / "suite-tasks-v0.json").read_text()).items():
        task = TASKS[name]
        env = task.make().unwrapped
        now = {field: getattr(task, field) for field in fields}
        made = {"game": str(env.variant), "reward": env.settings.reward, "pool": str(env.deal_pool)}
        assert now | made == frozen


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_the_sampling_error_of_any_score_up_to_1_is_under_three_hundredths(task):
    worst = min(task.best, 0.5)
    assert 1.96 * math.sqrt(worst * (1 - worst) / task.deals) / (task.best - task.greedy) < 0.03


@pytest.mark.slow
def test_greedy_scores_0_on_every_task_and_the_optimum_1():
    report = suite.run({"greedy": lambda task, seed: "greedy"}, seeds=1, progress=False)
    assert report.scores("greedy") == pytest.approx(np.zeros((1, 8)), abs=1e-12)
    best = tried(lambda task, seed: "optimal", FEW_STEPS)
    assert (best.deals, FEW_STEPS.score(best.win_rate.value)) == (None, pytest.approx(1))
    assert FEW_STEPS.best == pytest.approx(tabulate("medium").optimum)


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("few-steps-v0", {"game": "medium"}),
        ("tripeaks-v0", {}),
        ("no-wrap-v0", {"wrap": False}),
        ("memory-v0", {"observation": "visible", "show_counts": False}),
        ("levels-v0", {"deal_pool": range(20_000_000, 20_000_100)}),
        ("planning-v0", {"game": "golf-small"}),
        ("exploration-v0", {"game": "golf-medium", "reward": "win"}),
        ("golf-v0", {"game": "golf"}),
    ],
)
def test_a_task_is_its_game(name, keywords):
    ours = TASKS[name].make()
    plain = gym.make("TriPeaks-v0", **{"observation": "counts"} | keywords)
    step = ours.reset(seed=3)
    assert_same(step, plain.reset(seed=3))
    while step[-1]["action_mask"].any():
        action = greedy(step[-1])
        step = ours.step(action)
        assert_same(step, plain.step(action))


@pytest.mark.parametrize(
    "keywords",
    [
        {"game": "tiny"},
        {"wrap": True},
        {"play_on_king": False},
        {"reward": "progress"},
        {"deal_pool": [2_000_000]},
        {"max_episode_steps": 5},
        {"observation": "full"},
    ],
    ids=str,
)
def test_a_keyword_that_would_change_a_task_is_refused(keywords):
    for make, *size in [(EXPLORATION.make,), (EXPLORATION.make_vec, 2), (EXPLORATION.make_sb3, 2)]:
        with pytest.raises(ValueError, match=f"{next(iter(keywords))}.* the task exploration-v0"):
            make(*size, **keywords)


def test_make_vec_cannot_make_environments_that_do_not_count():
    with pytest.raises(ValueError, match="SyncVectorEnv"):
        PLANNING.make_vec(2, vectorization_mode="sync")


@pytest.mark.parametrize(
    ("task", "allowed", "refused"),
    [
        (MAIN, 2_000_000, 99_999),
        (MAIN, 100_000, 1_004_999),
        (LEVELS, 20_000_099, 20_000_100),
    ],
)
def test_training_stays_off_the_deals_that_are_not_its_own(task, allowed, refused):
    env, envs, vec_env = task.make().unwrapped, task.make_vec(2), task.make_sb3(2)

    def snapshot_of(deal):
        return played(deal, 0)[0].get_state()

    ways = [
        lambda deal: env.reset(options={"deal": deal}),
        lambda deal: env.reset(options={"state": snapshot_of(deal)}),
        lambda deal: envs.reset(options={"states": [snapshot_of(deal)] * 2}),
        lambda deal: env.set_state(snapshot_of(deal)),
        lambda deal: env.set_deal_pool([allowed, deal]),
        lambda deal: envs.reset(options={"deals": np.array([allowed, deal])}),
        lambda deal: envs.call("set_deal_pool", range(deal, deal + 1)),
        lambda deal: envs.call("reset", options={"deal": deal}),
        lambda deal: vec_env.env_method("set_deal_pool", [deal], indices=[1]),
        lambda deal: (vec_env.set_options({"deal": deal}), vec_env.reset()),
    ]
    for way in ways:
        way(allowed)
        with pytest.raises(ValueError, match=r"kept for evaluation|trains only on"):
            way(refused)
    assert list(env.deal_pool) == [allowed] * 2


def test_the_levels_cannot_be_left():
    with pytest.raises(ValueError, match="trains only on"):
        LEVELS.make_vec(2).set_deal_pool(None)


def keys_in(value):
    if isinstance(value, dict):
        return {key for name, each in value.items() for key in (name.strip("_"), *keys_in(each))}
    return set().union(*map(keys_in, value)) if isinstance(value, list | tuple) else set()


def test_memory_has_no_counts_anywhere_in_training():
    envs = MEMORY.make_vec(3, autoreset_mode="SameStep")
    vec_env = MEMORY.make_sb3(3)
    seen = [envs.reset(seed=0), vec_env.reset(), envs.call("reset")]
    for _ in range(60):
        seen += [envs.step(envs.action_masks().argmax(1)), list(vec_env.reset_infos)]
        seen += [vec_env.step(vec_env.action_masks().argmax(1))]
    assert {"final_info", "terminal_observation", "cards_left"} < keys_in(seen)
    assert "unseen" not in keys_in(seen)


def test_the_rest_of_the_info_is_as_with_the_counts():
    both = [TriPeaksVecEnv(3, seed=1, show_counts=shown) for shown in (True, False)]
    for envs in both:
        envs.reset()
    full, without = (envs.step(np.full(3, 28))[3] for envs in both)
    assert_same(without, [{key: info[key] for key in info if key != "unseen"} for info in full])


def test_memory_features_are_those_of_a_player_who_remembers_nothing():
    ours, plain = MEMORY.make_sb3(2, features=True, seed=0), MAIN.make_sb3(2, features=True, seed=0)
    assert_same(ours.reset(), plain.reset())
    steps = [envs.step(np.full(2, 28))[0] for envs in (ours, plain)]
    assert steps[0].sum() > steps[1].sum()  # the card under the waste is unseen again


@pytest.mark.parametrize(
    "method",
    [
        lambda task, seed: task.make(observation="counts"),
        lambda task, seed: task.make_vec(2, choices=True),
        lambda task, seed: task.make_vec(2, show_counts=True),
        lambda task, seed: task.make_sb3(2, features=True, counts=True),
        lambda task, seed: "ppo",
        lambda task, seed: "search",
        lambda task, seed: Lowest(choices=True),
        lambda task, seed: Lowest(observation="counts"),
        lambda task, seed: Lowest(observation="full"),
        lambda task, seed: TriPeaksQ(env=MAIN.make_sb3(2)),
        lambda task, seed: PPO("MlpPolicy", MAIN.make(flatten=True)),
        lambda task, seed: MaskablePPO(
            "MultiInputPolicy", Peeking(MAIN.make(observation="visible"))
        ),
    ],
)
def test_memory_rules_out_whatever_needs_the_counts(method):
    run = tried(method, MEMORY)
    assert (run.status, run.win_rate) == ("ruled out", None)


class Peeking(gym.Wrapper):
    seen = []  # noqa: RUF012

    def step(self, action):
        step = self.env.step(action)
        self.seen.append(step[-1])
        return step


def test_memory_has_no_counts_in_evaluation():
    agent = Lowest()
    assert tried(lambda task, seed: agent, MEMORY).status == "scored"
    Peeking.seen.clear()
    wrapped = tried(lambda task, _: MaskablePPO("MultiInputPolicy", Peeking(task.make())), MEMORY)
    assert wrapped.status == "scored"
    for seen in (agent.shown, Peeking.seen):
        assert "action_mask" in keys_in(seen) and "unseen" not in keys_in(seen)


def test_an_agent_of_your_own_is_shown_what_make_shows_with_its_keywords():
    agent = Lowest(flatten=True)
    run = tried(lambda task, seed: agent, MAIN)
    env = gym.make("TriPeaks-v0", observation="counts", flatten=True)
    assert_same(agent.shown[0][0][7], env.reset(options={"deal": 7})[0])
    expected = plain_win_rate(env, lambda _, obs, info: info["action_mask"].argmax(), range(40))
    assert (run.win_rate.value, run.deals, run.uses_features) == (expected, 40, None)


@pytest.mark.parametrize(
    ("task", "make", "features"),
    [
        (MEMORY, lambda task: TriPeaksQ(env=task.make_vec(8), n_steps=4), True),
        (LEVELS, lambda task: MaskablePPO("MultiInputPolicy", task.make_sb3(8), n_steps=8), False),
        (PLANNING, lambda task: PPO("MlpPolicy", task.make_sb3(8, choices=True), n_steps=8), True),
    ],
)
def test_a_models_win_rate_is_that_of_its_own_loop(task, make, features):
    models = []

    def method(task, seed):
        models.append(make(task))
        models[0].set_random_seed(0)
        models[0].learn(64, progress_bar=False)
        return models[0]

    def choose(env, obs, info):
        masks = {} if choices else {"action_masks": info["action_mask"]}
        return models[0].predict(obs, deterministic=True, **masks)[0]

    run = tried(method, task)
    choices = isinstance(models[0], PPO)
    observation = "counts" if task.show_counts else "visible"
    env = gym.make("TriPeaks-v0", game=task.variant, observation=observation, choices=choices)
    assert run.win_rate.value == plain_win_rate(env, choose, range(40))
    assert (run.steps, run.uses_features) == (64, features)


def step_all(envs, times):
    envs.reset()
    for _ in range(times):
        envs.step(np.zeros(envs.num_envs, int))


def test_every_step_of_every_environment_is_counted():
    def method(task, seed):
        env = task.make()
        env.reset()
        for twin in (env, copy.deepcopy(env), pickle.loads(pickle.dumps(env))):
            twin.step(0)
        step_all(task.make_vec(10), 2)
        step_all(task.make_sb3(100, stagger=True), 3)
        step_all(task.make_sb3(1_000, features=True), 4)
        step_all(TriPeaksVecEnv.sharing(task.make_vec(10_000)), 5)
        envs = task.make_vec(2)
        envs.reset()
        envs.call("step", 0)
        return "greedy"

    assert tried(method).steps == 54_325


@pytest.mark.slow
def test_steps_in_other_processes_are_counted(monkeypatch):
    def method(task, seed):
        envs = make_vec_env(task.make, 1, vec_env_cls=SubprocVecEnv)
        model = MaskablePPO("MultiInputPolicy", envs, n_steps=64, n_epochs=1).learn(64)
        others = gym.vector.AsyncVectorEnv([task.make] * 2)
        step_all(others, 3)
        others.close()
        return model

    assert tried(method)[3:5] == ("scored", 70)
    monkeypatch.setattr(suite.Task, "most_steps", 69)
    assert tried(method)[3:5] == ("over budget", 70)


@pytest.mark.parametrize(
    ("steps", "most"), [(2**17, 2**17 + 32_768), (1_000_000, 1_100_000), (100, 32_868)]
)
def test_the_budget_has_room_for_a_last_rollout(steps, most):
    assert replace(PLANNING, steps=steps).most_steps == most


@pytest.mark.parametrize("catches", [False, True])
def test_one_step_too_many_gets_no_score(catches):
    stopped = []

    def method(task, seed):
        step_all(task.make_vec(8_217), 4)
        try:
            step_all(task.make_vec(1), seed)
        except ValueError:
            stopped.append(seed)
            if not catches:
                raise
        return "greedy"

    runs = [tried(method, seed=seed, steps=100) for seed in (0, 1)]
    assert [(run.status, run.steps) for run in runs] == [
        ("scored", 32_868),
        ("over budget", 32_869),
    ]
    assert runs[1].win_rate is None and stopped == [1]


def test_an_agent_that_was_trained_elsewhere_gets_no_score(tmp_path):
    model = TriPeaksQ(env=TriPeaksVecEnv(4, game="golf-small"), n_steps=4).learn(16)
    save(model, tmp_path / "agent")
    for agent in (model, tmp_path / "agent", load(tmp_path / "agent")):
        run = tried(lambda task, seed, agent=agent: agent)
        assert run.status == "failed" and "16 steps, and only 0" in run.cause


def test_no_other_environment_steps_while_a_method_trains():
    earlier = []
    tried(lambda task, seed: earlier.append(task.make_vec(2)))
    plain = gym.make_vec("GolfSmall-v0", 2)
    single = gym.vector.SyncVectorEnv([lambda: gym.make(PLANNING.make().spec)])
    others = *earlier, plain, single, TriPeaksVecEnv(2), PLANNING.make_vec(2)
    for envs in others:
        run = tried(lambda task, seed, envs=envs: step_all(envs, 1))
        assert run.status == "failed" and "only the environments of the task" in run.cause
        step_all(envs, 1)
    own = tried(lambda task, seed: TriPeaksQ(game=task.variant).learn(1))
    assert "only the environments of the task" in own.cause


def test_a_curve_is_on_validation_deals_and_planning_is_free():
    class Planner(Lowest):
        def act(self, obs, info):
            step_all(self.simulator, 1)
            step_all(self.another, 1)
            return super().act(obs, info)

    def method(task, seed):
        agent = Planner()
        agent.simulator = task.make_vec(2)
        agent.another = gym.make_vec("GolfSmall-v0", 2)
        task.record("greedy")
        step_all(task.make_vec(10), 3)
        task.record(agent)
        return agent

    run = tried(method)
    both = {"greedy": "greedy", "lowest": Lowest()}
    results = evaluate(both, range(1_000_000, 1_005_000), game="golf-small", ceiling=False)
    assert run.curve == [(0, results.win_rate("greedy")[0]), (30, results.win_rate("lowest")[0])]
    assert run.steps == 30 and PLANNING.record("greedy") == run.curve[0][1]


def test_the_callback_records_at_each_eighth_and_at_the_end(monkeypatch):
    monkeypatch.setattr(suite.tasks, "VALIDATION_DEALS", range(1_000_000, 1_000_010))

    def method(task, seed):
        model = MaskablePPO(
            "MultiInputPolicy", task.make_sb3(4), n_steps=3, n_epochs=1, batch_size=12
        )
        return model.learn(task.steps, task.callback())

    steps = [point[0] for point in tried(method, steps=128).curve]
    assert steps == [0, 24, 36, 48, 72, 84, 96, 120, 132]


@pytest.mark.slow
def test_few_steps_is_sampled_only_for_an_agent_that_cannot_be_tabulated():
    class Remembers(Lowest):
        def begin(self, games):
            pass

    class Dice:
        def act(self, obs, info):
            return (np.random.random(info["action_mask"].shape) * info["action_mask"]).argmax(1)

    runs = [tried(lambda *_, a=agent: a(), FEW_STEPS) for agent in (Lowest, Remembers, Dice)]
    assert [run.deals for run in runs] == [None, 40, 40]
    table = tabulate(Variant("medium"))
    exact = table.evaluate(table.states.masks.argmax(1)) @ table.states.start
    assert runs[0].win_rate == pytest.approx((exact,) * 3)
