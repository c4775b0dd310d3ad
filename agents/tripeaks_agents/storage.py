"""Trained agents and checkpoints on disk: safetensors and JSON, never pickles."""

import hashlib
import json
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from tripeaks_env.checks import InputError
from tripeaks_env.core.deals import deal_numbers
from tripeaks_env.core.variants import Variant
from tripeaks_env.files import parse_document, write_bytes, write_json

POLICY, VALUE, CHECKPOINT = "tripeaks-policy", "tripeaks-value", "tripeaks-checkpoint"
VERSIONS = {POLICY: 3, VALUE: 4, CHECKPOINT: 3}
MOST_STAGES = 4  # of a value network
WEIGHTS_FILE, DESCRIPTION_FILE = "model.safetensors", "model.json"
#: The checksum's name in a description, and in weights that must have such a description.
_TIE = "weights_sha256"
CHECKPOINT_FILE = "checkpoint.safetensors"
BUNDLED = Path(__file__).parent / "weights"
#: The bundled value networks.
NETWORKS = {
    Variant.of(): BUNDLED / "search",
    Variant.of(wrap=False): BUNDLED / "search-no-wrap",
    Variant.of("golf"): BUNDLED / "search-golf",
}

Tensors = dict[str, np.ndarray]
#: Weights, and their description.
Model = tuple[Tensors, dict[str, Any]]


def _header(kind: str) -> dict[str, Any]:
    return {"format": kind, "version": VERSIONS[kind]}


def save_model(folder: Path, kind: str, tensors: Tensors, description: dict[str, Any]) -> None:
    libraries = ("tripeaks-env", "gymnasium", "numpy", "numba", "torch", "sb3-contrib")
    versions = {"libraries": {name: version(name) for name in libraries}}
    document, path = _header(kind) | description | versions, folder / DESCRIPTION_FILE
    checksums = [_checksum(tensors, {})]
    # Until the new weights are in place the description allows the old too, so that a kill at any
    # moment leaves a pair that loads.
    with suppress(InputError):
        before = _checksum(*_read_tensors(folder / WEIGHTS_FILE))
        write_json(path, document | {_TIE: [*checksums, before]}, overwrite=True)
    write_bytes(folder / WEIGHTS_FILE, _packed(tensors, {}, _TIE), overwrite=True)
    write_json(path, document | {_TIE: checksums}, overwrite=True)


def read_model(folder: Path) -> Model:
    path = folder / DESCRIPTION_FILE
    if not path.is_file():
        raise InputError(f"{folder} is not a folder that `tripeaks train` wrote: no {path.name}")
    kinds = {kind: VERSIONS[kind] for kind in (POLICY, VALUE)}
    description = parse_document(path.read_bytes(), path, kinds)
    _check_keys(description, path, settings=dict, rules=dict)
    tensors, metadata = _read_tensors(folder / WEIGHTS_FILE)
    _require_checksum(description, metadata, folder / WEIGHTS_FILE)
    tied = _TIE in description or _TIE in metadata  # unless both are from before there was a tie
    if tied and _checksum(tensors, metadata) not in str(description.get(_TIE)):
        raise InputError(f"{path} and {WEIGHTS_FILE} do not belong to the same agent")
    return tensors, description


def save_checkpoint(folder: Path, tensors: Tensors, description: dict[str, Any]) -> None:
    """One file, so that its parts always belong together."""
    metadata = {"description": json.dumps(_header(CHECKPOINT) | description)}
    write_bytes(folder / CHECKPOINT_FILE, _packed(tensors, metadata), overwrite=True)


def read_checkpoint(folder: Path) -> Model:
    path = folder / CHECKPOINT_FILE
    if not path.is_file():
        raise InputError(f"nothing to resume: {path} does not exist")
    tensors, metadata = _read_tensors(path)
    text = metadata.get("description", "{}")
    description = parse_document(text, path, {CHECKPOINT: VERSIONS[CHECKPOINT]})
    _check_keys(description, path, settings=dict, rules=dict, plan=dict, curve=list)
    _require_checksum(description, metadata, path)
    _check_keys(description, path, steps=int, seconds=int | float)
    return tensors, description


def pools_in(settings: dict[str, Any]) -> list[Any]:
    """Every pool of deals that a stored policy was trained on."""
    pools = *settings.get("earlier_deal_pools", ()), settings.get("deal_pool")
    return [deal_numbers(pool, "deal_pool") for pool in pools if pool is not None]


def check_shapes(tensors: Tensors, shapes: dict[str, tuple[int, ...]], source: Path) -> None:
    for name, shape in shapes.items():
        if name not in tensors or tensors[name].shape != shape:
            raise InputError(f"the weights in {source} are not this agent's: no {name} of {shape}")


def _check_keys(description: dict[str, Any], path: Path, **types: Any) -> None:
    for key, kind in types.items():
        if not isinstance(description.get(key), kind):
            raise InputError(f"{path} is damaged: it has no proper {key!r}")


def _packed(tensors: Tensors, metadata: dict[str, str], key: str = "sha256") -> bytes:
    tensors = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    return safetensors.numpy.save(tensors, metadata | {key: _checksum(tensors, metadata)})


def _checksum(tensors: Tensors, metadata: dict[str, str]) -> str:
    digest = hashlib.sha256(metadata.get("description", "").encode())
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].tobytes())
    return digest.hexdigest()


def _require_checksum(description: dict[str, Any], metadata: dict[str, str], path: Path) -> None:
    if description["version"] > 1 and not metadata.keys() & {"sha256", _TIE}:
        raise InputError(f"{path} is damaged, or is another agent's: it has no checksum")


def _read_tensors(path: Path) -> tuple[Tensors, dict[str, str]]:
    if not path.is_file():
        raise InputError(f"{path} is missing")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            names = file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
            metadata = file.metadata() or {}
    except (safetensors.SafetensorError, TypeError) as error:
        raise InputError(f"{path} is cut short, or is not a weights file ({error})") from None
    if metadata.get("sha256", metadata.get(_TIE)) not in (None, _checksum(tensors, metadata)):
        raise InputError(f"{path} is damaged: its contents do not match its checksum")
    if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
        raise InputError(f"{path} is damaged: some of its weights are not numbers")
    return tensors, metadata
