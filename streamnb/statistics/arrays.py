"""NumPy arrays own all memory; the compiled loops reach it through pointers."""

from typing import Any

import cython
import numpy as np
from cython.cimports.cpython.buffer import PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer


@cython.cfunc
def address(array: Any) -> cython.p_void:
    """The array's first byte. Valid for as long as the caller keeps the array."""
    view = cython.declare(Py_buffer)  # type: ignore[name-defined]  # noqa: F821
    PyObject_GetBuffer(array, cython.address(view), PyBUF_C_CONTIGUOUS)
    start: cython.p_void = view.buf
    PyBuffer_Release(cython.address(view))
    return start


@cython.cfunc
def doubles(array: Any) -> cython.p_double:
    if array.dtype != np.float64:
        raise TypeError(f"expected floats, not {array.dtype}")
    return cython.cast(cython.p_double, address(array))


@cython.cfunc
def indices(array: Any) -> cython.p_Py_ssize_t:
    if array.dtype != np.intp:
        raise TypeError(f"expected indices, not {array.dtype}")
    return cython.cast(cython.p_Py_ssize_t, address(array))


@cython.final
@cython.cclass
class Workspace:
    """Scratch floats, valid until the next `take`."""

    def __init__(self) -> None:
        self.size: cython.Py_ssize_t = -1

    @cython.cfunc
    def take(self, size: cython.Py_ssize_t) -> cython.p_double:
        if size > self.size or (self.size > 1 << 20 and size < self.size >> 4):
            self.array = np.empty(2 * size + 1)
            self.start: cython.p_double = doubles(self.array)
            self.size = 2 * size
        return self.start


def with_room(array: Any, rows: int) -> Any:
    """The array itself if it has that many rows, else a longer copy padded with zeros."""
    if rows <= len(array):
        return array
    longer = np.zeros((max(rows, 2 * len(array)), *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


def frozen_copy(array: Any) -> Any:
    """A read-only copy. NumPy's own would ask for huge pages, which can take long to find."""
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)
