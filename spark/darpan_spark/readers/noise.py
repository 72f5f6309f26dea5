"""Take the binary noise of Excel's arithmetic off a number, and leave every other number as it is."""

import math

EXCEL_DIGITS = 15  # it keeps no more of a typed number, so one with more was calculated


def without_noise(number: float, *, calculated: bool = False) -> float:
    """`calculated` says that a formula gave the number, whose noise may then end within 15 digits.

    >>> without_noise(0.1 + 0.2), without_noise(100000.10 - 99990), without_noise(10.1000000000058)
    (0.3, 10.1, 10.1000000000058)
    """
    if number.is_integer() or not math.isfinite(number):
        return number
    shown = float(f"{number:.15g}")
    if shown == number and not calculated:
        return number
    if shown == float(f"{number:.12g}"):
        return shown
    if abs(number - round(number, 6)) < 1e-7:
        for places in (2, 4, 6):
            near = round(number, places)
            if abs(number - near) < 10.0 ** -(places + 5):
                return near + 0.0 if _is_cancelled(number, near) else number
    return number


def _is_cancelled(number: float, near: float) -> bool:
    """A difference of large numbers is a multiple of their last bit, and only a few of those from the truth."""
    bit = max(2.0 ** (math.frexp(number - near)[1] - 6), math.ulp(number))
    # Some writers store 16 digits, which is not every bit.
    return f"{number - math.remainder(number, bit):.16g}" == f"{number:.16g}"
