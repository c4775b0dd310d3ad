"""Every entry point, with every keyword, wrapper and spelling of a game.

The result is that of a plain loop on `gym.make`, or a refusal that names the setting. Each entry
point lists what it refuses, so that refusing everything does not pass.
"""

import importlib
import inspect
import os
import pickle
import re
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from itertools import count
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from sb3_contrib import MaskablePPO
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3.common.vec_env import DummyVecEnv

import tripeaks_agents as agents
from helpers import ROOT, assert_same, loop
from intervals import every_deal_of_tiny
from tripeaks_agents import datasets, plots
from tripeaks_agents.datasets import write_dataset
from tripeaks_agents.training.environments import vec_env_for
from tripeaks_env import Layout, Variant
from tripeaks_env.envs.single import TriPeaksEnv
from tripeaks_env.envs.vector import TriPeaksVectorEnv
from tripeaks_env.exact import outcomes, tabulate
from tripeaks_env.sb3 import TriPeaksVecEnv
from tripeaks_env.solver import solve
from tripeaks_env.widget import Board, ReplayViewer

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:minari")

TINY = "TriPeaksTiny-v0"
DEALS = range(12)
NUMBERS = count()  # for names that are not taken
gym.register("MyTiny-v0", gym.spec(TINY).entry_point, kwargs={"game": "tiny", "reward": "progress"})
gym.register("MyShort-v0", gym.spec(TINY).entry_point, max_episode_steps=3, kwargs={"game": "tiny"})


class Backwards(gym.ActionWrapper):
    def action(self, action):
        return self.action_space.n - 1 - action

    def action_masks(self):
        return self.unwrapped.action_masks()[::-1].copy()


def lowest_card_or_draw(env):
    mask = env.unwrapped.action_masks()
    mask[mask.argmax() + 1 : -1] = False
    return mask


class Setup(NamedTuple):
    word: str  # that a refusal must have
    keywords: dict = {}  # noqa: RUF012
    wrap: Any = None
    spelling: Any = None  # by default the environment itself, and its vector forms
    env_id: str = TINY

    def make(self):
        env = gym.make(self.env_id, **self.keywords)
        return self.wrap(env) if self.wrap else env

    def games(self):
        if self.spelling:
            return [self.spelling]
        if self.wrap:
            return [self.make(), DummyVecEnv([self.make])]
        batches = gym.make_vec(TINY, 1, **self.keywords), TriPeaksVecEnv(1, **self.every_keyword)
        return [self.make(), *batches]

    @property
    def every_keyword(self):
        return {"game": "tiny"} | self.keywords


