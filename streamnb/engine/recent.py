"""Recognises the event that was just scored, which is usually the next one to be learned."""

from typing import Any

import cython
from cython import Py_ssize_t
from cython.cimports.cpython.dict import PyDict_Next
from cython.cimports.cpython.object import PyObject
from cython.cimports.cpython.sequence import PySequence_Fast_ITEMS

# A larger event is not held on to.
LONGEST_TEXT = cython.declare(Py_ssize_t, 1 << 20)
MOST_FEATURES = cython.declare(Py_ssize_t, 1 << 16)


@cython.final
@cython.cclass
class RecentEvent:
    """A dict may have been changed since, so its names and values are compared, by identity."""

    def __init__(self) -> None:
        self.items: list[Any] = []
        self.size: Py_ssize_t = -1

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def remember(self, x: Any) -> cython.int:
        self.text = x if type(x) in (str, bytes) and len(x) <= LONGEST_TEXT else None
        self.size = -1
        if type(x) is dict and len(x) <= MOST_FEATURES:
            if 2 * len(x) > len(self.items):
                self.items = [None] * (4 * len(x))
            place: Py_ssize_t = 0
            for name, value in cython.cast(dict, x).items():
                self.items[place], self.items[place + 1] = name, value
                place += 2
            self.size = place // 2
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def matches(self, x: Any) -> cython.bint:
        if type(x) is not dict:
            return x is self.text and x is not None
        if len(x) != self.size:
            return False
        # Borrowed references leave the items themselves untouched.
        name = cython.declare(cython.pointer[PyObject])
        value = cython.declare(cython.pointer[PyObject])
        position: Py_ssize_t = 0
        items: cython.pointer[cython.pointer[PyObject]] = PySequence_Fast_ITEMS(self.items)
        while PyDict_Next(x, cython.address(position), cython.address(name), cython.address(value)):
            if name != items[0] or value != items[1]:
                return False
            items += 2
        return True
