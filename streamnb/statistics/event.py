"""One event's features as byte-string keys with values, in buffers that are used again."""

import os
import sys

import cython
import numpy as np
from cython import Py_ssize_t, p_uchar
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.streamnb.statistics.arrays import address, indices
from cython.cimports.streamnb.statistics.event import (
    PADDING,
    UNSEEN,
    Feature,
    same_tails,
    trailing_zeros,
)

from streamnb.errors import EventValueError
from streamnb.statistics.arrays import with_room

if sys.byteorder != "little":
    raise ImportError("streamnb needs a little-endian processor")

LONGEST_WORD = cython.declare(Py_ssize_t, 1024)  # bytes; anything longer is encoded data
USUAL_CAPACITY = cython.declare(Py_ssize_t, 1 << 11)  # features
LARGEST_KEPT = cython.declare(Py_ssize_t, 1 << 22)  # bytes of buffer kept after a huge event

# Spammers choose the keys, so the hash is secret. It is never stored.
SEED = cython.declare(uint64_t, int.from_bytes(os.urandom(8)))
MULTIPLIER = cython.declare(uint64_t, int.from_bytes(os.urandom(8)) | 1)
GOLDEN_RATIO = cython.declare(uint64_t, 0x9E3779B97F4A7C15)

FIRST_BYTES = cython.declare(uint64_t[9])
for kept in range(9):
    memset(cython.address(FIRST_BYTES[kept]), 0xFF, kept)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def load(source: cython.p_const_uchar, length: Py_ssize_t) -> uint64_t:
    word: uint64_t = 0
    memcpy(cython.address(word), source, 8)
    return word & FIRST_BYTES[min(length, 8)]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def nonzero_bytes(source: cython.p_const_uchar) -> uint64_t:
    """Bit i tells whether byte i of these 8 is not zero."""
    low_bits: uint64_t = 0x7F7F7F7F7F7F7F7F
    gather: uint64_t = 0x0002040810204081  # moves each byte's top bit into the top byte
    word: uint64_t = load(source, 8)
    return (((word & low_bits) + low_bits | word) & ~low_bits) * gather >> 56


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def mix(state: uint64_t) -> uint64_t:
    state *= MULTIPLIER
    return (state ^ (state >> 32)) * GOLDEN_RATIO


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def describe(
    feature: cython.pointer[Feature],
    text: cython.p_const_uchar,
    start: Py_ssize_t,
    length: Py_ssize_t,
) -> cython.void:
    """Fills in everything that follows from the key at text[start : start + length]."""
    head: uint64_t = load(text + start, length)
    state: uint64_t = mix(head ^ SEED) + length
    done: Py_ssize_t = 8
    while done < length:
        state = mix(state ^ (state >> 29) ^ load(text + start + done, length - done))
        done += 8
    feature.head = head
    feature.start = start
    feature.length = cython.cast(uint32_t, length)
    feature.hash = cython.cast(uint32_t, (state >> 32) + length)
    feature.row = UNSEEN


