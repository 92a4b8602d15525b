"""The rows whose count in one class is above a cut, in four bytes each."""

import cython
import numpy as np
from cython import Py_ssize_t
from cython.cimports.libc.stdint import uint32_t
from cython.cimports.libc.stdlib import qsort
from cython.cimports.streamnb.statistics.arrays import address

from streamnb.statistics.arrays import with_room

FEW = cython.declare(Py_ssize_t, 32)  # new rows; inserting them is quicker than sorting all


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def compare(a: cython.p_const_void, b: cython.p_const_void) -> cython.int:
    first: uint32_t = cython.cast(cython.pointer[uint32_t], a)[0]
    second: uint32_t = cython.cast(cython.pointer[uint32_t], b)[0]
    return (first > second) - (first < second)


@cython.final
@cython.cclass
class RowSet:
    """A row that leaves only sets `changed`. Call `tidy` before reading `rows`."""

    def __init__(self) -> None:
        self.array = np.zeros(0, np.uint32)
        self.size: Py_ssize_t = 0
        self.capacity: Py_ssize_t = 0
        self.in_order: Py_ssize_t = 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def add(self, row: Py_ssize_t) -> cython.int:
        if self.size == self.capacity:
            self.array = with_room(self.array, self.size + 16, self.size)
            self.rows = cython.cast(cython.pointer[uint32_t], address(self.array))
            self.capacity = len(self.array)
        self.rows[self.size] = cython.cast(uint32_t, row)
        self.size += 1
        self.changed = True
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def tidy(
        self,
        cells: cython.p_const_double,
        stride: Py_ssize_t,
        column: Py_ssize_t,
        threshold: float,
        cut: float,
    ) -> cython.void:
        """Keeps, once each and in order, the rows that are still active and above the cut."""
        if not (self.changed and self.size):
            return
        i: Py_ssize_t
        if self.size - self.in_order > FEW:
            qsort(self.rows, self.size, cython.sizeof(uint32_t), compare)
        else:
            for i in range(self.in_order, self.size):
                place: Py_ssize_t = i
                added: uint32_t = self.rows[i]
                while place and self.rows[place - 1] > added:
                    self.rows[place] = self.rows[place - 1]
                    place -= 1
                self.rows[place] = added
        kept: Py_ssize_t = 0
        for i in range(self.size):
            row: cython.p_const_double = cells + self.rows[i] * stride
            repeated: cython.bint = kept and self.rows[kept - 1] == self.rows[i]
            if row[0] >= threshold and row[column] > cut and not repeated:
                self.rows[kept] = self.rows[i]
                kept += 1
        self.size, self.in_order, self.changed = kept, kept, False
