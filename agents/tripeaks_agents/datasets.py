"""Games as a Minari dataset, for offline reinforcement learning."""

import os
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from tripeaks_env.checks import InputError
from tripeaks_env.core.game import Game
from tripeaks_env.core.variants import Variant
from tripeaks_env.extras import needs_extra

with needs_extra("datasets"):
    import h5py  # noqa: F401  Minari imports it only when it is too late to say what is missing.
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.namespace import create_namespace, list_local_namespaces
    from minari.storage import get_dataset_path

_ROOT_VARIABLE = "MINARI_DATASETS_PATH"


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
    path = free_path(dataset_id)
    env_id = next(
        spec.id
        for spec in gym.registry.values()
        if str(spec.entry_point).startswith("tripeaks_env.")
        and spec.kwargs["game"] == variant.layout.name
    )
    env = gym.make(env_id, **variant.keywords)
    sight = "saw every card, hidden ones too" if sees_every_card else "saw no hidden card"
    with _scratch_root(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="minari")  # they ask for an author and a link
        dataset = minari.create_dataset_from_buffers(
            dataset_id,
            [],
            env,
            algorithm_name=player,
            description=f"{variant}, played by {player}, which {sight}. Masks are in the infos.",
        )
        dataset.storage.update_episodes(_episode(env, game) for game in games)
        size = dataset.storage.get_size()
        dataset.storage.update_metadata({"sees_every_card": sees_every_card, "dataset_size": size})
        path.parent.mkdir(parents=True, exist_ok=True)
        Path(get_dataset_path(dataset_id)).rename(path)
    namespace = parse_dataset_id(dataset_id)[0]
    if namespace and namespace not in list_local_namespaces():
        create_namespace(namespace)
    return path


@contextmanager
def _scratch_root() -> Iterator[None]:
    """Have Minari write beside its folder, so that a dataset appears whole or not at all."""
    usual = os.environ.get(_ROOT_VARIABLE)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=get_dataset_path()) as scratch:
        os.environ[_ROOT_VARIABLE] = scratch
        try:
            yield
        finally:
            os.environ.pop(_ROOT_VARIABLE)
            os.environ.update({} if usual is None else {_ROOT_VARIABLE: usual})


def _episode(env: gym.Env, game: Game) -> Any:
    options = {"deal": game.deal}
    obs, info = env.reset(options=options)
    later, rewards, terminations, truncations, infos = zip(
        *map(env.step, game.actions), strict=True
    )
    return EpisodeBuffer(
        options=options,
        observations=_stacked([obs, *later]),
        actions=np.array(game.actions),
        rewards=list(rewards),
        terminations=list(terminations),
        truncations=list(truncations),
        infos=_stacked([info, *infos]),
    )


def _stacked(steps: list[dict[str, Any]]) -> dict[str, Any]:
    return {key: np.array([step[key] for step in steps]) for key in steps[0]}
