"""Numbers the distinct values of a column."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_char, p_Py_ssize_t
from cython.cimports.libc.stdint import uint32_t
from cython.cimports.libc.string import memcmp, memcpy, memset
from cython.cimports.streamnb.statistics.arrays import Vectorized, address, indices


@cython.cfunc
@cython.exceptval(check=False)
def find_bounds(numbers: p_Py_ssize_t, size: Py_ssize_t, out: p_Py_ssize_t) -> Vectorized:
    least: Py_ssize_t = numbers[0]
    most: Py_ssize_t = numbers[0]
    i: Py_ssize_t
    for i in range(size):
        least, most = min(least, numbers[i]), max(most, numbers[i])
    out[0], out[1] = least, most


@cython.cfunc
def whole_numbers(values: Any) -> Any:
    """Integers that are equal where the values are; None unless those are all whole."""
    if values.dtype.kind in "biu":
        return values.astype(np.intp, "C", copy=not values.flags.aligned)
    if values.dtype.kind != "f":
        return None
    with np.errstate(invalid="ignore"):
        numbers = values.astype(np.intp)
    return numbers if (numbers == values).all() else None


@cython.cfunc
@cython.exceptval(check=False)
def top_byte_of_hash(raw: p_char, size: Py_ssize_t) -> Py_ssize_t:
    mixed: uint32_t = 0
    word: uint32_t = 0
    i: Py_ssize_t
    for i in range(0, size - 3, 4):
        memcpy(cython.address(word), raw + i, 4)
        mixed = (mixed + word) * cython.cast(uint32_t, 0x2545F491)
    return mixed >> 24


def factorize(values: Any) -> tuple[Any, list[Any]]:
    """Each value's number, and the distinct values in order of first appearance.

    NumPy's `unique` sorts, which is slower and fails on mixed types; pandas may not be installed.
    """
    code_array = np.empty(len(values), np.intp)
    codes: p_Py_ssize_t = indices(code_array)
    i: Py_ssize_t
    number_array = whole_numbers(values)
    if number_array is not None and len(values):
        numbers: p_Py_ssize_t = indices(number_array)
        bounds = cython.declare(Py_ssize_t[2])
        find_bounds(numbers, len(values), bounds)
        offset: Py_ssize_t = bounds[0]
        span: cython.size_t = cython.cast(cython.size_t, bounds[1]) - offset
        if span <= cython.cast(cython.size_t, max(len(values), 256)):
            known_array = np.zeros(span + 1, np.intp)  # codes plus one
            known: p_Py_ssize_t = indices(known_array)
            firsts: list[Any] = []
            for i in range(len(code_array)):
                if not known[numbers[i] - offset]:
                    firsts.append(values.item(i))
                    known[numbers[i] - offset] = len(firsts)
                codes[i] = known[numbers[i] - offset] - 1
            return code_array, firsts
    distinct: list[Any] = []
    seen: dict[Any, int] = {}
    # Equal bytes, of a text or of an object's address, spare making an object and hashing it.
    values = np.ascontiguousarray(values)
    raw: p_char = cython.cast(p_char, address(values))
    size: Py_ssize_t = values.itemsize
    items: list[Any] | None = values.tolist() if values.dtype.kind not in "SU" else None
    recent = cython.declare(Py_ssize_t[256])  # by hash, a row plus one
    memset(recent, 0, cython.sizeof(recent))
    for i in range(len(code_array)):
        place: p_Py_ssize_t = recent + top_byte_of_hash(raw + i * size, size)
        if place[0] and not memcmp(raw + i * size, raw + (place[0] - 1) * size, size):
            codes[i] = codes[place[0] - 1]
            continue
        place[0] = i + 1
        item = values.item(i) if items is None else items[i]
        # True and 1 are one key to a dict, and no NaN equals another.
        key = item if type(item) in (str, int) else (type(item), item)
        if isinstance(item, float) and item != item:
            key = None
        try:
            code = seen.get(key)
        except TypeError:  # unhashable: the caller refuses it by name
            code, key = None, None
        if code is None:
            code = seen[key] = len(distinct)
            distinct.append(item)
        codes[i] = code
    return code_array, distinct
