"""Integer primitives. `compiled` gives each one a machine version."""


def u64(value: int) -> int:
    """Wrap around as an unsigned 64-bit integer does."""
    return value & 0xFFFF_FFFF_FFFF_FFFF


def remainder(value: int, divisor: int) -> int:
    """For a 64-bit value and a divisor of at most 52."""
    return value % divisor


def count(mask: int) -> int:
    return mask.bit_count()


def highest(mask: int) -> int:
    """The position of a mask's highest bit; -1 for 0."""
    return mask.bit_length() - 1


def members(mask: int) -> list[int]:
    return [position for position in range(mask.bit_length()) if mask >> position & 1]
