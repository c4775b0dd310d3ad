"""Trained agents and checkpoints on disk: safetensors and JSON, never pickles."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from tripeaks_agents.store import descriptions, migration
from tripeaks_agents.store.migration import CHECKPOINT, POLICY, VALUE, VERSIONS, Tensors
from tripeaks_env.checks import InputError
from tripeaks_env.core.deals import deal_numbers
from tripeaks_env.core.variants import Variant
from tripeaks_env.files import parse_document, write_bytes, write_json

WEIGHTS_FILE = "model.safetensors"
DESCRIPTION_FILE = "model.json"
CHECKPOINT_FILE = "checkpoint.safetensors"
#: The checksum's name in a description, and in weights that must have such a description.
_TIE = "weights_sha256"


@dataclass(frozen=True)
class Model:
    """An agent or a checkpoint, as this release would have written it."""

    tensors: Tensors
    description: dict[str, Any]
    variant: Variant
    folder: Path

    @property
    def settings(self) -> dict[str, Any]:
        return self.description["settings"]

    @property
    def deal_pools(self) -> list[Any]:
        """Every pool of deals that it was trained on."""
        pools = *self.settings.get("earlier_deal_pools", ()), self.settings.get("deal_pool")
        return [deal_numbers(pool, "deal_pool") for pool in pools if pool is not None]

    def tensors_of(self, shapes: dict[str, tuple[int, ...]]) -> Tensors:
        for name, shape in shapes.items():
            if name not in self.tensors or self.tensors[name].shape != shape:
                raise InputError(
                    f"the weights in {self.folder} are not this agent's: no {name} of {shape}"
                )
        return {name: self.tensors[name] for name in shapes}


def _header(kind: str) -> dict[str, Any]:
    return {"format": kind, "version": VERSIONS[kind]}


def save_model(
    folder: Path,
    kind: str,
    tensors: Tensors,
    description: dict[str, Any],
    overwrite: bool = True,
    precious: bool = True,
) -> None:
    libraries = ("tripeaks-env", "gymnasium", "numpy", "numba", "torch", "sb3-contrib")
    versions = {"libraries": {name: version(name) for name in libraries}}
    document = _header(kind) | description | versions
    path = folder / DESCRIPTION_FILE
    checksums = [_checksum(tensors, {})]
    # Until the new weights are in place the description allows the old too, so that a kill at any
    # moment leaves a pair that loads.
    if overwrite:
        with suppress(InputError):
            before = _checksum(*_read_tensors(folder / WEIGHTS_FILE))
            write_json(
                path, document | {_TIE: [*checksums, before]}, overwrite=True, precious=False
            )
    write_bytes(
        folder / WEIGHTS_FILE, _packed(tensors, {}, _TIE), overwrite=overwrite, precious=precious
    )
    write_json(path, document | {_TIE: checksums}, overwrite=True, precious=precious)


def read_model(folder: Path) -> Model:
    path = folder / DESCRIPTION_FILE
    if not path.is_file():
        raise InputError(f"{folder} is not a folder that `tripeaks train` wrote: no {path.name}")
    kinds = {kind: VERSIONS[kind] for kind in (POLICY, VALUE)}
    description = parse_document(path.read_bytes(), path, kinds)
    descriptions.check(description, path)
    variant = Variant.stored(description.get("rules"), path)
    tensors, metadata = _read_tensors(folder / WEIGHTS_FILE)
    _require_checksum(description, metadata, folder / WEIGHTS_FILE)
    tied = _TIE in description or _TIE in metadata
    if tied and _checksum(tensors, metadata) not in str(description.get(_TIE)):
        raise InputError(f"{path} and {WEIGHTS_FILE} do not belong to the same agent")
    return Model(*migration.upgraded_model(tensors, description, variant), variant, folder)


def save_checkpoint(
    folder: Path, tensors: Tensors, description: dict[str, Any], precious: bool = True
) -> None:
    """One file, so that its parts always belong together."""
    metadata = {"description": json.dumps(_header(CHECKPOINT) | description)}
    write_bytes(
        folder / CHECKPOINT_FILE, _packed(tensors, metadata), overwrite=True, precious=precious
    )


def read_checkpoint(folder: Path) -> Model:
    """The latest. If the usual file was in use when a run ended, that is the one beside it."""
    path = folder / CHECKPOINT_FILE
    beside = folder.glob(f"{path.stem}-{'[0-9a-f]' * 8}{path.suffix}")
    found = [_checkpoint_in(each) for each in (path, *beside) if each.is_file()]
    if not found:
        raise InputError(f"nothing to resume: {path} does not exist")
    return max(found, key=lambda checkpoint: checkpoint.description["steps"])


def _checkpoint_in(path: Path) -> Model:
    tensors, metadata = _read_tensors(path)
    text = metadata.get("description", "{}")
    description = parse_document(text, path, {CHECKPOINT: VERSIONS[CHECKPOINT]})
    descriptions.check(description, path)
    variant = Variant.stored(description.get("rules"), path)
    _require_checksum(description, metadata, path)
    upgraded = migration.upgraded_checkpoint(tensors, description, variant)
    return Model(*upgraded, variant, path.parent)


def _packed(tensors: Tensors, metadata: dict[str, str], key: str = "sha256") -> bytes:
    tensors = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    return safetensors.numpy.save(tensors, metadata | {key: _checksum(tensors, metadata)})


def _checksum(tensors: Tensors, metadata: dict[str, str]) -> str:
    digest = hashlib.sha256(metadata.get("description", "").encode())
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].tobytes())
    return digest.hexdigest()


def _require_checksum(description: dict[str, Any], metadata: dict[str, str], path: Path) -> None:
    if migration.has_checksum(description) and not metadata.keys() & {"sha256", _TIE}:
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
