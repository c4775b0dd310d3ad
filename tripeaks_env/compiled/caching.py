"""Where compiled code is kept, so that it cannot go stale."""

import hashlib
import os
import sys
import tempfile
from functools import cache
from pathlib import Path

import platformdirs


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
