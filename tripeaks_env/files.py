"""Writing a file whole or not at all; reading one as text, and checking its format."""

import io
import json
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from charset_normalizer import from_bytes

from tripeaks_env.checks import InputError

__all__ = [
    "NewerFormatError",
    "PathLike",
    "atomic_file",
    "check_free",
    "numbered_lines",
    "parse_document",
    "write_bytes",
    "write_json",
]

PathLike = str | os.PathLike[str]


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
def atomic_file(path: PathLike, *, overwrite: bool) -> Iterator[BinaryIO]:
    """A file that takes its name only when it is complete and on the disk."""
    target = check_free(path, overwrite)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("wb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        _rename(partial, target)
    except OSError as error:
        raise OSError(error.errno, f"could not write {path}: {error.strerror}") from error
    finally:
        partial.unlink(missing_ok=True)


def _rename(partial: Path, target: Path) -> None:
    try:
        partial.replace(target)
    except PermissionError as error:  # as on Windows, while Excel has the target open
        kept = partial.rename(target.with_stem(f"{target.stem}-{secrets.token_hex(4)}"))
        raise PermissionError(error.errno, f"it is in use, so the new one is {kept}") from error


def write_bytes(path: PathLike, data: bytes, *, overwrite: bool) -> None:
    with atomic_file(path, overwrite=overwrite) as file:
        file.write(data)


def write_json(path: PathLike, document: dict[str, Any], *, overwrite: bool) -> None:
    """One line for each key, so that long lists stay compact."""
    lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(document[key])}" for key in document)
    write_bytes(path, f"{{\n{lines}\n}}\n".encode(), overwrite=overwrite)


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
    version, newest = document.get("version"), versions[document["format"]]
    if type(version) is not int or version < 1:
        raise InputError(f"{source} is damaged: its format version is {version!r}")
    if version > newest:
        raise NewerFormatError(
            f"{source} has format version {version}, and this release reads up to {newest}: "
            "upgrade tripeaks-env"
        )
    return document


MAX_LINE = 65_536
_SAMPLE = 8_192
_ENCODINGS = [
    "utf_8",
    "utf_16",
    "utf_16_le",
    "utf_16_be",
    "utf_32",
    "utf_32_le",
    "utf_32_be",
    "cp1252",
]


def numbered_lines(file: Any) -> Iterator[tuple[int, str]]:
    """Each line of a binary file, as soon as it arrives."""
    file = io.BufferedReader(file, _SAMPLE) if not hasattr(file, "peek") else file
    sample = file.peek(_SAMPLE)[:_SAMPLE]
    end = len(sample) if len(sample) < 4096 else len(sample) // 4 * 4 - 4
    while 0 < end < len(sample) and sample[end] >> 6 == 0b10:  # not in the middle of a character
        end -= 4
    if (found := from_bytes(sample[:end], threshold=0.5, cp_isolation=_ENCODINGS).best()) is None:
        raise InputError("line 1: this is not a text file, or its encoding is unclear: use UTF-8")
    yield from lines_of(io.TextIOWrapper(file, found.encoding, "surrogateescape"))


def lines_of(text: TextIO) -> Iterator[tuple[int, str]]:
    number = 0
    try:
        while line := text.readline(MAX_LINE + 1):
            number, line = number + 1, line.rstrip("\n").lstrip("\ufeff")
            if len(line) > MAX_LINE:
                raise InputError(f"line {number}: longer than the limit of {MAX_LINE:,} characters")
            if re.search("[\0-\6]", line):
                raise InputError(
                    f"line {number}: NUL or control bytes: damaged, or not a text file"
                )
            line.encode()  # fails on bytes that could not be decoded
            yield number, line
    except UnicodeError:
        raise InputError(f"line {number or 1} or soon after cannot be decoded: use UTF-8") from None
