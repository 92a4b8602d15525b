"""Scores and learns sparse matrices of counts, whose columns are named by their numbers."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double, p_Py_ssize_t
from cython.cimports.libc.stdint import int32_t
from cython.cimports.libc.string import memcmp, memcpy, memset
from cython.cimports.streamnb.engine.core import Engine, softmax
from cython.cimports.streamnb.engine.csr import Rows
from cython.cimports.streamnb.statistics.arrays import Workspace, address, doubles, indices
from cython.cimports.streamnb.statistics.event import Event
from cython.cimports.streamnb.statistics.keys import append_name
from cython.cimports.streamnb.statistics.store import Store
from cython.cimports.streamnb.statistics.table import prefetch

from streamnb.errors import EventError
from streamnb.likelihoods.codes import factorize
from streamnb.statistics.arrays import with_room

WIDEST = 1 << 26  # columns; the index takes four bytes for each

# The parts of a slot: the last row of the matrix that had the feature, its events, and its classes.
LAST_ROW = cython.declare(Py_ssize_t, 0)
EVENTS = cython.declare(Py_ssize_t, 1)
CLASSES = cython.declare(Py_ssize_t, 2)


def suits(matrix: Any) -> bool:
    return matrix.shape[1] <= WIDEST and matrix.dtype.kind in "biuf"


@cython.final
@cython.cclass
class SparseCounts:
    """An index from columns to slots spares hashing. A feature's slot is its row in the store plus
    one, and slot 0 stands for every column that the model lacks.

    Between predictions, a slot holds what a count of 1 adds to each class. While a matrix is
    learned it holds the feature's sums. Otherwise it is zero.

    `score` and `learn` give up, changing nothing, on a matrix that must be read as dicts: to be
    refused by a column's name, or because the order of its rows matters.
    """

    engine: Engine
    store: Store
    index_array: Any
    index: cython.pointer[int32_t]
    n_indexed: Py_ssize_t  # of the store's rows
    n_moves: Py_ssize_t
    slot_array: Any
    slots: p_double
    stride: Py_ssize_t
    has_units: cython.bint
    turn: cython.longlong  # the lock's, at the last prediction
    n_scored: Py_ssize_t  # values, since the model last had any other call

    @cython.cfunc
    def prepare(self, engine: Engine, width: Py_ssize_t, n_classes: Py_ssize_t) -> cython.int:
        store: Store = engine.likelihood.store
        if (
            engine is not self.engine
            or store.table.n_moves != self.n_moves
            or width > len(self.index_array)
        ):
            self.index_array = np.zeros(width, np.int32)
            self.index = cython.cast(cython.pointer[int32_t], address(self.index_array))
            self.engine, self.store, self.n_moves = engine, store, store.table.n_moves
            self.n_indexed, self.stride, self.turn = 0, 0, -1
        while self.n_indexed < store.table.size:
            name = store.table.name(self.n_indexed)
            self.n_indexed += 1
            if type(name) is int and 0 <= name < len(self.index_array):
                self.index[name] = cython.cast(int32_t, self.n_indexed)
        if self.stride != CLASSES + n_classes:
            self.slot_array = np.zeros((0, CLASSES + n_classes))
            self.stride, self.has_units = CLASSES + n_classes, False
        return self.make_room(1 + store.table.size)

    @cython.cfunc
    def make_room(self, n_slots: Py_ssize_t) -> cython.int:
        self.slot_array = with_room(self.slot_array, n_slots, len(self.slot_array))
        self.slots = doubles(self.slot_array)
        return 0

    @cython.cfunc
    def drop_units(self) -> cython.int:
        if self.has_units:
            memset(self.slots, 0, self.slot_array.nbytes)
        self.has_units, self.n_scored = False, 0
        return 0

    @cython.cfunc
    def find_units(self) -> cython.int:
        event: Event = self.engine.likelihood.event
        event.clear()
        event.append(0, 1)
        self.has_units = True
        row_bytes: Py_ssize_t = (self.stride - EVENTS) * cython.sizeof(cython.double)
        slot: Py_ssize_t
        for slot in range(1 + self.store.table.size):
            event.features[0].row = slot - 1
            units: p_double = self.slots + slot * self.stride + CLASSES
            cells: p_double = self.store.cells + max(slot - 1, 0) * self.store.stride
            # Most words are rare, and so have the very counts of the one before.
            if slot > 1 and not memcmp(cells, cells - self.store.stride, row_bytes):
                memcpy(units, units - self.stride, row_bytes - cython.sizeof(cython.double))
            else:
                self.engine.likelihood.score(self.engine.smoothing, units)
        return 0

    @cython.cfunc
    def score_as_event(self, rows: Rows, size: Py_ssize_t, out: p_double) -> cython.int:
        event: Event = self.engine.likelihood.event
        event.clear()
        event.expect(size)
        i: Py_ssize_t
        for i in range(size):
            event.features[event.size].row = self.index[rows.columns[i]] - 1
            event.features[event.size].value = rows.values[i]
            event.size += rows.values[i] != 0
        return self.engine.likelihood.score(self.engine.smoothing, out)

    @cython.cfunc
    @cython.exceptval(check=False)
    def score_by_units(self, rows: Rows, size: Py_ssize_t, out: p_double) -> cython.void:
        n_classes: Py_ssize_t = self.stride - CLASSES
        first: float = 0
        second: float = 0
        i: Py_ssize_t
        c: Py_ssize_t
        if n_classes == 2:  # the usual case, whose sums stay in registers
            for i in range(size):
                units: p_double = self.slots + self.index[rows.columns[i]] * self.stride + CLASSES
                first += rows.values[i] * units[0]
                second += rows.values[i] * units[1]
            out[0] += first
            out[1] += second
            return
        for i in range(size):
            prefetch(self.slots + self.index[rows.columns[i]] * self.stride + CLASSES)
        for i in range(size):
            units = self.slots + self.index[rows.columns[i]] * self.stride + CLASSES
            value: float = rows.values[i]
            for c in range(n_classes):
                out[c] += value * units[c]

    def score(self, engine: Engine, matrix: Any, normalised: cython.bint) -> Any:
        """As `score_events`, or None."""
        rows: Rows = Rows(engine.likelihood, matrix)
        if not engine.likelihood.adds_values and rows.has_repeats():
            return None
        row: Py_ssize_t
        with engine.lock:
            n_classes: Py_ssize_t = engine.classes.size
            self.prepare(engine, rows.width, n_classes)
            if engine.lock.turn != self.turn + 1:
                self.drop_units()
            self.turn = engine.lock.turn
            self.n_scored += rows.n_values
            if not self.has_units and self.n_scored > self.store.table.size:
                self.find_units()
            start: p_double = doubles(start_array := np.zeros(n_classes))
            engine.prior_scores(start)
            engine.likelihood.baseline(engine.smoothing, start)
            row_bytes: Py_ssize_t = start_array.nbytes
            out: p_double = doubles(scores := np.empty((rows.height, n_classes)))
            try:
                for row in range(rows.height):
                    memcpy(out, start, row_bytes)
                    if self.has_units:
                        self.score_by_units(rows, rows.read(row), out)
                    else:
                        self.score_as_event(rows, rows.read(row), out)
                    if normalised:
                        softmax(out, n_classes)
                    out += n_classes
            except EventError:
                return None
            return scores, list(engine.classes.labels)

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def find_slots(self, rows: Rows, size: Py_ssize_t, out: p_Py_ssize_t, new: Event) -> cython.int:
        """A pass of its own lets the cache misses overlap. Columns that the store lacks are put
        into `new`, and given the slots that they will have."""
        index: cython.pointer[int32_t] = self.index
        columns: cython.pointer[int32_t] = rows.columns
        i: Py_ssize_t
        for i in range(size):
            slot: Py_ssize_t = index[columns[i]]
            if not slot and rows.values[i]:
                slot = 1 + self.store.table.size + new.size
                if slot >= len(self.slot_array):
                    self.make_room(slot + 1)
                append_name(new, columns[i], 1)
                index[columns[i]] = cython.cast(int32_t, slot)
            prefetch(self.slots + slot * self.stride)
            out[i] = slot
        return 0

    @cython.cfunc
    def sum_up(self, rows: Rows, classes: p_Py_ssize_t, weights: p_double, new: Event) -> Any:
        """Gives the slots that have sums, or None if a cell is stored in parts."""
        used_array = np.empty(min(rows.n_values, rows.width), np.intp)
        used: p_Py_ssize_t = indices(used_array)
        n_used: Py_ssize_t = 0
        repeats: cython.bint = False
        workspace: Workspace = Workspace()
        stride: Py_ssize_t = self.stride
        row: Py_ssize_t
        i: Py_ssize_t
        for row in range(rows.height):
            size: Py_ssize_t = rows.read(row)
            found: p_Py_ssize_t = cython.cast(p_Py_ssize_t, workspace.take(size))
            self.find_slots(rows, size, found, new)
            slots: p_double = self.slots
            values: p_double = rows.values
            weight: float = weights[row]
            mark: float = row + 1
            place: Py_ssize_t = CLASSES + classes[row]
            for i in range(size):
                if not values[i]:
                    continue
                sums: p_double = slots + found[i] * stride
                if sums[LAST_ROW] == 0:
                    used[n_used] = found[i]
                    n_used += 1
                repeats |= sums[LAST_ROW] == mark
                sums[LAST_ROW] = mark
                sums[EVENTS] += weight
                sums[place] += weight * values[i]
        return None if repeats else used_array[:n_used]

    @cython.cfunc
    def add_sums(self, used_array: Any, new: Event) -> cython.int:
        store: Store = self.store
        n_old: Py_ssize_t = store.table.size
        store.admit(new)
        store.reweigh()
        self.n_indexed = store.table.size
        # Totals are sooner made anew than corrected for most of the vocabulary.
        tallied: cython.bint = 2 * len(used_array) < store.table.size
        used: p_Py_ssize_t = indices(used_array)
        i: Py_ssize_t
        j: Py_ssize_t
        for i in range(len(used_array)):
            row: Py_ssize_t = used[i] - 1
            cells: p_double = store.cells + row * store.stride
            sums: p_double = self.slots + used[i] * self.stride
            store.n_dead -= row < n_old and cells[0] == 0
            if tallied:
                store.tally(row, -1)
            for j in range(self.stride - EVENTS):
                cells[j] += sums[EVENTS + j]
                sums[EVENTS + j] = 0
            sums[LAST_ROW] = 0
            if tallied:
                store.tally(row, 1)
        if not tallied:
            store.refresh()
        return 0

    def learn(self, engine: Engine, matrix: Any, ys: Any, weights: Any) -> bool:
        rows: Rows = Rows(engine.likelihood, matrix)
        if engine.fading or engine.is_observed() or len(ys) != rows.height or not weights.all():
            return False
        if not engine.likelihood.adds_values and rows.has_repeats():
            return False
        codes, labels = factorize(ys)
        new: Event = Event()
        with engine.lock:
            numbers = dict(engine.classes.index)
            for label in labels:
                engine.classes.find(label)
                numbers.setdefault(label, len(numbers))
            added = list(numbers)[engine.classes.size :]
            plan = engine.plan_classes(added, []) if added else None
            classes = np.array([numbers[label] for label in labels], np.intp)[codes]
            totals = np.bincount(classes, weights, len(numbers))
            self.prepare(engine, rows.width, len(numbers))
            self.drop_units()
            self.engine = None  # if this stops half-way, the index and the slots are spoilt
            try:
                used = self.sum_up(rows, indices(classes), doubles(weights), new)
            except EventError:
                return False
            if used is None or engine.likelihood.n_features() + new.size > engine.max_features:
                return False
            if plan is not None:
                engine.change_classes(*plan)
            seen = {"events": totals, "weights": totals, "scale": 1.0, "n_learned": rows.height}
            engine.classes.absorb(seen, list(range(len(numbers))))
            self.add_sums(used, new)
            self.engine = engine
        return True
