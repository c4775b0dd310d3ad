"""Sets of small numbers, as rows of 64-bit words."""

import numpy as np

from tripeaks_env.compiled import count, helper, u64

WORD = 64


def as_sets(members: np.ndarray) -> np.ndarray:
    """From booleans, along the last axis."""
    return np.packbits(np.ascontiguousarray(members), -1, "little").view("<u8")


@helper
def add(target: np.ndarray, number: int) -> None:
    target[u64(number) // u64(WORD)] |= u64(1) << u64(number) % u64(WORD)


@helper
def has(source: np.ndarray, number: int) -> bool:
    return source[u64(number) // u64(WORD)] >> u64(number) % u64(WORD) & u64(1) != 0


@helper
def clear(target: np.ndarray) -> None:
    for word in range(len(target)):
        target[word] = 0


@helper
def add_all(target: np.ndarray, source: np.ndarray) -> None:
    """Those of `source` that `target` has room for."""
    for word in range(len(target)):
        target[word] |= source[word]


@helper
def add_lowered(target: np.ndarray, source: np.ndarray, mask: np.ndarray, step: int) -> None:
    """Add n - step for each n in both `source` and `mask`. No bit may cross a word's edge."""
    source = source[step // WORD :]
    mask = mask[step // WORD :]
    for word in range(len(source)):
        target[word] |= (source[word] & mask[word]) >> u64(step % WORD)


@helper
def add_raised(target: np.ndarray, source: np.ndarray, mask: np.ndarray, step: int) -> None:
    """Add n + step for each n in `source`, if that is in `mask`. No bit may cross a word's edge."""
    target = target[step // WORD :]
    mask = mask[step // WORD :]
    for word in range(len(target)):
        target[word] |= source[word] << u64(step % WORD) & mask[word]


@helper
def overlap(first: np.ndarray, second: np.ndarray) -> bool:
    common = u64(0)
    for word in range(len(first)):
        common |= first[word] & second[word]
    return common != 0


@helper
def list_common(first: np.ndarray, second: np.ndarray, room: np.ndarray) -> np.ndarray:
    """The numbers that are in both sets, in rising order, as a view of `room`."""
    listed = 0
    for word in range(len(first)):
        left = first[word] & second[word]
        while left:
            room[u64(listed)] = word * WORD + count(~left & left - u64(1))
            left &= left - u64(1)
            listed += 1
    return room[:listed]