SETUPS = {
    "environment": Setup("-"),
    "name": Setup("-", spelling="tiny"),
    "id": Setup("-", spelling=f"tripeaks_env:{TINY}"),
    "variant": Setup("-", {"wrap": True}, spelling=Variant("tiny", wrap=True)),
    "layout": Setup("52 cards", {"game": Layout.peaks(2, 2)}, spelling=Layout.peaks(2, 2)),
    "own id": Setup("reward", spelling="MyTiny-v0", env_id="MyTiny-v0"),
    "own id with a limit": Setup("max_episode_steps", spelling="MyShort-v0", env_id="MyShort-v0"),
    "game": Setup("game", {"game": Variant("tiny", wrap=True, play_on_king=False)}),
    "wrap": Setup("wrap", {"wrap": True}),
    "play_on_king": Setup("play_on_king", {"play_on_king": False}),
    "counts": Setup("observation", {"observation": "counts"}),
    "index": Setup("observation", {"observation": "index"}),
    "full": Setup("observation|hidden cards", {"observation": "full"}),
    "max_states": Setup("max_states", {"max_states": 9_999}),
    "reward": Setup("reward", {"reward": "progress"}),
    "illegal_action": Setup("illegal_action", {"illegal_action": "raise"}),
    "render_mode": Setup("render_mode", {"render_mode": "ansi"}),
    "flatten": Setup("flatten", {"flatten": True}),
    "choices": Setup("choices|skip_forced", {"choices": True}),
    "skip_forced": Setup("skip_forced", {"skip_forced": True}),
    "show_counts": Setup("show_counts", {"show_counts": False}),
    "deal_pool": Setup("deal_pool", {"deal_pool": [4, 5]}),
    "max_episode_steps": Setup("max_episode_steps", {"max_episode_steps": 3}),
    "a limit that no game reaches": Setup("-", {"max_episode_steps": 7}),
    "statistics": Setup("-", wrap=wrappers.RecordEpisodeStatistics),
    "flattened": Setup("FlattenObservation|flatten", wrap=wrappers.FlattenObservation),
    "observation wrapper": Setup(
        "TransformObservation|wrapper",
        {"flatten": True},
        lambda env: wrappers.TransformObservation(env, lambda obs: 1 - obs, None),
    ),
    "stacked": Setup(
        "FrameStackObservation|wrapper",
        {"flatten": True},
        partial(wrappers.FrameStackObservation, stack_size=2),
    ),
    "reward wrapper": Setup("ClipReward", wrap=partial(wrappers.ClipReward, max_reward=0.5)),
    "action wrapper": Setup("Backwards|change actions|wrapper", wrap=Backwards),
    "mask wrapper": Setup(
        "ActionMasker|wrapper", wrap=partial(ActionMasker, action_mask_fn=lowest_card_or_draw)
    ),
}
#: These choose how a batch is run, and not what a game is. test_batch.py has them.
OF_A_BATCH = {"num_envs", "seed", "spread_seeds", "stagger", "copy", "autoreset_mode"}
OF_A_BATCH |= {"disable_env_checker", "keywords"}

LIMITS = {"max_episode_steps", "own id with a limit"}
OTHER_GAMES = LIMITS | {"deal_pool", "reward wrapper", "action wrapper", "mask wrapper"}
OBSERVERS = {"flattened", "observation wrapper", "stacked"}
FORMS = {"index", "full", "flatten", "choices"}


def by_checksum(env, obs, info):
    """A legal action that depends on every number of the observation, and on the counts."""
    numbers = [obs[key] for key in sorted(obs)] if isinstance(obs, dict) else [obs]
    numbers.append(info.get("unseen", ()))
    checksum = zlib.crc32(np.concatenate([np.ravel(each) for each in numbers], dtype=float))
    legal = np.flatnonzero(info["action_mask"])
    return legal[checksum % len(legal)] if len(legal) else 0


class ByChecksum:
    def act(self, obs, info):
        def row_of(part, row):
            return {key: part[key][row] for key in part} if isinstance(part, dict) else part[row]

        rows = range(len(info["action_mask"]))
        return np.array([by_checksum(None, row_of(obs, row), row_of(info, row)) for row in rows])


def action_for(env, move):
    game = env.unwrapped.get_state().game
    if not env.unwrapped.settings.choices:
        return move
    return 8 if move == game.draw else sum(move < each < game.draw for each in game.legal_actions)


def following(moves):
    def choose(env, obs, info):
        made = len(env.unwrapped.get_state().game.actions)
        return action_for(env, moves[made]) if made < len(moves) else 0

    return choose


def games_of(setup, choose):
    env = setup.make()
    return [loop(env, choose, deal)[0] for deal in DEALS]


def games_in(results):
    return [results.replay(results.agents[0], deal) for deal in DEALS]


def win_rate_of(setup, choose):
    env = setup.make()
    return np.mean([loop(env, choose, deal)[0].won for deal in every_deal_of_tiny()])


def rules_of(setup):
    return setup.make().unwrapped.variant


def opening_of(setup):
    """In the default observation."""
    return gym.make(TINY, game=rules_of(setup)).reset(options={"deal": 1})


