"""Values of one size by their digests, in order of arrival. An OrderedDict would miss the CPU's
cache a dozen times for each report."""

import os
from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_const_uchar, p_uchar
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.libc.string import memcmp, memcpy, memmove, memset
from cython.cimports.streamnb.spam.digest_table import KEY_SIZE, Slot
from cython.cimports.streamnb.statistics.arrays import address

# Anyone can work out a message's digest, so its place must be secret. It is never stored.
MULTIPLIER = cython.declare(uint64_t, int.from_bytes(os.urandom(8)) | 1)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def hash_of(key: p_const_uchar) -> uint32_t:
    start: uint64_t = 0
    memcpy(cython.address(start), key, 8)
    return start * MULTIPLIER >> 32


@cython.final
@cython.cclass
class DigestTable:
    """A row is a byte that says whether it is in use, a key, and a value. Rows are only appended,
    and those that were dropped keep their slots until there is no room left."""

    def __init__(self, value_size: Py_ssize_t) -> None:
        self.width: Py_ssize_t = 1 + KEY_SIZE + value_size
        self.size: Py_ssize_t = 0
        self.capacity: Py_ssize_t = 0
        self.row_array = np.zeros((0, self.width), np.uint8)
        self.rebuild()

    @cython.cfunc
    def rebuild(self) -> cython.int:
        """Leaves only the rows in use, with room for about as many again."""
        row: Py_ssize_t
        kept: p_uchar = self.rows
        for row in range(self.oldest, self.n_rows):
            if self.rows[row * self.width]:
                memmove(kept, self.rows + row * self.width, self.width)
                kept += self.width
        self.oldest: Py_ssize_t = 0
        self.n_rows: Py_ssize_t = self.size
        if 3 * self.size // 2 >= self.capacity:
            rows = np.zeros((2 * self.size + 16, self.width), np.uint8)
            rows[: self.size] = self.row_array[: self.size]
            n_slots = 1 << (3 * len(rows) // 2).bit_length()
            slots = np.empty((n_slots, cython.sizeof(Slot)), np.uint8)
            self.row_array, self.slot_array = rows, slots
            self.rows: p_uchar = cython.cast(p_uchar, address(rows))
            self.slots = cython.cast(cython.pointer[Slot], address(slots))
            self.capacity, self.mask = len(rows), len(slots) - 1
        memset(self.slots, 0, (self.mask + 1) * cython.sizeof(Slot))
        for row in range(self.size):
            key: p_uchar = self.rows + row * self.width + 1
            self.slot_of(key)[0] = Slot(hash_of(key), row + 1)
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def slot_of(self, key: p_const_uchar) -> cython.pointer[Slot]:
        """The key's slot, or the empty one where it belongs."""
        wanted: uint32_t = hash_of(key)
        place: Py_ssize_t = cython.cast(uint64_t, wanted) * (self.mask + 1) >> 32
        while self.slots[place].row_after:
            if self.slots[place].hash == wanted:
                row: p_uchar = self.rows + (self.slots[place].row_after - 1) * self.width
                if row[0] and memcmp(row + 1, key, KEY_SIZE) == 0:
                    break
            place = (place + 1) & self.mask
        return self.slots + place

    @cython.cfunc
    @cython.exceptval(check=False)
    def find(self, key: p_const_uchar) -> p_uchar:
        """The key's value, or NULL."""
        row_after: Py_ssize_t = self.slot_of(key).row_after
        return self.rows + (row_after - 1) * self.width + 1 + KEY_SIZE if row_after else cython.NULL

    @cython.cfunc
    def put(self, key: p_const_uchar, value: cython.p_const_void) -> cython.int:
        """A key that is there already keeps its place in the order."""
        if self.n_rows == self.capacity:
            self.rebuild()
        slot: cython.pointer[Slot] = self.slot_of(key)
        if not slot.row_after:
            self.n_rows, self.size = self.n_rows + 1, self.size + 1
            slot[0] = Slot(hash_of(key), self.n_rows)
        row: p_uchar = self.rows + (slot.row_after - 1) * self.width
        row[0] = True
        memcpy(row + 1, key, KEY_SIZE)
        memcpy(row + 1 + KEY_SIZE, value, self.width - 1 - KEY_SIZE)
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def drop(self, key: p_const_uchar) -> cython.void:
        row_after: Py_ssize_t = self.slot_of(key).row_after
        if row_after:
            self.rows[(row_after - 1) * self.width] = False
            self.size -= 1

    @cython.cfunc
    @cython.exceptval(check=False)
    def keep_latest(self, most: Py_ssize_t) -> cython.void:
        while self.size > most:
            self.size -= self.rows[self.oldest * self.width]
            self.rows[self.oldest * self.width] = False
            self.oldest += 1

    def dump(self) -> tuple[Any, Any]:
        """Copies of the keys and of the values, each joined in one array of bytes."""
        rows = self.row_array[self.oldest : self.n_rows]
        rows = rows.compress(rows[:, 0].astype(bool), axis=0)
        return rows[:, 1 : 1 + KEY_SIZE].flatten(), rows[:, 1 + KEY_SIZE :].flatten()
