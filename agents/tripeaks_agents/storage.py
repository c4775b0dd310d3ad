"""Trained agents and checkpoints on disk: safetensors and JSON, never pickles."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from tripeaks_env.checks import InputError
from tripeaks_env.files import parse_document, write_bytes, write_json

POLICY, VALUE, CHECKPOINT = "tripeaks-policy", "tripeaks-value", "tripeaks-checkpoint"
VERSIONS = {POLICY: 1, VALUE: 1, CHECKPOINT: 1}
WEIGHTS_FILE, DESCRIPTION_FILE = "model.safetensors", "model.json"
CHECKPOINT_FILE = "checkpoint.safetensors"
BUNDLED = Path(__file__).parent / "weights"

Tensors = dict[str, np.ndarray]


def _header(kind: str) -> dict[str, Any]:
    return {"format": kind, "version": VERSIONS[kind]}


def save_model(folder: Path, kind: str, tensors: Tensors, description: dict[str, Any]) -> None:
    libraries = ("tripeaks-env", "gymnasium", "numpy", "numba", "torch", "sb3-contrib")
    versions = {"libraries": {name: version(name) for name in libraries}}
    write_bytes(folder / WEIGHTS_FILE, safetensors.numpy.save(tensors), overwrite=True)
    write_json(folder / DESCRIPTION_FILE, _header(kind) | description | versions, overwrite=True)


def read_model(folder: Path) -> tuple[Tensors, dict[str, Any]]:
    path = folder / DESCRIPTION_FILE
    if not path.is_file():
        raise InputError(f"{folder} is not a folder that `tripeaks train` wrote: no {path.name}")
    kinds = {kind: VERSIONS[kind] for kind in (POLICY, VALUE)}
    description = parse_document(path.read_bytes(), path, kinds)
    _check_keys(description, path, settings=dict, rules=dict)
    return _read_tensors(folder / WEIGHTS_FILE)[0], description


def save_checkpoint(folder: Path, tensors: Tensors, description: dict[str, Any]) -> None:
    """One file, so that its parts always belong together."""
    metadata = {"description": json.dumps(_header(CHECKPOINT) | description)}
    write_bytes(folder / CHECKPOINT_FILE, safetensors.numpy.save(tensors, metadata), overwrite=True)


def read_checkpoint(folder: Path) -> tuple[Tensors, dict[str, Any]]:
    path = folder / CHECKPOINT_FILE
    if not path.is_file():
        raise InputError(f"nothing to resume: {path} does not exist")
    tensors, metadata = _read_tensors(path)
    text = metadata.get("description", "{}")
    description = parse_document(text, path, {CHECKPOINT: VERSIONS[CHECKPOINT]})
    _check_keys(description, path, settings=dict, rules=dict, plan=dict, curve=list)
    _check_keys(description, path, steps=int, seconds=int | float)
    return tensors, description


def check_shapes(tensors: Tensors, shapes: dict[str, tuple[int, ...]], source: Path) -> None:
    for name, shape in shapes.items():
        if name not in tensors or tensors[name].shape != shape:
            raise InputError(f"the weights in {source} are not this agent's: no {name} of {shape}")


def _check_keys(description: dict[str, Any], path: Path, **types: Any) -> None:
    for key, kind in types.items():
        if not isinstance(description.get(key), kind):
            raise InputError(f"{path} is damaged: it has no proper {key!r}")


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
    if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
        raise InputError(f"{path} is damaged: some of its weights are not numbers")
    return tensors, metadata