def assert_plays_as(envs, setup, observations=True, **changes):
    """A `VecEnv`'s first row, beside the plain environment."""
    theirs = DummyVecEnv([setup._replace(keywords=setup.keywords | changes).make])
    for each in (envs, theirs):
        each.set_options({"deal": 1})
        each.reset()
    for turn in range(40):
        legal = np.flatnonzero(theirs.env_method("action_masks")[0])
        actions = np.full(envs.num_envs, legal[turn % len(legal)] if len(legal) else 0)
        mine, expected = envs.step(actions), theirs.step(actions[:1])
        assert (mine[1][0], mine[2][0]) == (expected[1][0], expected[2][0])
        if expected[2][0]:
            pool = theirs.get_attr("deal_pool")[0]
            assert pool is None or envs.get_attr("deal")[0] in pool
            for each in (envs, theirs):
                each.set_options({"deal": turn})
                each.reset()
        elif observations:
            assert_same(mine[0], expected[0])


#: For each entry point: the check of its result, and the setups that it refuses.
GAME_TAKERS: dict[str, tuple[Any, set[str]]] = {}
AGENT_TAKERS: dict[str, tuple[Any, set[str]]] = {}


def checks(name, refuses=(), table=GAME_TAKERS):
    return lambda function: table.setdefault(name, (function, set(refuses)))[0]


@checks("Variant")
def _(game, setup):
    assert Variant(game) == rules_of(setup)


@checks("load")
def _(game, setup):
    assert agents.load("greedy", game=game).variant == rules_of(setup)


@checks("feature_names")
def _(game, setup):
    assert len(agents.feature_names(game=game)) == agents.features(*opening_of(setup)).shape[1]


@checks("features")
def _(game, setup):
    obs, info = opening_of(setup)
    assert_same(
        agents.features(obs, {"unseen": info["unseen"]}, game=game), agents.features(obs, info)
    )


@checks("feature_rows")
def _(game, setup):
    obs, info = opening_of(setup)
    assert_same(agents.feature_rows(obs, game=game), agents.feature_rows(obs, info))


@checks("learning_curves")
def _(game, setup):
    lines = plots.learning_curves({}, 0.5, game=game).axes[0].lines
    optimum = [] if rules_of(setup).cards == 52 else [tabulate(rules_of(setup)).optimum]
    assert [line.get_ydata()[0] for line in lines] == [0.5, *optimum]


ALL_BUT_THE_RULES = OTHER_GAMES | FORMS | OBSERVERS
ALL_BUT_THE_RULES |= {"own id", "counts", "reward", "illegal_action", "skip_forced", "max_states"}
ALL_BUT_THE_RULES |= {"show_counts"}


def as_an_environment(make):
    def check(game, setup):
        envs = make(game=game)
        assert_plays_as(envs, setup, observations=False)

    return check


for name, maker in {
    "TriPeaksEnv": lambda **given: DummyVecEnv([lambda: gym.make(TINY, **given)]),
    "TriPeaksVectorEnv": lambda **given: TriPeaksVecEnv.sharing(gym.make_vec(TINY, 1, **given)),
    "TriPeaksVecEnv": partial(TriPeaksVecEnv, 1),
    "FeatureVecEnv": partial(agents.FeatureVecEnv, 1),
}.items():
    checks(name, ALL_BUT_THE_RULES)(as_an_environment(maker))


@checks("evaluate", OTHER_GAMES | OBSERVERS)
def _(game, setup):
    results = agents.evaluate(ByChecksum(), DEALS, game=game, ceiling=False)
    assert games_in(results) == games_of(setup, by_checksum)


@checks("diagnose", OTHER_GAMES | OBSERVERS | {"layout"})
def _(game, setup):
    if rules_of(setup).cards == 52:
        agents.load("optimal", game=game)
    assert games_in(agents.diagnose(ByChecksum(), DEALS, game=game).results) == games_of(
        setup, by_checksum
    )


