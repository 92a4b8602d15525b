"""Rows of text from columns, without an object for each cell."""

from collections.abc import Sequence
from typing import Any

import cython
from cython import Py_ssize_t, p_char
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.libc.string import memchr, memcpy


@cython.final
@cython.cclass
class Cells:
    """The lines of `data`, each of which is used once, in order."""

    _data: bytes
    _at: p_char
    _end: p_char

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at = cython.cast(p_char, data)
        self._end = self._at + len(data)

    @cython.cfunc
    @cython.inline
    def copy_next(self, out: p_char) -> Py_ssize_t:
        stop: p_char = cython.cast(p_char, memchr(self._at, ord("\n"), self._end - self._at))
        if not stop:
            raise ValueError("there are too few cells")
        size: Py_ssize_t = stop - self._at
        memcpy(out, self._at, size)
        self._at = stop + 1
        return size


def fill(template: Sequence[bytes | Cells], n_rows: Py_ssize_t, as_list: cython.bint) -> Any:
    """Each row is the template with the next cell in each place. Gives a list of the rows, or else
    all of them joined.

    >>> fill([b"<", pairs := Cells(b"1\\n2\\n3\\n4\\n"), b",", pairs, b">"], 2, True)
    [b'<1,2>', b'<3,4>']
    """
    texts: list = [b""]
    columns: list = []
    for piece in template:
        if isinstance(piece, Cells):
            columns.append(piece)
            texts.append(b"")
        else:
            texts[len(columns)] += piece
    column: Cells
    room: Py_ssize_t = sum(map(len, texts)) * (1 if as_list else n_rows)
    for column in set(columns):
        room += len(column._data)
    buffer: bytes = PyBytes_FromStringAndSize(cython.NULL, room)
    start: p_char = cython.cast(p_char, buffer)
    at: p_char = start
    rows: list = []
    place: Py_ssize_t
    for _ in range(n_rows):
        for place in range(len(texts)):
            if place:
                column = columns[place - 1]
                at += column.copy_next(at)
            text: bytes = texts[place]
            memcpy(at, cython.cast(p_char, text), len(text))
            at += len(text)
        if as_list:
            rows.append(start[: at - start])
            at = start
    return rows if as_list else start[: at - start]
