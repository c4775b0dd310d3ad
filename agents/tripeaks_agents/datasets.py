"""Games as a Minari dataset, for offline reinforcement learning."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from numbers import Real
from pathlib import Path
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np
from filelock import FileLock, Timeout

from tripeaks_agents.analysis.judge import judge_if_any
from tripeaks_agents.evaluation.choosing import MAX_DEALS
from tripeaks_agents.evaluation.recording import Recorder
from tripeaks_agents.evaluation.tournament import evaluate
from tripeaks_agents.evaluation.workers import processes
from tripeaks_agents.store import bundled
from tripeaks_agents.support.signals import result_of
from tripeaks_env.checks import InputError, check_choice, needs_extra, whole_number
from tripeaks_env.core.deals import FIRST_TUNING_DEAL, deal_number
from tripeaks_env.core.game import Game
from tripeaks_env.core.scoring import SCORE_SCALE
from tripeaks_env.core.variants import SMALL_GAMES, Variant
from tripeaks_env.engine.settings import HARMLESS, Settings
from tripeaks_env.envs.registration import spec_for
from tripeaks_env.progress import progress_bar

with needs_extra("datasets"):
    import h5py  # noqa: F401  Minari imports it only when it is too late to say what is missing.
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.namespace import create_namespace, list_local_namespaces
    from minari.storage import get_dataset_path

__all__ = ["write_dataset"]

#: Clear of the test set, and of the deals that this project tunes on.
FIRST_DEAL = 10_000_000
_EPISODES_A_TASK = 100
_REFERENCE_DEALS = 5_000
_TIME_LIMIT = 1_000  # d3rlpy needs one in the spec. No episode reaches it
_OWN_FORM = "observation", "flatten", "choices"


def free_path(dataset_id: str) -> Path:
    try:
        parse_dataset_id(dataset_id)
    except (ValueError, TypeError):
        raise InputError(f"{dataset_id!r} is not a dataset id, such as tripeaks/mine-v0") from None
    path = Path(get_dataset_path(dataset_id))
    if path.exists():
        raise FileExistsError(f"dataset {dataset_id} exists at {path}: choose another id")
    return path


def write_dataset(
    agent: Any,
    deals: int = 1_000,
    *,
    dataset_id: str | None = None,
    first_deal: int = FIRST_DEAL,
    random_share: float = 0.0,
    seed: int = 0,
    trust_pickle: bool = False,
    progress: bool | None = None,
    **keywords: Any,
) -> Any:
    """Write an agent's games as a Minari dataset, with the action masks in its infos.

    Args:
        agent: `"solver"`, or one of anything that `evaluate` takes. An agent of your own that has
            no `env_kwargs` gets the dataset's form of the observation.
        deals: How many episodes to write.
        dataset_id: Its id; by default `GAME/AGENT-v0`. An existing dataset is never replaced.
        first_deal: The number of the first deal.
        random_share: The share of moves that are chosen uniformly among the legal ones.
        seed: The seed for those, and for an agent that chooses at random.
        trust_pickle: Allow an SB3 zip. It holds pickles, which can run any code.
        progress: Whether to show a progress bar. By default there is one only in a notebook.
        **keywords: Arguments of `gym.make`: the rules, `observation`, `reward`, `flatten`,
            `skip_forced` and `choices`.

    Returns:
        The `MinariDataset`.

    Examples:
        >>> from tripeaks_agents.datasets import write_dataset
        >>> dataset = write_dataset("greedy", 10, flatten=True, skip_forced=True, random_share=0.1)
        >>> dataset.id, len(dataset), dataset.observation_space.shape
        ('tripeaks/greedy-v0', 10, (458,))
    """
    _remove_leftovers()
    count = whole_number(deals, "deals", 1, MAX_DEALS)
    numbers = range(deal_number(first_deal), deal_number(first_deal + count - 1) + 1)
    if not isinstance(random_share, Real) or not 0 <= float(random_share) <= 1:
        raise InputError(f"random_share must be a number from 0 to 1, not {random_share!r}")
    rules = {key: keywords.pop(key) for key in Variant.of().keywords if key in keywords}
    for name in keywords:
        check_choice("a keyword of write_dataset", name, [*HARMLESS, *Variant.of().keywords])
    keywords = Settings.given(rules.get("game"), honoured=HARMLESS).unusual | keywords
    form = {key: keywords[key] for key in _OWN_FORM if key in keywords}
    recorder = Recorder(agent, trust_pickle, **rules, **form)
    env = _environment(recorder.variant, keywords)
    dataset_id = dataset_id or f"{_name_of(recorder.variant)}/{_plain(recorder.name)}-v0"
    path = free_path(dataset_id)
    facts = _facts(recorder, random_share) | _reference_scores(env.get_wrapper_attr("settings"))
    games = recorder.games(numbers, random_share, seed)
    with progress_bar("writing", count, progress) as show:
        _write(path, dataset_id, env, games, facts, show)
    return minari.load_dataset(dataset_id)


def _environment(variant: Variant, keywords: dict[str, Any]) -> gym.Env:
    """With no keyword that its id implies: Minari joins only datasets whose specs are the same."""
    spec = gym.spec(spec_for(Settings.of(variant, **keywords)).id)
    implied = Settings.of(**spec.kwargs)
    wanted = Settings.of(variant, **keywords)
    before, after = (each.keywords | each.variant.keywords for each in (implied, wanted))
    changed = {key: value for key, value in after.items() if value != before.get(key)}
    if "game" in changed:  # which brings its own defaults
        changed |= variant.keywords | {"reward": wanted.reward}
    return gym.make(spec.id, max_episode_steps=_TIME_LIMIT, **changed)


def _plain(name: str) -> str:
    return re.sub("[^0-9A-Za-z]+", "_", name).strip("_")


def _name_of(variant: Variant) -> str:
    small = (name for name, game in SMALL_GAMES.items() if game == variant)
    return next(small, _plain(variant.layout.name))


def _facts(recorder: Recorder, random_share: float) -> dict[str, Any]:
    sight = "saw every card, hidden ones too" if recorder.sees_every_card else "saw no hidden card"
    noise = f" {random_share:.1%} of the moves were random." if random_share else ""
    return {
        "algorithm_name": recorder.name,
        "description": (
            f"{recorder.variant}, played by {recorder.name}, which {sight}.{noise} "
            "Masks are in the infos."
        ),
        "sees_every_card": recorder.sees_every_card,
        "random_share": float(random_share),
    }


def _reference_scores(settings: Settings) -> dict[str, Any]:
    """For `minari.get_normalized_score`: the mean returns of random play and of a strong player."""
    variant = settings.variant
    judge = judge_if_any(variant)
    expert = "optimal" if judge else "greedy"
    deals = min(_REFERENCE_DEALS, 20 * judge.games_a_task) if judge else _REFERENCE_DEALS
    if any(map(variant.has_the_cards_of, bundled.WEIGHTS)):
        expert = "ppo"
    results = evaluate(
        ["random", expert],
        deals,
        first_deal=FIRST_TUNING_DEAL,
        game=variant,
        ceiling=False,
        progress=False,
    )

    def mean_return(games: np.ndarray) -> float:
        returns = {
            "progress": games["won"] + games["cards_cleared"] / variant.layout.size,
            "win": games["won"],
            "score": games["score"],
            "scaled_score": games["score"] / SCORE_SCALE,
        }
        return float(returns[settings.reward].mean())

    return {
        "ref_min_score": mean_return(results.outcomes["random"]),
        "ref_max_score": mean_return(results.outcomes[expert]),
        "ref_max_agent": expert,
        "num_episodes_average_score": deals,
    }


def _write(
    path: Path,
    dataset_id: str,
    env: gym.Env,
    games: Iterator[Game],
    facts: dict[str, Any],
    show: Callable[[float, str], None],
) -> None:
    """Another process writes it, because HDF5 crashes on a full disk and swallows Ctrl-C."""
    written = 0
    with _scratch_folder() as scratch, processes(_quietly, 1) as (submit, _):

        def write(step: Callable[..., None], *arguments: Any) -> None:
            try:
                result_of(submit(cloudpickle.dumps(partial(step, scratch, dataset_id, *arguments))))
            except (OSError, RuntimeError) as error:
                cause = f"is the disk full? ({error!s:.200})"
                raise OSError(f"could not write {path}: {cause}") from None

        write(_create, env, facts)
        while part := list(islice(games, _EPISODES_A_TASK)):
            write(_append, env, part)
            written += len(part)
            show(written, f"{written:,} episodes")
        write(_finish, written)
        path.parent.mkdir(parents=True, exist_ok=True)
        (scratch / dataset_id).rename(path)
    namespace = parse_dataset_id(dataset_id)[0]
    if namespace and namespace not in list_local_namespaces():
        create_namespace(namespace)


def _remove_leftovers() -> None:
    """A scratch folder was left by a kill, unless its lock is held."""
    for folder in Path(get_dataset_path()).glob(".partial-*"):
        with suppress(Timeout, OSError):
            FileLock(folder / ".lock").acquire(timeout=0).lock.release()
            shutil.rmtree(folder)


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    """Beside Minari's datasets, so that a new one appears whole or not at all."""
    root = Path(get_dataset_path()).resolve()  # Minari fails to measure a relative one
    with (
        tempfile.TemporaryDirectory(prefix=".partial-", dir=root) as scratch,
        FileLock(Path(scratch, ".lock")),
    ):
        yield Path(scratch)