@cache
def checksums_win_rate(name):
    return win_rate_of(SETUPS[name], by_checksum)


def name_of(setup):
    return next(name for name, each in SETUPS.items() if each is setup)


@checks("exact_win_rate", OTHER_GAMES | OBSERVERS | {"layout", "full"})
def _(game, setup):
    found = agents.exact_win_rate(ByChecksum(), game)
    assert found == pytest.approx(checksums_win_rate(name_of(setup)))


@cache
def best_return(name):
    """What the moves of the table for its rules earn in this environment, over every deal."""
    env = SETUPS[name].make()
    twin = gym.make(TINY, game=env.unwrapped.variant, observation="index").unwrapped
    best = np.nan_to_num(tabulate(twin, env.unwrapped.settings.reward).q_values, nan=-1).argmax(1)
    total = 0
    for deal in every_deal_of_tiny():
        moves = loop(twin, lambda _, state, info: best[state], deal)[0].actions
        total += sum(loop(env, following(moves), deal)[1])
    return total / len(every_deal_of_tiny())


@checks("tabulate", OTHER_GAMES | {"layout"})
def _(game, setup):
    assert tabulate(game).optimum == pytest.approx(best_return(name_of(setup)))


@checks("outcomes", OTHER_GAMES | FORMS | OBSERVERS | {"skip_forced", "show_counts"})
def _(game, setup):
    env = setup.make()
    obs, info = env.reset(options={"deal": 1})
    while info["action_mask"].any():
        action = info["action_mask"].argmax()
        possible = outcomes(obs, info, action, game)
        obs, reward, over, _, info = env.step(action)
        found = [(each.reward, each.terminated, each.info["unseen"].tolist()) for each in possible]
        assert (reward, over, info["unseen"].tolist()) in found


@checks("solve", OTHER_GAMES)
def _(game, setup):
    solved = {deal: solve(deal, game=game) for deal in DEALS}
    won = [
        loop(setup.make(), following(found.actions), deal)[0].won
        for deal, found in solved.items()
        if found.winnable
    ]
    assert won and all(won)


@checks("hint", OTHER_GAMES | {"layout"})
def _(game, setup):
    obs, info = opening_of(setup)
    judge = agents.load("optimal")
    best = agents.hint(["?", "?", *obs["ranks"][2:]], obs["waste_top"], 2, game=game, judge=judge)[
        0
    ]
    assert best.chance == pytest.approx(judge.value(obs, info))


@checks("Board", OTHER_GAMES)
def _(game, setup):
    assert Board(3, game=game).replay == games_of(setup, by_checksum)[3].rewound(0)


def policy_for(setup):
    return "MultiInputPolicy" if setup.make().observation_space.shape is None else "MlpPolicy"


def assert_learns_on(model, setup):
    """For a game that is only named, a learner makes an environment that suits it."""
    if not setup.spelling:
        assert_plays_as(model.env, setup)
    else:
        assert_plays_as(model.env, setup, False, skip_forced="Short" not in setup.env_id)


def unstaggered(model):
    model.env.unwrapped._stagger = False  # so that it can be given a deal
    return model


def as_a_learner(learner):
    def check(game, setup):
        model = learner(policy_for(setup), game=game, n_steps=2)
        assert_learns_on(unstaggered(model), setup)
        model.save("model.zip")
        model.set_env(game)
        assert_learns_on(unstaggered(model), setup)
        assert_learns_on(unstaggered(learner.load("model.zip", game)), setup)

    return check


checks("TriPeaksPPO")(as_a_learner(agents.TriPeaksPPO))
checks("TriPeaksQ")(as_a_learner(agents.TriPeaksQ))


