"""Statistics by feature and class: the layout and upkeep that all kinds of them share."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double
from cython.cimports.libc.string import memset
from cython.cimports.streamnb.statistics.arrays import doubles, indices
from cython.cimports.streamnb.statistics.event import Event, Feature
from cython.cimports.streamnb.statistics.table import FeatureTable

from streamnb.statistics.arrays import frozen_copy, with_room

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
    """

    def __init__(self, depth: Py_ssize_t) -> None:
        self.table: FeatureTable = FeatureTable()
        self.depth: Py_ssize_t = depth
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
    def admit(self, event: Event) -> cython.int:
        """Gives a row to each feature of a located event that is about to be learned."""
        first: Py_ssize_t = self.table.size
        if first + event.size > self.capacity:
            self.hold(with_room(self.cell_array, first + event.size))
        i: Py_ssize_t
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
    def learn_column(
        self,
        row: Py_ssize_t,
        values: cython.p_const_double,
        size: Py_ssize_t,
        classes: cython.p_const_Py_ssize_t,
        weights: cython.p_const_double,
    ) -> cython.int:
        """Learns one feature from many events. Only for a draft, which keeps no totals."""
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
    def settle(self, row: p_double) -> cython.int:
        """After unlearning from a live row: it dies if its events or all its cells are gone."""
        c: Py_ssize_t
        if row[0] > 0:
            for c in range(self.n_classes):
                if row[1 + c * self.depth] > 0:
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
            wider = np.zeros((self.capacity, 1 + (n_classes + n_classes // 4) * self.depth))
            wider[: self.table.size, : self.stride] = self.cell_array[: self.table.size]
            self.hold(wider)

    def widen(self, n_classes: Py_ssize_t) -> None:
        """Takes in the classes that `make_room` has made room for."""
        self.n_classes = n_classes

    def drop_class(self, c: int) -> None:
        start = 1 + c * self.depth
        self.hold(np.delete(self.cell_array, np.s_[start : start + self.depth], axis=1))
        self.n_classes -= 1
        self.keep(self.rows[:, 1 :: self.depth].any(axis=1))

    def rescale(self, factor: float) -> None:
        """Multiplies every weight by a power of two."""
        raise NotImplementedError

    def frequencies(self, faded: bool) -> Any:
        """How common each feature is, for deciding which to drop."""
        return self.rows[:, 1 :: self.depth].sum(axis=1) if faded else self.rows[:, 0]

    def keep(self, wanted: Any) -> None:
        """Drops all rows but the live ones that a mask picks."""
        wanted = wanted & (self.rows[:, 0] > 0)
        table = FeatureTable()
        table.load(*self.table.dump(wanted))
        self.hold(with_room(self.cell_array[: self.table.size][wanted], table.size + 8))
        self.table, self.n_dead = table, 0
        self.refresh()

    def sweep(self) -> None:
        if self.n_dead > max(self.table.size // 2, 64):
            self.keep(True)

    def state(self) -> dict[str, Any]:
        live = self.rows[:, 0] > 0 if self.n_dead else None
        lengths, keys = self.table.dump(live)
        rows = frozen_copy(self.rows) if live is None else self.rows[live]
        return {"key_lengths": lengths, "keys": keys, "rows": rows}

    def absorb(self, state: dict[str, Any], places: list[int]) -> None:
        """Adds another store's state, whose classes have the numbers `places` here."""
        theirs = np.ascontiguousarray(state["rows"], float)
        if theirs.shape != (len(state["key_lengths"]), 1 + len(places) * self.depth):
            raise ValueError("the statistics do not match the features and classes")
        if not ((theirs[:, 0] > 0).all() and (theirs[:, 1 :: self.depth] >= 0).all()):
            raise ValueError("the statistics hold negative weights")
        if not all(0 <= place < self.n_classes for place in places):
            raise IndexError("no such class")
        first: Py_ssize_t = self.table.size
        self.hold(with_room(self.cell_array, first + len(theirs)))
        rows = self.table.load(state["key_lengths"], state["keys"])
        self.admitted(first)
        place_array = np.array(places, np.intp)
        place_of: cython.p_Py_ssize_t = indices(place_array)
        row_of: cython.p_Py_ssize_t = indices(rows)
        other: p_double = doubles(theirs)
        n_classes: Py_ssize_t = len(places)
        i: Py_ssize_t
        c: Py_ssize_t
        for i in range(len(rows)):
            row: p_double = self.cells + row_of[i] * self.stride
            self.n_dead -= row_of[i] < first and row[0] == 0
            self.tally(row_of[i], -1)
            row[0] += other[0]
            for c in range(n_classes):
                if other[1 + c * self.depth] > 0:
                    self.combine(row + 1 + place_of[c] * self.depth, other + 1 + c * self.depth)
            self.tally(row_of[i], 1)
            other += 1 + n_classes * self.depth

    def restore(self, state: dict[str, Any]) -> None:
        """Hook: this store was empty and has just absorbed that state."""
