"""Where compiled code is kept, so that it cannot go stale, and is never used if it is damaged."""

import hashlib
import io
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs
from numba.core import caching, config, dispatcher

from tripeaks_env.compiled.pipeline import replaced
from tripeaks_env.files import write_bytes


@cache
def cache_folder(package: str) -> str | None:
    """A folder named after all the source that a package can use; None if it cannot be written.

    Numba itself notices changes only in the file of the function that it compiles.
    """
    digest = hashlib.sha256()
    for name in sorted({"tripeaks_env", package}):
        for path in sorted(Path(sys.modules[name].__path__[0]).rglob("[!.]*.py")):
            digest.update(path.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("tripeaks-env")
    folder = Path(root, digest.hexdigest()[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return str(folder)


def cached_in(folder: str | None) -> AbstractContextManager[None]:
    """Functions that Numba is given meanwhile keep their code there, in checked files."""
    return replaced(
        (config, "CACHE_DIR", folder or ""),
        (caching, "IndexDataCacheFile", _CheckedFiles),
        (dispatcher, "FunctionCache", _QuickCache),
    )


class _QuickCache(caching.FunctionCache):
    """Numba first loads all that it would need in order to compile: half of a command's start."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


class _CheckedFiles(caching.IndexDataCacheFile):
    """Numba unpickles its files and runs their code unchecked. These end in a checksum."""

    def save(self, key: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs only the time to compile again
            super().save(key, data)

    def _load_index(self) -> Any:
        return super()._load_index() if _is_whole(self._index_path) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if _is_whole(self._data_path(name)) else None

    @contextmanager
    def _open_for_write(self, path: str) -> Iterator[io.BytesIO]:
        yield (data := io.BytesIO())
        write_bytes(
            path, data.getvalue() + hashlib.sha256(data.getvalue()).digest(), overwrite=True
        )


def _is_whole(path: str) -> bool:
    with suppress(OSError):
        data = Path(path).read_bytes()
        return hashlib.sha256(data[:-32]).digest() == data[-32:]
    return False