@checks("load_sb3", FORMS | OBSERVERS)
def _(game, setup):
    trained = setup.make().unwrapped.settings
    observation = "counts" if setup.spelling or trained.observation == "counts" else None
    env = gym.make(TINY, game=trained.variant, reward=trained.reward, observation=observation)
    agents.save(MaskablePPO(agents.TriPeaksPolicy, env), "agent", overwrite=True)
    assert_plays_as(agents.load_sb3("agent", game).env, setup, observations=not setup.spelling)


@checks("train", OTHER_GAMES - {"deal_pool"} | FORMS | OBSERVERS | {"show_counts"})
def _(game, setup):
    run = agents.train(f"run{next(NUMBERS)}", game=game, steps=1, num_envs=2, actor=[], critic=[])
    assert_plays_as(agents.load_sb3(run).env, setup, observations=False, skip_forced=False)


@checks("write_dataset", OTHER_GAMES | OBSERVERS)
def _(game, setup):
    (episode,) = write_dataset(
        ByChecksum(), 1, dataset_id=f"a-v{next(NUMBERS)}", first_deal=1, game=game
    )
    replay, rewards = loop(setup.make(), by_checksum, 1)
    assert episode.rewards.tolist() == rewards
    actions = iter(episode.actions)
    assert loop(setup.make(), lambda *_: next(actions), 1)[0] == replay


def model_on(setup):
    """With its owner's way of asking it for a move."""
    model = MaskablePPO(policy_for(setup), setup.make(), seed=0, policy_kwargs={"net_arch": []})
    with torch.no_grad():
        model.policy.action_net.weight.normal_()

    def choose(env, obs, info):
        masks = env.get_wrapper_attr("action_masks")()
        return model.predict(obs, deterministic=True, action_masks=masks)[0]

    return model, choose


def without_a_limit(setup):
    """A time limit is no part of an agent: its win rate is that of whole games."""
    return setup._replace(keywords=setup.keywords | {"max_episode_steps": 99})


@checks("evaluate", table=AGENT_TAKERS)
def _(agent, choose, setup):
    assert games_in(agents.evaluate(agent, DEALS, ceiling=False)) == games_of(setup, choose)


@checks("diagnose", table=AGENT_TAKERS)
def _(agent, choose, setup):
    assert games_in(agents.diagnose(agent, DEALS).results) == games_of(setup, choose)


@checks("exact_win_rate", {"full"}, AGENT_TAKERS)
def _(agent, choose, setup):
    found = agents.exact_win_rate(agent)
    assert found == pytest.approx(
        agents.evaluate(agent, every_deal_of_tiny(), ceiling=False)
        .games(type(agent).__name__)["won"]
        .mean()
    )


@checks("from_sb3", table=AGENT_TAKERS)
def _(agent, choose, setup):
    if isinstance(agent, MaskablePPO):
        agent.save("model.zip")
        told = agents.from_sb3(MaskablePPO.load("model.zip"), wrappers=setup.wrap)
        assert games_in(agents.evaluate(told, DEALS, ceiling=False)) == games_of(setup, choose)


@checks("HeldOutCallback", table=AGENT_TAKERS)
def _(agent, choose, setup):
    if isinstance(agent, MaskablePPO):
        callback = agents.HeldOutCallback(deals=DEALS, regret_deals=0)
        agent.learn(0, callback)
        assert callback.curve["win_rate"][0] == np.mean([g.won for g in games_of(setup, choose)])


def starred(widget):
    return [target["action"] for target in widget._view["targets"] if target["best"]]


@checks("Board", {"full", "action wrapper"}, AGENT_TAKERS)
def _(agent, choose, setup):
    for game in games_of(setup, choose)[:3]:
        assert starred(Board(game.deal, agent=agent)) == [game.actions[0]]


@checks("ReplayViewer", {"full", "action wrapper"}, AGENT_TAKERS)
def _(agent, choose, setup):
    game = games_of(setup, choose)[1]
    viewer = ReplayViewer(game, agent=agent)
    for viewer.move, action in enumerate(game.actions):
        assert starred(viewer) == [action]


