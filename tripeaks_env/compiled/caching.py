"""Keeps compiled code on disk, where it cannot go stale and is never used if it is damaged.

Numba's own cache notices a change only in the file of the function that it compiled, and runs
whatever it finds. Replacing it takes some of Numba's private names, and this is the only file that
uses any. If a release of Numba drops one, nothing is cached.
"""

import hashlib
import inspect
import os
import pickle
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
import platformdirs

from tripeaks_env.files import write_bytes

#: Numba's settings that change the code that it makes.
_SETTINGS = "BOUNDSCHECK", "CPU_NAME", "CPU_FEATURES", "DEBUGINFO_DEFAULT", "ENABLE_AVX", "OPT"


def keep_on_disk(dispatcher: Any) -> None:
    dispatcher._cache = _CheckedCache(dispatcher.py_func)


@cache
def cache_folder(package: str) -> Path:
    """Named after all that decides the machine code: our source, the compiler and the CPU."""
    compiler_and_cpu = (
        (sys.version, numba.__version__, llvm.llvm_version_info),
        (llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features()),
        [getattr(numba.config, name, None) for name in _SETTINGS],
    )
    digest = hashlib.sha256(repr(compiler_and_cpu).encode())
    for name in sorted({"tripeaks_env", package}):
        for path in sorted(Path(sys.modules[name].__path__[0]).rglob("[!.]*.py")):
            digest.update(path.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("tripeaks-env")
    return Path(root, digest.hexdigest()[:16])


class _CheckedCache:
    """A file for each function and signature, which starts with a checksum of the rest."""

    cache_path = None  # for a dispatcher's `stats`

    def __init__(self, function: Any) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError, AttributeError):
            data = self._path(signature).read_bytes()
            if data[:32] == hashlib.sha256(data[32:]).digest():
                numba.core.runtime.rtsys.initialize(context)
                parts = pickle.loads(data[32:])
                return numba.core.compiler.CompileResult._rebuild(context, *parts)
        _announce_once()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError, AttributeError):  # a full disk costs only the time to compile again
            data = numba.core.serialize.dumps(result._reduce())
            write_bytes(self._path(signature), hashlib.sha256(data).digest() + data, overwrite=True)

    def _path(self, signature: Any) -> Path:
        function = self._function
        constants = inspect.getclosurevars(function).nonlocals  # such as a batch's rules
        digest = hashlib.sha256(pickle.dumps((function.__module__, str(signature), constants)))
        folder = cache_folder(function.__module__.partition(".")[0])
        return folder / f"{function.__name__}-{digest.hexdigest()[:16]}"


@cache
def _announce_once() -> None:
    if sys.stderr:
        print("tripeaks: compiling for some seconds, to be cached", file=sys.stderr, flush=True)
