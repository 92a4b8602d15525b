"""Keeps the number of features under its limit. Like a store, it calls no Python code."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double, p_uchar
from cython.cimports.streamnb.statistics.arrays import address, doubles


def drop_rarest(stores: list[Any], limit: Py_ssize_t, faded: bool) -> None:
    """Drops a tenth more than it must, so that the cost of a sweep is spread over many events."""
    places = []
    size: Py_ssize_t = 0
    for store in stores:
        places.append(slice(size, size + store.table.size))
        size += store.table.size
    pooled = np.empty(size)
    for store, place in zip(stores, places, strict=True):
        pooled[place] = store.frequencies(faded)
    wanted = all_but_rarest(pooled, size - (limit - limit // 10))
    for store, place in zip(stores, places, strict=True):
        if not np.logical_and.reduce(wanted[place]):
            store.keep(wanted[place])


@cython.cfunc
def all_but_rarest(frequencies: Any, surplus: Py_ssize_t) -> Any:
    """A mask. Among equals the oldest go first: they have had the longest to occur again."""
    ranked = frequencies.copy()
    ranked.partition(surplus - 1)
    border: float = ranked[surplus - 1]
    mask = frequencies >= border
    wanted: p_uchar = cython.cast(p_uchar, address(mask))
    frequency: p_double = doubles(frequencies)
    surplus -= np.add.reduce(~mask)
    i: Py_ssize_t
    for i in range(len(frequencies)):
        if surplus and frequency[i] == border:
            wanted[i] = False
            surplus -= 1
    return mask