@checks("write_dataset", table=AGENT_TAKERS)
def _(agent, choose, setup):
    (episode,) = write_dataset(agent, 1, dataset_id=f"a-v{next(NUMBERS)}", first_deal=1)
    assert tuple(episode.actions) == games_of(setup, choose)[1].actions


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    """A learner makes few games for itself, and a dataset is written by this process."""

    @contextmanager
    def in_this_process(*_):
        with ThreadPoolExecutor(1) as pool:
            yield lambda task: pool.submit(pickle.loads(task)), 1
        os.environ["MINARI_DATASETS_PATH"] = os.getcwd()

    monkeypatch.setattr(datasets, "processes", in_this_process)
    monkeypatch.setattr(datasets, "_REFERENCE_DEALS", 2)
    monkeypatch.setattr(vec_env_for, "__defaults__", (2,))


def pairs(takers, setups):
    """Two entry points are checked by playing all 2,520 games."""
    marks = dict.fromkeys(["tabulate", "exact_win_rate"], pytest.mark.slow)
    return [pytest.param(a, b, marks=marks.get(a, ())) for a in takers for b in setups]


def conforms(check, refuses, name, *arguments):
    if name in refuses:
        with pytest.raises(ValueError, match=SETUPS[name].word):
            check(*arguments)
    else:
        check(*arguments)


@pytest.mark.parametrize(("entry", "name"), pairs(GAME_TAKERS, SETUPS))
def test_a_game_is_used_as_it_is_or_refused_by_name(entry, name):
    for game in SETUPS[name].games():
        conforms(*GAME_TAKERS[entry], name, game, SETUPS[name])


@pytest.mark.parametrize(
    ("entry", "name"), pairs(AGENT_TAKERS, [name for name in SETUPS if not SETUPS[name].spelling])
)
def test_an_agent_plays_as_in_its_owners_loop(entry, name):
    setup = SETUPS[name]
    conforms(*AGENT_TAKERS[entry], name, *model_on(setup), without_a_limit(setup))
    if not setup.wrap and setup.keywords.keys() <= {
        "observation",
        "flatten",
        "choices",
        "skip_forced",
        "show_counts",
    }:
        own = ByChecksum()
        own.env_kwargs, own.variant = setup.keywords, Variant("tiny")
        conforms(*AGENT_TAKERS[entry], name, own, by_checksum, setup)


def test_every_keyword_has_a_setup():
    kinds = TriPeaksEnv, TriPeaksVectorEnv, TriPeaksVecEnv
    taken = {name for kind in kinds for name in inspect.signature(kind).parameters}
    assert taken - OF_A_BATCH == {name for each in SETUPS.values() for name in each.keywords}


#: These have such an argument, and do not play by it. Their own tests are in other files.
NOT_PLAYERS = {
    "FeatureWrapper",  # wraps an environment
    "FlatMaskedObservation",
    "FlatMaskedVectorObservation",
    "TriPeaksPolicy",  # is given spaces
    "register_layout",  # takes only a Layout
    "save",  # takes only a model with TriPeaksPolicy
    "post_mortem",  # reads a game's moves so far
}
TAKES_ONE = {"game", "layout", "env", "agent", "agents", "model", "source", "wrappers"}
TAKES_ONE |= {"keywords", "rules", "settings"}


def test_every_entry_point_has_a_check():
    page = (ROOT / "docs/formats.md").read_text("utf-8")
    found = {"TriPeaksEnv", "TriPeaksVectorEnv"}
    for module in map(
        importlib.import_module, re.findall(r"^\| `(tripeaks_[\w.]+)` \|", page, re.M)
    ):
        for name in module.__all__:
            thing = getattr(module, name)
            if callable(thing) and inspect.signature(thing).parameters.keys() & TAKES_ONE:
                found.add(name)
    assert found - NOT_PLAYERS == GAME_TAKERS.keys() | AGENT_TAKERS.keys()