def _quietly(task: bytes) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    cloudpickle.loads(task)()


def _create(root: Path, dataset_id: str, env: gym.Env, facts: dict[str, Any]) -> None:
    os.environ["MINARI_DATASETS_PATH"] = str(root)
    minari.create_dataset_from_buffers(dataset_id, [], env).storage.update_metadata(facts)


def _append(root: Path, dataset_id: str, env: gym.Env, games: list[Game]) -> None:
    stored = minari.MinariDataset(root / dataset_id / "data").storage
    stored.update_episodes(_episode(env, game) for game in games)


def _finish(root: Path, dataset_id: str, episodes: int) -> None:
    dataset = minari.MinariDataset(root / dataset_id / "data")
    if len(dataset) != episodes or not len(dataset[episodes - 1]):
        raise OSError("some episodes are missing")
    dataset.storage.update_metadata({"dataset_size": dataset.storage.get_size()})


def _episode(env: gym.Env, game: Game) -> Any:
    options = {"deal": game.deal}
    obs, info = env.reset(options=options)
    actions = _actions_in(env.get_wrapper_attr("settings"), game)
    later, rewards, ended, cut_short, infos = zip(*map(env.step, actions), strict=True)
    return EpisodeBuffer(
        options=options,
        observations=_stacked([obs, *later]),
        actions=np.array(actions),
        rewards=list(rewards),
        terminations=list(ended),
        truncations=list(cut_short),
        infos=_stacked([info, *infos]),
    )


def _actions_in(settings: Settings, game: Game) -> Sequence[int]:
    """What an agent gives this environment, to play this game."""
    if not settings.skip_forced:
        return game.actions
    decisions = zip(game.history(), game.actions, strict=False)
    actions = [
        settings.action_for(move, position.legal_actions)
        for position, move in decisions
        if len(position.legal_actions) > 1
    ]
    return actions or [0]  # a game with no decision ends at its first step, whatever that is


def _stacked(steps: list[Any]) -> Any:
    if not isinstance(steps[0], dict):
        return np.array(steps)
    return {key: np.array([step[key] for step in steps]) for key in steps[0]}
