"""Writing a file whole or not at all; reading one as text, and checking its format."""

import io
import json
import os
import re
import secrets
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from tripeaks_env.checks import InputError, warn

__all__ = [
    "NewerFormatError",
    "PathLike",
    "atomic_file",
    "check_free",
    "decoded",
    "parse_document",
    "unless_in_use",
    "write_bytes",
    "write_json",
]

PathLike = str | os.PathLike[str]
#: Room for a million decks, even as indented JSON.
MAX_BYTES = 1_000_000_000
_CONTROL = re.compile("[\0-\6]")


def check_free(path: PathLike, overwrite: bool, inputs: Iterable[Any] = ()) -> Path:
    """The file that writing to this path would replace or make, if that can be done."""
    target = Path(os.path.realpath(os.path.expanduser(path)))  # a link stays one
    if target.is_dir():
        raise IsADirectoryError(f"{path} is a folder: name a file")
    if os.path.exists(os.path.expanduser(path)):
        if not target.is_file():
            raise InputError(f"{path} is a pipe or a device: name an ordinary file")
        if any(given and os.path.exists(given) and target.samefile(given) for given in inputs):
            raise InputError(f"{path} is also the input: choose another name")
        if not overwrite:
            raise FileExistsError(f"{path} exists: choose another name, or pass overwrite=True")
    parent = next(folder for folder in target.parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise PermissionError(f"cannot write {path}: {parent} is not a folder that can be written")
    return target


@contextmanager
def atomic_file(
    path: PathLike, *, overwrite: bool, was_free: bool = False, precious: bool = True
) -> Iterator[BinaryIO]:
    """A file that takes its name only when it is complete and on the disk.

    If it cannot have the name by then, a precious file is kept beside it, and any other is dropped.
    `was_free` says that the name was checked before some long work, which must not be lost now.
    """
    target = check_free(path, overwrite or was_free)
    target.parent.mkdir(parents=True, exist_ok=True)
    unfinished = target.with_name(f".{target.name}.{secrets.token_hex(4)}.partial")
    try:
        with unfinished.open("wb") as file:
            with suppress(OSError):  # there may be no old file, and some drives refuse chmod
                shutil.copymode(target, unfinished)
            yield file
            file.flush()
            os.fsync(file.fileno())
        _take_name(unfinished, target, overwrite, precious)
    except OSError as error:
        raise type(error)(error.errno, f"could not write {path}: {error.strerror}") from error
    finally:
        unfinished.unlink(missing_ok=True)


def _take_name(unfinished: Path, target: Path, overwrite: bool, precious: bool) -> None:
    try:
        if not overwrite:
            target.touch(exist_ok=False)  # of two writers at once, only one can do this
        unfinished.replace(target)
    except (FileExistsError, PermissionError) as error:  # or Excel has it open, on Windows
        if not precious:
            raise
        kept = unfinished.rename(target.with_stem(f"{target.stem}-{secrets.token_hex(4)}"))
        cause = "is in use" if isinstance(error, PermissionError) else "was written meanwhile"
        raise type(error)(error.errno, f"it {cause}, so the new one is {kept}") from error


@contextmanager
def unless_in_use(what: str) -> Iterator[None]:
    """Long work goes on if a file cannot be replaced, as on Windows while a program has it open."""
    try:
        yield
    except PermissionError as error:
        warn(f"{what} is in use, so it is out of date ({error.strerror})")


def write_bytes(path: PathLike, data: bytes, **how: bool) -> None:
    """`how` is as for `atomic_file`."""
    with atomic_file(path, **how) as file:
        file.write(data)


def write_json(path: PathLike, document: dict[str, Any], **how: bool) -> None:
    """One line for each key, so that long lists stay compact."""
    lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(document[key])}" for key in document)
    write_bytes(path, f"{{\n{lines}\n}}\n".encode(), **how)


class NewerFormatError(InputError):
    """The file is sound, but a later release wrote it."""


def parse_document(data: bytes | str, source: PathLike, versions: dict[str, int]) -> dict[str, Any]:
    """A JSON object of one of these formats, at no more than the given version."""
    wanted = " or ".join(versions)
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is cut short, or is not a {wanted} file ({error})") from None
    if not isinstance(document, dict) or str(document.get("format")) not in versions:
        raise InputError(f"{source} is not a {wanted} file")
    version = document.get("version")
    newest = versions[document["format"]]
    if type(version) is not int or version < 1:
        raise InputError(f"{source} is damaged: its format version is {version!r}")
    if version > newest:
        raise NewerFormatError(
            f"{source} has format version {version}, and this release reads up to {newest}: "
            "upgrade tripeaks-env"
        )
    return document


def decoded(data: bytes) -> str:
    """A byte-order mark is obeyed, valid UTF-8 is UTF-8, and anything else is Windows-1252."""
    from bs4.dammit import EncodingDetector, UnicodeDammit

    if not EncodingDetector.strip_byte_order_mark(data)[0]:  # the library would log a failure
        return ""
    # Latin-1 has the five bytes that Windows-1252 lacks, so the library never comes to guess.
    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""


def lines_of_file(file: Any) -> Iterator[tuple[int, str]]:
    """The lines of a binary file, or of a pipe as soon as each arrives."""
    if (about := os.fstat(file.fileno())).st_size > MAX_BYTES:
        raise InputError(f"it has {about.st_size:,} bytes, and the limit is {MAX_BYTES:,}")
    if stat.S_ISREG(about.st_mode):
        return numbered_lines(decoded(file.read()))
    from bs4.dammit import EncodingDetector

    # Whether a pipe is valid UTF-8 shows only at its end. No card needs Windows-1252.
    marked = EncodingDetector.strip_byte_order_mark(file.peek(4))[1]
    return numbered_lines(io.TextIOWrapper(file, marked or "utf-8", "replace"))


def numbered_lines(text: str | TextIO) -> Iterator[tuple[int, str]]:
    """From 1, with any line ends."""
    if isinstance(text, str):  # StringIO would take four bytes for each character
        text = io.TextIOWrapper(io.BytesIO(text.encode(errors="replace")), "utf-8")
    for number, line in enumerate(iter(partial(text.readline, MAX_BYTES), ""), 1):
        if not (line := line.rstrip("\n")).isprintable() and _CONTROL.search(line):
            cause = "damaged, not a text file, or UTF-16 without its byte-order mark"
            raise InputError(f"line {number}: NUL or control bytes: {cause}")
        if len(line) == MAX_BYTES:
            raise InputError(f"line {number} reaches the limit of {MAX_BYTES:,} bytes")
        yield number, line.lstrip("\ufeff")
