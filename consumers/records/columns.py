"""Compiled loops over a batch's columns, each several times as quick as its form in Python."""

from collections.abc import Sequence
from typing import Any

from cython import Py_ssize_t


def lengths(column: Sequence[Any]) -> tuple[int, int]:
    """The sum of the items' lengths, and the greatest. None has the length 0."""
    total: Py_ssize_t = 0
    greatest: Py_ssize_t = 0
    for item in column:
        if item is not None:
            length: Py_ssize_t = len(item)
            total, greatest = total + length, max(greatest, length)
    return total, greatest
