"""From bytes to lines, in any usual encoding and with any line ends."""

import io
import re
from collections.abc import Iterator
from typing import Any, TextIO

from charset_normalizer import from_bytes

from tripeaks_env.checks import InputError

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
