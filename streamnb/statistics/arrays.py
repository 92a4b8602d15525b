"""NumPy arrays own all memory; the compiled loops reach it through pointers."""

import mmap
from typing import Any

import cython
import numpy as np
from cython.cimports.cpython.buffer import PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from cython.cimports.streamnb.statistics.arrays import MADV_DONTNEED, madvise

PAGE = cython.declare(cython.size_t, mmap.PAGESIZE)
CHUNK = cython.declare(cython.Py_ssize_t, 1 << 22)  # bytes; less is not worth giving back
LARGE = 1 << 26  # bytes; a larger array keeps less room to grow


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


@cython.cfunc
@cython.exceptval(check=False)
def release(start: cython.p_void, size: cython.Py_ssize_t) -> cython.void:
    """Gives the memory behind part of an array back to the system, which may fill it with zeros."""
    first: cython.size_t = (cython.cast(cython.size_t, start) + PAGE - 1) // PAGE * PAGE
    end: cython.size_t = (cython.cast(cython.size_t, start) + size) // PAGE * PAGE
    if size >= CHUNK:
        madvise(cython.cast(cython.p_void, first), end - first, MADV_DONTNEED)


def enlarged(array: Any, shape: tuple[int, ...], used: cython.Py_ssize_t) -> Any:
    """An array of zeros that has taken over the first `used` rows, and spoilt them in the old one.

    Zeros take no memory until they are written, and the old rows are given back as they are
    copied, so the two arrays together take little more than one.
    """
    larger = np.zeros(shape, array.dtype)
    if not array.size:
        return larger
    corner = larger[:, : array.shape[1]] if array.ndim == 2 else larger
    row_bytes: cython.Py_ssize_t = array[:1].nbytes
    done: cython.Py_ssize_t = 0
    while done < used:
        stop: cython.Py_ssize_t = min(done + 1 + CHUNK // row_bytes, used)
        corner[done:stop] = array[done:stop]
        release(address(array), stop * row_bytes)
        done = stop
    return larger


def with_room(array: Any, rows: cython.Py_ssize_t, used: cython.Py_ssize_t) -> Any:
    """The array itself if it has that many rows, else a longer one: see `enlarged`."""
    if rows <= len(array):
        return array
    spare: cython.Py_ssize_t = len(array) // (4 if array.nbytes > LARGE else 1)
    return enlarged(array, (max(rows, len(array) + spare), *array.shape[1:]), used)


def frozen_copy(array: Any) -> Any:
    """A read-only copy. NumPy's own would ask for huge pages, which can take long to find."""
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)
