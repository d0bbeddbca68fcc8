"""When two JSON values count as the same, in every format of state."""

import math

RELATIVE_TOLERANCE = 1e-6
LARGEST_GAP = 0.001
"""Numbers further apart than this differ however large they are, so that cents always count."""
SMALLEST_GAP = 1e-12
"""Numbers closer than this agree however small they are, as 0 and 0.1 + 0.2 - 0.3 do."""

_EXACT_INTEGERS = 2**53


def same_value(left: object, right: object) -> bool:
    """JSON equality, with numbers compared by `same_number`. A boolean is not a number."""
    if left is right:
        return True
    if type(left) is type(right) and type(left) in (int, str):
        return left == right
    if isinstance(left, bool) or isinstance(right, bool):
        return False
    if isinstance(left, dict):
        return (
            isinstance(right, dict)
            and left.keys() == right.keys()
            and all(
                value is right[key] or same_value(value, right[key]) for key, value in left.items()
            )
        )
    if isinstance(left, list | tuple):
        return (
            isinstance(right, list | tuple)
            and len(left) == len(right)
            and all(map(same_value, left, right))
        )
    if left == right:
        return True
    if isinstance(left, int | float) and isinstance(right, int | float):
        return same_number(left, right)
    return False


def same_number(left: float, right: float) -> bool:
    """Whole numbers must be equal. Others may differ by what rounding explains."""
    if isinstance(left, int) and isinstance(right, int):
        return left == right
    try:
        gap = abs(left - right)
    except OverflowError:  # An integer beyond the range of a double.
        return False
    if gap < SMALLEST_GAP:
        return True
    size = max(abs(left), abs(right))
    if not math.isfinite(gap) or (size <= _EXACT_INTEGERS and left % 1 == right % 1 == 0):
        return False
    return gap <= min(RELATIVE_TOLERANCE * size, max(LARGEST_GAP, 2 * math.ulp(size)))
