"""Reads a SciPy matrix in compressed rows, in place."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double
from cython.cimports.libc.stdint import int32_t, int64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.streamnb.likelihoods.numeric import NumericLikelihood
from cython.cimports.streamnb.statistics.arrays import Workspace, address, indices

VALUES_AT_ONCE = cython.declare(Py_ssize_t, 1024)
MALFORMED = "the sparse matrix is malformed"


@cython.final
@cython.cclass
class Rows:
    """Gives each row's `columns` and `values` in turn, the latter as the likelihood counts them."""

    def __init__(self, likelihood: NumericLikelihood, matrix: Any) -> None:
        self.likelihood, self.workspace = likelihood, Workspace()
        self.height, self.width = matrix.shape
        self.has_integers = matrix.dtype == np.int64
        self.arrays = starts, columns, values = (
            np.ascontiguousarray(matrix.indptr, np.intp),
            np.ascontiguousarray(matrix.indices, np.int32),
            np.ascontiguousarray(matrix.data, None if self.has_integers else float),
        )
        if len(starts) != self.height + 1:
            raise ValueError(MALFORMED)
        self.starts, self.all_values = indices(starts), address(values)
        self.all_columns = cython.cast(cython.pointer[int32_t], address(columns))
        self.n_values = min(len(columns), len(values), self.starts[self.height])
        self.sifted_start, self.sifted_stop = 0, -1

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def read(self, row: Py_ssize_t) -> Py_ssize_t:
        """Gives the row's size."""
        start: Py_ssize_t = self.starts[row]
        stop: Py_ssize_t = self.starts[row + 1]
        if not 0 <= start <= stop <= self.n_values:
            raise ValueError(MALFORMED)
        if stop > self.sifted_stop:
            self.sift(start, min(max(stop - start, VALUES_AT_ONCE), self.n_values - start))
        self.columns = self.all_columns + start
        self.values = self.sifted + (start - self.sifted_start)
        return stop - start

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def sift(self, start: Py_ssize_t, size: Py_ssize_t) -> cython.int:
        values: p_double = self.workspace.take(size)
        columns: cython.pointer[int32_t] = self.all_columns + start
        integers: cython.pointer[int64_t] = cython.cast(cython.pointer[int64_t], self.all_values)
        last: int32_t = cython.cast(int32_t, self.width - 1)
        signs: int32_t = 0
        i: Py_ssize_t
        for i in range(size):
            signs |= columns[i] | (last - (columns[i] & 0x7FFFFFFF))
        if signs < 0:
            raise ValueError(MALFORMED)
        if self.has_integers:
            # Only 32-bit integers can be converted several at a time on every processor.
            bits: int64_t = 0
            for i in range(size):
                bits |= integers[start + i]
                values[i] = cython.cast(int32_t, integers[start + i])
            for i in range(size if bits >> 31 else 0):
                values[i] = integers[start + i]
        else:
            memcpy(values, integers + start, size * cython.sizeof(cython.double))
        self.likelihood.sift(None, values, size)
        self.sifted, self.sifted_start, self.sifted_stop = values, start, start + size
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def has_repeats(self) -> cython.bint:
        """SciPy lets a cell be stored in several parts, and its own test needs sorted columns."""
        columns: cython.pointer[int32_t] = self.all_columns
        descents: Py_ssize_t = 0
        row: Py_ssize_t
        i: Py_ssize_t
        for i in range(1, self.n_values):
            descents += columns[i] <= columns[i - 1]
        for row in range(self.height):
            i = self.starts[row]
            if 0 < i < min(self.starts[row + 1], self.n_values):
                descents -= columns[i] <= columns[i - 1]
        if not descents:
            return False
        marks = np.zeros(self.width, np.int32)
        last_row: cython.pointer[int32_t] = cython.cast(cython.pointer[int32_t], address(marks))
        repeats: cython.bint = False
        for row in range(self.height):
            mark: int32_t = cython.cast(int32_t, row + 1)
            for i in range(max(self.starts[row], 0), min(self.starts[row + 1], self.n_values)):
                if 0 <= columns[i] < self.width:
                    repeats |= last_row[columns[i]] == mark
                    last_row[columns[i]] = mark
        return repeats