@cython.final
@cython.cclass
class Event:
    """A reader writes keys into `text` (see `reserve`), then declares them as features."""

    def __init__(self) -> None:
        self.limit: Py_ssize_t = 1 << 31
        self.allocate()

    @cython.cfunc
    def allocate(self) -> cython.int:
        self.feature_array = np.zeros((0, cython.sizeof(Feature)), np.uint8)
        self.text_array = np.zeros(0, np.uint8)
        self.size: Py_ssize_t = 0
        self.used: Py_ssize_t = 0
        self.capacity: Py_ssize_t = 0
        self.room: Py_ssize_t = 0
        self.serial: Py_ssize_t = 1
        self.seen_mask: Py_ssize_t = 0
        self.expect(16)
        self.reserve(256)
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def clear(self) -> cython.int:
        if self.room > LARGEST_KEPT or self.capacity > LARGEST_KEPT >> 5:
            return self.allocate()
        # `seen` holds serial + index, so moving the serial on empties it.
        self.serial += self.size
        self.size = self.used = 0
        # After a long event, the next ones go back to a part of `seen` that fits the CPU's cache.
        self.capacity = min(self.capacity, USUAL_CAPACITY)
        self.seen_mask = min(self.seen_mask, 4 * USUAL_CAPACITY - 1)
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def shorten(self, size: Py_ssize_t) -> cython.void:
        """Keeps the first features only. Nothing more can be counted before `clear`."""
        self.serial += self.size - size
        self.size = size

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def expect(self, more: Py_ssize_t) -> cython.int:
        """Makes room for that many more features."""
        if self.size + more <= self.capacity:
            return 0
        if self.size + more > self.limit:
            raise EventValueError(f"the event has {self.limit} or more different words or features")
        capacity: Py_ssize_t = 1 << int(self.size + more).bit_length()
        n_slots: Py_ssize_t = capacity * (4 if capacity >= USUAL_CAPACITY else 8)
        if capacity > len(self.feature_array):
            feature_array = with_room(self.feature_array, capacity, self.size)
            self.seen_array = np.zeros(8 * len(feature_array), np.intp)
            self.seen = indices(self.seen_array)
            self.feature_array = feature_array
            self.features = cython.cast(cython.pointer[Feature], address(feature_array))
        self.capacity, self.seen_mask = capacity, n_slots - 1
        self.serial += self.size
        index: Py_ssize_t
        for index in range(self.size):
            slot: Py_ssize_t = self.features[index].hash & self.seen_mask
            while self.seen[slot] >= self.serial:
                slot = (slot + 1) & self.seen_mask
            self.seen[slot] = self.serial + index
        return 0

    @cython.cfunc
    def reserve(self, more: Py_ssize_t) -> p_uchar:
        """Where to write up to that many more bytes. The writer then advances `used`."""
        if self.used + more + PADDING > self.room:
            self.text_array = with_room(self.text_array, self.used + more + PADDING, self.used)
            self.text = cython.cast(p_uchar, address(self.text_array))
            self.room = len(self.text_array)
        return self.text + self.used

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def append(self, start: Py_ssize_t, value: float) -> cython.int:
        """Adds the key written since `start`, which the caller knows to be new to the event."""
        if self.size == self.capacity:
            self.expect(1)
        describe(self.features + self.size, self.text, start, self.used - start)
        self.features[self.size].value = value
        self.size += 1
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def count(self, start: Py_ssize_t, length: Py_ssize_t) -> cython.int:
        """Adds 1 to the key at text[start : start + length]."""
        if self.size == self.capacity:
            self.expect(1)
        new: cython.pointer[Feature] = self.features + self.size
        describe(new, self.text, start, length)
        new.value = 0
        slot: Py_ssize_t = new.hash & self.seen_mask
        while True:
            # Whether the key is new cannot be predicted, so an empty slot leads to the new one.
            seen: cython.size_t = self.seen[slot] - self.serial
            index: Py_ssize_t = min(seen, cython.cast(cython.size_t, self.size))
            old: cython.pointer[Feature] = self.features + index
            if (
                old.head == new.head
                and old.length == length
                and same_tails(self.text + old.start, self.text + start, length)
            ):
                break
            slot = (slot + 1) & self.seen_mask
        old.value += 1
        self.seen[slot] = self.serial + index
        self.size += index == self.size
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def count_words(self, start: Py_ssize_t) -> cython.int:
        """Counts the words written since `start`. Each is followed by one or more zero bytes."""
        memset(self.reserve(64), 0, 64)
        text: p_uchar = self.text
        word_start: Py_ssize_t = -1
        offset: Py_ssize_t
        # Where a word ends cannot be predicted, so the edges are found 64 bytes at a time.
        while start < self.used:
            inside: uint64_t = 0
            for offset in range(0, 64, 8):
                inside |= nonzero_bytes(text + start + offset) << offset
            before: uint64_t = inside << 1 | (word_start >= 0)
            starts: uint64_t = inside & ~before
            ends: uint64_t = before & ~inside
            while ends:
                if word_start < 0:
                    word_start = start + trailing_zeros(starts)
                    starts &= starts - 1
                length: Py_ssize_t = start + trailing_zeros(ends) - word_start
                if length <= LONGEST_WORD:
                    self.count(word_start, length)
                ends &= ends - 1
                word_start = -1
            if starts:
                word_start = start + trailing_zeros(starts)
            start += 64
        return 0
