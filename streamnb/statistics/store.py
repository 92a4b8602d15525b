"""Statistics by feature and class: the layout and upkeep that all kinds of them share."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_char, p_double, p_uchar
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.libc.string import memcpy, memmove, memset
from cython.cimports.streamnb.statistics.arrays import address, doubles, indices, release
from cython.cimports.streamnb.statistics.event import Event, Feature
from cython.cimports.streamnb.statistics.keys import check_key
from cython.cimports.streamnb.statistics.store import ROW_BYTES, Block
from cython.cimports.streamnb.statistics.table import FeatureTable

from streamnb.statistics.arrays import LARGE, enlarged, with_room

ROUNDING = cython.declare(cython.double, 1e-9)  # relative error that sums of weights may gather


@cython.cfunc
@cython.exceptval(check=False)
def less(amount: float, taken: float) -> float:
    """What is left, with a rounding residue or a debt counted as nothing."""
    return amount - taken if amount - taken > amount * ROUNDING else 0.0


@cython.cfunc
@cython.exceptval(check=False)
def threshold_for(min_count: float) -> float:
    """A feature is active when its events reach this. Ten weights of 0.1 do reach 1."""
    return max(min_count * (1 - ROUNDING), 1e-300)


@cython.cclass
class Store:
    """A row for each feature: the events it occurred in, then a cell for each class.

    A cell is `depth` numbers, the first of them its weight. A row that unlearning has emptied
    is dead: all zero, and so the same as absent, until `keep` sweeps it out.

    No method that changes a store may call Python code, where Ctrl-C could stop it half-way.
    Many of NumPy's functions are Python code; its ufuncs and constructors are not.
    """

    def __init__(self, depth: Py_ssize_t) -> None:
        self.table: FeatureTable = FeatureTable()
        self.depth: Py_ssize_t = depth
        self.cell_bytes: Py_ssize_t = depth * cython.sizeof(cython.double)
        self.n_classes: Py_ssize_t = 0
        self.n_dead: Py_ssize_t = 0
        self.hold(np.zeros((8, 1)))

    def hold(self, cell_array: Any) -> None:
        self.cell_array: Any = cell_array
        self.cells = doubles(cell_array)
        self.capacity, self.stride = cell_array.shape

    @property
    def rows(self) -> Any:
        return self.cell_array[: self.table.size, : 1 + self.n_classes * self.depth]

    @cython.cfunc
    @cython.exceptval(check=False)
    def locate(self, event: Event) -> cython.void:
        self.table.locate(event, self.cells, self.stride)

    @cython.cfunc
    @cython.exceptval(check=False)
    def size_with(self, event: Event, n_classes: Py_ssize_t) -> Py_ssize_t:
        """The bytes that the content would take with that many classes and a located event, if
        one is given. Room to grow does not count, as it depends on the store's history."""
        row_bytes: Py_ssize_t = ROW_BYTES + n_classes * self.cell_bytes
        size: Py_ssize_t = self.table.size * row_bytes + self.table.entries[self.table.size].start
        i: Py_ssize_t
        for i in range(0 if event is None else event.size):
            size += (event.features[i].row < 0) * (row_bytes + event.features[i].length)
        return size

    @cython.cfunc
    def admit(self, event: Event) -> cython.int:
        """Gives a row to each feature of a located event that is about to be learned."""
        first: Py_ssize_t = self.table.size
        i: Py_ssize_t
        if first + event.size > self.capacity:
            needed: Py_ssize_t = first
            for i in range(event.size):
                needed += event.features[i].row < 0
            if needed > self.capacity:
                self.hold(with_room(self.cell_array, needed, first))
        for i in range(event.size):
            feature: cython.pointer[Feature] = event.features + i
            if feature.row < 0:
                feature.row = self.table.admit(feature, event.text)
            elif self.n_dead and self.cells[feature.row * self.stride] == 0:
                self.n_dead -= 1
        return self.admitted(first)

    @cython.cfunc
    def admitted(self, first: Py_ssize_t) -> cython.int:
        """Hook: the rows from `first` on are new."""
        return 0

    @cython.cfunc
    def learn(self, event: Event, c: Py_ssize_t, weight: float, scale: float) -> cython.int:
        raise NotImplementedError

    @cython.cfunc
    def unlearn(self, event: Event, c: Py_ssize_t, weight: float) -> cython.int:
        raise NotImplementedError

    @cython.cfunc
    def learn_block(
        self,
        event: Event,
        block: Block,
        classes: cython.p_const_Py_ssize_t,
        weights: cython.p_const_double,
    ) -> cython.int:
        """Learns the features of an admitted event from many rows, given the class and weight of
        each. Only for a draft, which keeps no totals."""
        raise NotImplementedError

    @cython.cfunc
    def tally(self, row: Py_ssize_t, sign: float) -> cython.int:
        """Hook: called with -1 before a row is changed in place, and with 1 after."""
        return 0

    @cython.cfunc
    def combine(self, cell: p_double, other: cython.p_const_double) -> cython.int:
        """Adds one cell to another."""
        raise NotImplementedError

    @cython.cfunc
    @cython.exceptval(check=False)
    def typical(self, row: Py_ssize_t, c: Py_ssize_t) -> float:
        """The value by which to judge how much a feature speaks for a class."""
        return 1.0

    @cython.cfunc
    @cython.exceptval(check=False)
    def is_sound(self, cell: cython.p_const_double) -> cython.bint:
        """Whether learning could have given a cell these numbers."""
        return 0 <= cell[0] < 1e250

    @cython.cfunc
    @cython.exceptval(check=False)
    def has_weight(self, row: cython.p_const_double) -> cython.bint:
        c: Py_ssize_t
        for c in range(self.n_classes):  # noqa: SIM110
            if row[1 + c * self.depth] > 0:
                return True
        return False

    @cython.cfunc
    def settle(self, row: p_double) -> cython.int:
        """After unlearning from a live row: it dies if its events or all its cells are gone."""
        if row[0] > 0 and self.has_weight(row):
            return 0
        memset(row, 0, self.stride * cython.sizeof(cython.double))
        self.n_dead += 1
        return 0

    def refresh(self) -> None:
        """Hook: many cells have changed, so whatever is derived from them is stale."""

    def reweigh(self) -> None:
        """Hook: the classes' weights have changed other than by learning one event."""

    def focus(self, min_count: float) -> None:
        """Hook: predictions will use this minimum count."""

    def unfocus(self) -> None:
        """Hook: there will be no predictions."""

    def make_room(self, n_classes: Py_ssize_t) -> None:
        """The part of taking in a new class that can run out of memory."""
        if 1 + n_classes * self.depth > self.stride:
            spare: Py_ssize_t = self.n_classes // (8 if self.cell_array.nbytes > LARGE else 4)
            shape = self.capacity, 1 + (n_classes + spare) * self.depth
            self.hold(enlarged(self.cell_array, shape, self.table.size))

    def widen(self, n_classes: Py_ssize_t) -> None:
        """Takes in the classes that `make_room` has made room for."""
        self.n_classes = n_classes

    def drop_classes(self, dropped: list[int]) -> None:
        """Removes their cells, and the rows that have weight in no other class."""
        c: Py_ssize_t
        i: Py_ssize_t
        for c in sorted(dropped, reverse=True):
            self.n_classes -= 1
            after: Py_ssize_t = (self.n_classes - c) * self.depth
            for i in range(self.table.size):
                row: p_double = self.cells + i * self.stride
                cell: p_double = row + 1 + c * self.depth
                memmove(cell, cell + self.depth, after * cython.sizeof(cython.double))
                memset(cell + after, 0, self.depth * cython.sizeof(cython.double))
                row[0] *= self.has_weight(row)
        self.keep(None)

    def rescale(self, factor: float) -> None:
        """Multiplies every weight by a power of two."""
        raise NotImplementedError

    def frequencies(self, faded: bool) -> Any:
        """How common each feature is, for deciding which to drop."""
        return np.add.reduce(self.rows[:, 1 :: self.depth], 1) if faded else self.rows[:, 0]

    def keep(self, wanted: Any) -> None:
        """Drops the dead rows, and those that a mask does not pick. The rest move up, in place."""
        live = self.rows[:, 0] > 0
        if wanted is not None:
            live &= wanted
        picked: p_uchar = cython.cast(p_uchar, address(live))
        row_bytes: Py_ssize_t = self.stride * cython.sizeof(cython.double)
        end: p_double = self.cells
        i: Py_ssize_t
        for i in range(self.table.size):
            if picked[i]:
                memmove(end, self.cells + i * self.stride, row_bytes)
                end += self.stride
        freed: Py_ssize_t = self.table.size * row_bytes
        self.table.keep(picked)
        freed -= self.table.size * row_bytes
        release(memset(end, 0, freed), freed)
        self.n_dead = 0
        self.refresh()

    def sweep(self) -> None:
        if self.n_dead > max(self.table.size // 2, 64):
            self.keep(None)

    def state(self) -> dict[str, Any]:
        """The live rows. They are held in `bytes`, which a model file takes without a copy."""
        lengths, keys = self.table.dump(self.rows[:, 0] > 0 if self.n_dead else None)
        width: Py_ssize_t = 1 + self.n_classes * self.depth
        row_bytes: Py_ssize_t = width * cython.sizeof(cython.double)
        content: bytes = PyBytes_FromStringAndSize(cython.NULL, len(lengths) * row_bytes)
        out: p_char = content
        i: Py_ssize_t
        if width == self.stride and not self.n_dead:
            memcpy(out, self.cells, len(content))
        else:
            for i in range(self.table.size):
                if not self.n_dead or self.cells[i * self.stride] > 0:
                    memcpy(out, self.cells + i * self.stride, row_bytes)
                    out += row_bytes
        rows = np.frombuffer(content).reshape(len(lengths), width)
        return {"key_lengths": lengths, "keys": keys, "rows": rows}

    def check(self, state: dict[str, Any], n_classes: Py_ssize_t) -> None:
        """Raises ValueError unless `state` could have given this, as a file may hold anything."""
        lengths, keys, rows = state["key_lengths"], state["keys"], state["rows"]
        if (lengths.dtype, lengths.ndim, keys.dtype) != (np.uint32, 1, np.uint8) or (
            keys.shape != (lengths.sum(dtype=np.uint64),)
        ):
            raise ValueError("the keys do not match their lengths")
        width: Py_ssize_t = 1 + n_classes * self.depth
        if (rows.dtype, rows.shape) != (float, (len(lengths), width)):
            raise ValueError("the statistics do not match the features and classes")
        key: p_uchar = cython.cast(p_uchar, address(keys))
        length_of: cython.p_Py_ssize_t = indices(lengths := lengths.astype(np.intp))
        source: p_char = cython.cast(p_char, address(rows))
        row: p_double = doubles(aligned := np.empty(width))
        row_bytes: Py_ssize_t = aligned.nbytes
        i: Py_ssize_t
        c: Py_ssize_t
        for i in range(len(rows)):
            memcpy(row, source + i * row_bytes, row_bytes)
            check_key(key, length_of[i])
            key += length_of[i]
            sound: cython.bint = 0 < row[0] < 1e300
            for c in range(n_classes):
                sound &= self.is_sound(row + 1 + c * self.depth)
            if not sound:
                raise ValueError("the statistics are out of range, or not numbers")

    def absorb(self, state: dict[str, Any], places: list[int]) -> None:
        """Adds another store's state, whose classes have the numbers `places` here."""
        first: Py_ssize_t = self.table.size
        self.hold(with_room(self.cell_array, first + len(state["rows"]), first))
        rows = self.table.load(state["key_lengths"], state["keys"])
        self.admitted(first)
        place_array = np.array(places, np.intp)
        place_of: cython.p_Py_ssize_t = indices(place_array)
        row_of: cython.p_Py_ssize_t = indices(rows)
        n_classes: Py_ssize_t = len(places)
        source: p_char = cython.cast(p_char, address(state["rows"]))
        other: p_double = doubles(aligned := np.empty(1 + n_classes * self.depth))
        row_bytes: Py_ssize_t = aligned.nbytes
        i: Py_ssize_t
        c: Py_ssize_t
        for i in range(len(rows)):
            memcpy(other, source + i * row_bytes, row_bytes)
            row: p_double = self.cells + row_of[i] * self.stride
            self.n_dead -= row_of[i] < first and row[0] == 0
            self.tally(row_of[i], -1)
            row[0] += other[0]
            for c in range(n_classes):
                if other[1 + c * self.depth] > 0:
                    self.combine(row + 1 + place_of[c] * self.depth, other + 1 + c * self.depth)
            self.tally(row_of[i], 1)

    def restore(self, state: dict[str, Any]) -> None:
        """Hook: this store was empty and has just absorbed that state."""
