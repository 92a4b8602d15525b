"""A hash table from byte-string keys to row numbers, in order of arrival."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_const_uchar, p_uchar
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import uint32_t
from cython.cimports.libc.string import memcpy, memmove, memset
from cython.cimports.streamnb.statistics.arrays import address, indices, release
from cython.cimports.streamnb.statistics.event import PADDING, Event, Feature, describe, same_tails
from cython.cimports.streamnb.statistics.keys import decode_key
from cython.cimports.streamnb.statistics.table import Entry, Slot, prefetch

from streamnb.statistics.arrays import frozen_copy, with_room

CACHED_ROWS = cython.declare(Py_ssize_t, 1 << 14)  # a table this small stays in the CPU's cache


@cython.final
@cython.cclass
class FeatureTable:
    def __init__(self) -> None:
        self.size: Py_ssize_t = 0
        self.entry_array = np.zeros((1, cython.sizeof(Entry)), np.uint8)
        self.entries = cython.cast(cython.pointer[Entry], address(self.entry_array))
        self.text_array = np.zeros(0, np.uint8)
        self.slots: cython.pointer[Slot] = cython.NULL
        self.mask: Py_ssize_t = -1
        self.expect(8, 64)

    @cython.cfunc
    def expect(self, keys: Py_ssize_t, length: Py_ssize_t) -> cython.int:
        """Makes room for that many more keys of that total length."""
        self.entry_array = with_room(self.entry_array, self.size + keys + 1, self.size + 1)
        self.entries = cython.cast(cython.pointer[Entry], address(self.entry_array))
        used: Py_ssize_t = self.entries[self.size].start
        self.text_array = with_room(self.text_array, used + length + PADDING, used)
        self.text = cython.cast(p_uchar, address(self.text_array))
        self.room = len(self.text_array) - PADDING
        # Collisions cost most where nothing else is slow, so small tables are kept emptier.
        spread: Py_ssize_t = 3 if self.size + keys <= CACHED_ROWS else 2
        if (self.size + keys) * spread > self.mask:
            self.rehash(1 << int((self.size + keys) * spread).bit_length())
        self.capacity = min(len(self.entry_array) - 1, self.mask // spread)
        return 0

    @cython.cfunc
    def rehash(self, slots: Py_ssize_t) -> cython.int:
        slot_array = np.zeros((slots, cython.sizeof(Slot)), np.uint8)
        fresh: cython.pointer[Slot] = cython.cast(cython.pointer[Slot], address(slot_array))
        old: Py_ssize_t
        for old in range(self.mask + 1):
            if self.slots[old].row_after:
                place: Py_ssize_t = self.slots[old].hash & (slots - 1)
                while fresh[place].row_after:
                    place = (place + 1) & (slots - 1)
                fresh[place] = self.slots[old]
        self.slot_array, self.slots, self.mask = slot_array, fresh, slots - 1
        return 0

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def slot_of(
        self, feature: cython.pointer[cython.const[Feature]], text: p_const_uchar
    ) -> cython.pointer[Slot]:
        """The slot that holds the key, or the empty one where it belongs."""
        place: Py_ssize_t = feature.hash & self.mask
        while self.slots[place].row_after:
            if self.slots[place].hash == feature.hash:
                entry: cython.pointer[Entry] = self.entries + (self.slots[place].row_after - 1)
                if (
                    entry.head == feature.head
                    and entry[1].start - entry.start == feature.length
                    and same_tails(self.text + entry.start, text + feature.start, feature.length)
                ):
                    break
            place = (place + 1) & self.mask
        return self.slots + place

    @cython.cfunc
    @cython.exceptval(check=False)
    def locate(self, event: Event, cells: cython.p_const_double, stride: Py_ssize_t) -> cython.void:
        """Sets each feature's row, UNSEEN if it has none. `cells` is what will be read next."""
        features: cython.pointer[Feature] = event.features
        i: Py_ssize_t
        if self.size > CACHED_ROWS:
            # Asking for all the memory first lets the cache misses overlap.
            for i in range(event.size):
                prefetch(self.slots + (features[i].hash & self.mask))
            for i in range(event.size):
                likely: Py_ssize_t = max(self.slots[features[i].hash & self.mask].row_after, 1) - 1
                prefetch(self.entries + likely)
                prefetch(cells + likely * stride)
        for i in range(event.size):
            row_after: Py_ssize_t = self.slot_of(features + i, event.text).row_after
            features[i].row = row_after - 1

    @cython.cfunc
    @cython.exceptval(check=False)
    def find(self, key: p_const_uchar, length: Py_ssize_t) -> Py_ssize_t:
        feature = cython.declare(Feature)
        describe(cython.address(feature), key, 0, length)
        return cython.cast(Py_ssize_t, self.slot_of(cython.address(feature), key).row_after) - 1

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def admit(
        self, feature: cython.pointer[cython.const[Feature]], text: p_const_uchar
    ) -> Py_ssize_t:
        """The key's row; a new one if need be."""
        if self.size >= self.capacity or self.entries[self.size].start + feature.length > self.room:
            self.expect(1, feature.length)
        slot: cython.pointer[Slot] = self.slot_of(feature, text)
        if not slot.row_after:
            self.occupy(slot, feature, text)
        return slot.row_after - 1

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def occupy(
        self,
        slot: cython.pointer[Slot],
        feature: cython.pointer[cython.const[Feature]],
        text: p_const_uchar,
    ) -> cython.void:
        """Gives the next row to a key that belongs in an empty slot."""
        start: Py_ssize_t = self.entries[self.size].start
        memmove(self.text + start, text + feature.start, feature.length)
        self.entries[self.size].head = feature.head
        self.size += 1
        self.entries[self.size].start = start + feature.length
        slot.hash = feature.hash
        slot.row_after = cython.cast(uint32_t, self.size)

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def intern(self, key: p_const_uchar, length: Py_ssize_t) -> Py_ssize_t:
        feature = cython.declare(Feature)
        describe(cython.address(feature), key, 0, length)
        return self.admit(cython.address(feature), key)

    @cython.cfunc
    @cython.exceptval(check=False)
    def keep(self, wanted: p_const_uchar) -> cython.void:
        """Drops the keys that a mask does not pick. The others move up, in place."""
        size: Py_ssize_t = self.size
        used: Py_ssize_t = self.entries[size].start
        start: Py_ssize_t = 0
        feature = cython.declare(Feature)
        memset(self.slots, 0, (self.mask + 1) * cython.sizeof(Slot))
        self.size = 0
        self.n_moves += 1  # type: ignore[attr-defined]
        row: Py_ssize_t
        for row in range(size):
            end: Py_ssize_t = self.entries[row + 1].start
            if wanted[row]:
                describe(cython.address(feature), self.text, start, end - start)
                self.occupy(
                    self.slot_of(cython.address(feature), self.text),
                    cython.address(feature),
                    self.text,
                )
            start = end
        release(self.text + self.entries[self.size].start, used - self.entries[self.size].start)

    @cython.ccall
    def name(self, row: Py_ssize_t) -> Any:
        if not 0 <= row < self.size:
            raise IndexError(row)
        start: Py_ssize_t = self.entries[row].start
        return decode_key(self.text + start, self.entries[row + 1].start - start)

    def dump(self, wanted: Any = None) -> tuple[Any, Any]:
        """Copies of the keys (or of those that a mask picks): their lengths and their bytes."""
        starts = self.entry_array.view(np.intp)[: self.size + 1, 1]
        lengths = np.empty(self.size, np.uint32)
        np.subtract(starts[1:], starts[: self.size], out=lengths, casting="unsafe")
        if wanted is None:
            return lengths, frozen_copy(self.text_array[: self.entries[self.size].start])
        lengths = lengths[wanted]
        text: bytes = PyBytes_FromStringAndSize(cython.NULL, lengths.sum(dtype=np.intp))
        out: p_uchar = cython.cast(p_uchar, text)
        picked: p_uchar = cython.cast(p_uchar, address(wanted))
        row: Py_ssize_t
        for row in range(self.size):
            if picked[row]:
                length: Py_ssize_t = self.entries[row + 1].start - self.entries[row].start
                memcpy(out, self.text + self.entries[row].start, length)
                out += length
        return lengths, np.frombuffer(text, np.uint8)

    def load(self, lengths: Any, text: Any) -> Any:
        """Takes in what `dump` gave and returns the row of each key."""
        lengths = lengths.astype(np.intp)
        rows = np.empty(len(lengths), np.intp)
        length_of: cython.p_Py_ssize_t = indices(lengths)
        row_of: cython.p_Py_ssize_t = indices(rows)
        key: p_uchar = cython.cast(p_uchar, address(text))
        left: Py_ssize_t = len(text)
        if not self.size:
            self.expect(len(lengths), left)
        padded = None
        i: Py_ssize_t
        for i in range(len(lengths)):
            if padded is None and left < length_of[i] + PADDING:
                padded = np.zeros(left + PADDING, np.uint8)
                key = cython.cast(p_uchar, memcpy(address(padded), key, left))
            row_of[i] = self.intern(key, length_of[i])
            key += length_of[i]
            left -= length_of[i]
        return rows
