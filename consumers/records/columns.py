"""Compiled loops over a batch's columns, each several times as quick as its form in Python."""

from collections.abc import Callable, Iterable, Sequence
from types import MemberDescriptorType
from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t
from cython.cimports.cpython.object import Py_TYPE
from cython.cimports.streamnb.statistics.arrays import indices


def lengths(column: Iterable[Any]) -> tuple[int, int]:
    """The sum of the lengths of its strings and bytes, and the greatest."""
    total: Py_ssize_t = 0
    greatest: Py_ssize_t = 0
    for item in column:
        if isinstance(item, bytes) or isinstance(item, str):  # noqa: SIM101
            length: Py_ssize_t = len(item)
            total, greatest = total + length, max(greatest, length)
    return total, greatest


def types(column: Iterable[Any]) -> set[type]:
    found: set = set()
    latest = earlier = None
    for item in column:
        if type(item) is not latest and type(item) is not earlier:
            latest, earlier = type(item), latest
            found.add(latest)
    return found


def has_none(column: Iterable[Any]) -> bool:
    for item in column:  # noqa: SIM110
        if item is None:
            return True
    return False


def distinct(column: Iterable[Any]) -> dict[Any, None]:
    """As `dict.fromkeys`."""
    found: dict = {}
    latest = earlier = found
    for item in column:
        if item is not latest and item is not earlier:
            latest, earlier = item, latest
            found[item] = None
    return found


def look_up(column: Sequence[Any], numbers: dict[Any, int]) -> np.ndarray:
    """Each item's number, or -1."""
    items: list = column if type(column) is list else list(column)
    array = np.empty(len(items), np.intp)
    out: cython.p_Py_ssize_t = indices(array)
    latest = earlier = array
    number: Py_ssize_t = 0
    other: Py_ssize_t = 0
    row: Py_ssize_t
    for row in range(len(items)):
        item = items[row]
        if item is not latest and item is not earlier:
            latest, earlier, number, other = item, latest, numbers.get(item, -1), number
        out[row] = number if item is latest else other
    return array


def attributes(items: Iterable[Any], name: str) -> list[Any]:
    """None for an item that lacks it."""
    found: list = []
    kind = slot = None
    for item in items:
        if type(item) is not kind:
            kind = type(item)
            slot = getattr(kind, name, None)
            slot = slot if type(slot) is MemberDescriptorType else None
        if slot is None:
            found.append(getattr(item, name, None))
        else:  # as a struct's fields are
            found.append(Py_TYPE(slot).tp_descr_get(slot, item, kind))
    return found


def values_at(records: Iterable[dict[str, Any]], key: str) -> list[Any]:
    """None for a record that lacks the key."""
    return [cython.cast(dict, record, typecheck=True).get(key) for record in records]


def all_keys(records: Iterable[dict[str, Any]]) -> set[str]:
    found: set = set()
    latest: list = []  # most records have the very keys of the one before, in its order
    record: dict
    for record in records:
        place: Py_ssize_t = 0
        for key in record:
            if place == len(latest):
                latest.append(None)
            if key is not latest[place]:
                latest[place] = key
                found.add(key)
            place += 1  # noqa: SIM113
    return found


def as_records(names: Sequence[str], columns: Sequence[Iterable[Any]]) -> list[dict[str, Any]]:
    """A record for each row, without the fields that are None."""
    keys: list = list(names)
    lists: list = [list(each) for each in columns]
    if len(keys) != len(lists) or len(set(map(len, lists))) > 1:
        raise ValueError("the columns do not match")
    blank: dict = dict.fromkeys(keys)  # a copy of it never has to grow
    records: list = []
    row: Py_ssize_t
    place: Py_ssize_t
    for row in range(len(lists[0]) if lists else 0):
        record: dict = blank.copy()
        for place in range(len(keys)):
            value = cython.cast(list, lists[place])[row]
            if value is None:
                record.pop(keys[place], None)
            else:
                record[keys[place]] = value
        records.append(record)
    return records


def map_short(
    function: Callable[[Any], Any],
    column: Iterable[Any],
    longest: Py_ssize_t,
    otherwise: Callable[[Any], Any],
) -> list[Any]:
    """As `map`, but `otherwise` gets the items that are missing, empty or longer."""
    return [
        function(item) if item is not None and 0 < len(item) <= longest else otherwise(item)
        for item in column
    ]


def map_distinct(function: Callable[[Any], Any], column: Iterable[Any]) -> list[Any]:
    """As `map`, with one call for each distinct string, integer, boolean or None."""
    known: dict = {}
    known_flags: dict = {}  # apart, since True equals 1
    results: list = []
    memo: dict
    for item in column:
        if type(item) is str or type(item) is int or item is None:
            memo = known
        elif type(item) is bool:
            memo = known_flags
        else:
            results.append(function(item))
            continue
        result = memo.get(item, memo)
        if result is memo:
            result = memo[item] = function(item)
        results.append(result)
    return results
