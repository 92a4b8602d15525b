"""The types that JSON lacks, as the same record would have them in JSON or CSV."""

import datetime
import functools
import math
import struct

MILLIS, MICROS, NANOS = 10**3, 10**6, 10**9
_DAY = 86_400
_EPOCH = datetime.date(1970, 1, 1).toordinal()
_float32 = struct.Struct("f").pack
# No double has more digits, and a power of ten with billions would never be finished.
_MAX_SCALE = 400


def double(number: float) -> float | None:
    return number if number - number == 0 else None


def single(number: float) -> float | None:
    """The short decimal that a 32-bit float stands for.

    >>> single(12.800000190734863)
    12.8
    """
    if not math.isfinite(number):
        return None
    bits = _float32(number)
    for format in "%.6g", "%.7g", "%.8g":
        if _float32(short := float(format % number)) == bits:
            return short
    return float(f"{number:.9g}")


def decimal(scale: int, unscaled: bytes) -> int | float | None:
    if abs(scale) > _MAX_SCALE:
        return None
    number = int.from_bytes(unscaled, signed=True)
    if scale <= 0:
        number, scale = number * 10**-scale, 0
        if number.bit_length() < 64:
            return number
    try:
        return number / 10**scale
    except OverflowError:
        return None


def binary(data: bytes) -> str:
    return data.decode("latin-1")


@functools.lru_cache(4096)
def date(days: int) -> str | None:
    """None outside the years 1 to 9999, which is where databases put their "infinity"."""
    if 1 <= _EPOCH + days <= datetime.date.max.toordinal():
        return datetime.date.fromordinal(_EPOCH + days).isoformat()
    return None


def time(per_second: int, ticks: int) -> str | None:
    seconds, rest = divmod(ticks, per_second)
    if not 0 <= seconds < _DAY:
        return None
    text = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    if rest:
        text += f".{rest * (NANOS // per_second):09}".removesuffix("000").removesuffix("000")
    return text


def timestamp(per_second: int, zone: str, ticks: int) -> str | None:
    """
    >>> timestamp(MILLIS, "Z", 1_700_000_000_120)
    '2023-11-14T22:13:20.120Z'
    """
    days, rest = divmod(ticks, _DAY * per_second)
    day = date(days)
    return day and f"{day}T{time(per_second, rest)}{zone}"
