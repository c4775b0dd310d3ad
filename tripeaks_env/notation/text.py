"""From bytes to lines, whatever the encoding and the line ends."""

import codecs
import io
from collections.abc import Iterator
from typing import Any, TextIO

from tripeaks_env.checks import InputError

MAX_LINE = 65_536

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def _as_windows_text(error: Any) -> tuple[str, int]:
    # No card needs these bytes: they are accents in a title, dashes or no-break spaces.
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("tripeaks-windows", _as_windows_text)


def decoded(file: Any) -> TextIO:
    buffered = file if hasattr(file, "peek") else io.BufferedReader(file)
    head = buffered.peek(64)[:64]
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"%PDF", b"\x1f\x8b", b"\x89PNG")):
        raise InputError("this is not a text file: save the decks as plain text or CSV")
    encoding = next((name for mark, name in _MARKS.items() if head.startswith(mark)), "utf-8")
    if encoding == "utf-8" and head.count(0) > len(head) // 4:
        bits = 32 if head.count(0) > len(head) // 2 else 16
        little = head[::2].count(0) < head[1::2].count(0)
        encoding = f"utf-{bits}-{'le' if little else 'be'}"
    return io.TextIOWrapper(buffered, encoding, "tripeaks-windows")


def numbered_lines(text: TextIO) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
        line = line.rstrip("\n")
        if len(line) > MAX_LINE:
            raise InputError(f"line {number}: longer than the limit of {MAX_LINE:,} characters")
        yield number, line
