"""Games as a Minari dataset, for offline reinforcement learning."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np
from filelock import FileLock, Timeout

from tripeaks_agents.evaluation.workers import processes
from tripeaks_agents.support.progress import result_of
from tripeaks_env.checks import InputError, needs_extra
from tripeaks_env.core.game import Game
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.settings import Settings
from tripeaks_env.envs.registration import spec_for

with needs_extra("datasets"):
    import h5py  # noqa: F401  Minari imports it only when it is too late to say what is missing.
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.namespace import create_namespace, list_local_namespaces
    from minari.storage import get_dataset_path

_EPISODES_A_TASK = 100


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
    dataset_id: str, games: Iterable[Game], variant: Variant, player: str, sees_every_card: bool
) -> Path:
    """Another process writes it, because HDF5 crashes on a full disk and swallows Ctrl-C."""
    path = free_path(dataset_id)
    games = iter(games)
    env = gym.make(spec_for(Settings(variant)).id, **variant.keywords)
    written = 0
    with _scratch_folder() as scratch, processes(_quietly, 1) as (submit, _):

        def write(step: Callable[..., None], *arguments: Any) -> None:
            try:
                result_of(submit(cloudpickle.dumps(partial(step, scratch, dataset_id, *arguments))))
            except (OSError, RuntimeError) as error:
                cause = f"is the disk full? ({error!s:.200})"
                raise OSError(f"could not write {path}: {cause}") from None

        write(_create, env, variant, player, sees_every_card)
        while part := list(islice(games, _EPISODES_A_TASK)):
            write(_append, env, part)
            written += len(part)
        write(_finish, written)
        path.parent.mkdir(parents=True, exist_ok=True)
        (scratch / dataset_id).rename(path)
    namespace = parse_dataset_id(dataset_id)[0]
    if namespace and namespace not in list_local_namespaces():
        create_namespace(namespace)
    return path


def remove_leftovers() -> None:
    """A scratch folder was left by a kill, unless its lock is held."""
    for folder in Path(get_dataset_path()).glob(".partial-*"):
        with suppress(Timeout, OSError):
            FileLock(folder / ".lock").acquire(timeout=0).lock.release()
            shutil.rmtree(folder)


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    """Beside Minari's datasets, so that a new one appears whole or not at all."""
    root = Path(get_dataset_path())
    with (
        tempfile.TemporaryDirectory(prefix=".partial-", dir=root) as scratch,
        FileLock(Path(scratch, ".lock")),
    ):
        yield Path(scratch)


def _quietly(task: bytes) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    cloudpickle.loads(task)()


def _create(
    root: Path, dataset_id: str, env: gym.Env, variant: Variant, player: str, sees_every_card: bool
) -> None:
    os.environ["MINARI_DATASETS_PATH"] = str(root)
    sight = "saw every card, hidden ones too" if sees_every_card else "saw no hidden card"
    description = f"{variant}, played by {player}, which {sight}. Masks are in the infos."
    dataset = minari.create_dataset_from_buffers(
        dataset_id, [], env, algorithm_name=player, description=description
    )
    dataset.storage.update_metadata({"sees_every_card": sees_every_card})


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
    later, rewards, ended, cut_short, infos = zip(*map(env.step, game.actions), strict=True)
    return EpisodeBuffer(
        options=options,
        observations=_stacked([obs, *later]),
        actions=np.array(game.actions),
        rewards=list(rewards),
        terminations=list(ended),
        truncations=list(cut_short),
        infos=_stacked([info, *infos]),
    )


def _stacked(steps: list[dict[str, Any]]) -> dict[str, Any]:
    return {key: np.array([step[key] for step in steps]) for key in steps[0]}
