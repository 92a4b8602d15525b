"""Numbers the distinct values of a column."""

from typing import Any

import numpy as np
from cython import Py_ssize_t, p_Py_ssize_t
from cython.cimports.streamnb.statistics.arrays import indices


def factorize(values: Any) -> tuple[Any, list[Any]]:
    """Each value's number, and the distinct values in order of first appearance.

    NumPy's `unique` sorts, which is slower and fails on mixed types; pandas may not be installed.
    """
    code_array = np.empty(len(values), np.intp)
    codes: p_Py_ssize_t = indices(code_array)
    i: Py_ssize_t
    if values.dtype.kind in "bi" and len(values):
        number_array = np.ascontiguousarray(values, np.intp)
        least, most = int(number_array.min()), int(number_array.max())
        if most - least <= len(values):
            known_array = np.full(most - least + 1, -1, np.intp)
            known: p_Py_ssize_t = indices(known_array)
            numbers: p_Py_ssize_t = indices(number_array)
            offset: Py_ssize_t = least
            firsts: list[int] = []
            for i in range(len(code_array)):
                if known[numbers[i] - offset] < 0:
                    known[numbers[i] - offset] = len(firsts)
                    firsts.append(i)
                codes[i] = known[numbers[i] - offset]
            return code_array, values[firsts].tolist()
    distinct: list[Any] = []
    seen: dict[Any, int] = {}
    items: list[Any] = values.tolist()
    for i, item in enumerate(items):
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
