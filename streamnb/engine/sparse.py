"""Sparse matrices of counts, read in place: each distinct column is looked up once.

A matrix is SciPy's CSR, and its columns are named by their numbers.
"""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double, p_Py_ssize_t
from cython.cimports.libc.stdint import int32_t, int64_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.streamnb.engine.core import Engine, softmax
from cython.cimports.streamnb.likelihoods.numeric import NumericLikelihood
from cython.cimports.streamnb.statistics.arrays import Workspace, address, doubles, indices
from cython.cimports.streamnb.statistics.event import Event
from cython.cimports.streamnb.statistics.keys import append_name

from streamnb.errors import EventError
from streamnb.likelihoods.codes import factorize
from streamnb.statistics.arrays import with_room

# A table with a slot for each column is too large past this width, and not worth making for
# fewer values than one in so many columns.
WIDEST = 1 << 26
COLUMNS_FOR_A_VALUE = 1024

UNSEEN_SLOT = cython.declare(int32_t, 1)  # shared by all the columns that the model lacks


def suits(matrix: Any) -> bool:
    width = matrix.shape[1]
    return (
        width <= min(WIDEST, COLUMNS_FOR_A_VALUE * len(matrix.data)) and matrix.dtype.kind in "biuf"
    )


@cython.final
@cython.cclass
class Rows:
    """Gives a row's `columns` and `values`, the latter as the likelihood counts them."""

    likelihood: NumericLikelihood
    arrays: tuple
    workspace: Workspace
    width: Py_ssize_t
    n_values: Py_ssize_t
    starts: p_Py_ssize_t
    all_columns: cython.pointer[int32_t]
    all_values: cython.p_void
    has_integers: cython.bint
    columns: cython.pointer[int32_t]
    values: p_double

    def __init__(self, likelihood: NumericLikelihood, matrix: Any) -> None:
        self.likelihood, self.workspace, self.width = likelihood, Workspace(), matrix.shape[1]
        self.has_integers = matrix.dtype == np.int64
        self.arrays = starts, columns, values = (
            np.ascontiguousarray(matrix.indptr, np.intp),
            np.ascontiguousarray(matrix.indices, np.int32),
            np.ascontiguousarray(matrix.data, None if self.has_integers else float),
        )
        if len(starts) != matrix.shape[0] + 1:
            raise ValueError("the sparse matrix is malformed")
        self.starts, self.all_values = indices(starts), address(values)
        self.all_columns = cython.cast(cython.pointer[int32_t], address(columns))
        self.n_values = min(len(columns), len(values))

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def read(self, row: Py_ssize_t) -> Py_ssize_t:
        """Gives the row's size."""
        start: Py_ssize_t = self.starts[row]
        if not 0 <= start <= self.starts[row + 1] <= self.n_values:
            raise ValueError("the sparse matrix is malformed")
        size: Py_ssize_t = self.starts[row + 1] - start
        values: p_double = self.workspace.take(size)
        columns: cython.pointer[int32_t] = self.all_columns + start
        integers: cython.pointer[int64_t] = cython.cast(cython.pointer[int64_t], self.all_values)
        last: int32_t = cython.cast(int32_t, self.width - 1)
        signs: int32_t = 0
        i: Py_ssize_t
        for i in range(size):
            signs |= columns[i] | (last - (columns[i] & 0x7FFFFFFF))
        if signs < 0:
            raise ValueError("the sparse matrix is malformed")
        if self.has_integers:
            for i in range(size):
                values[i] = integers[start + i]
        else:
            memcpy(values, integers + start, size * cython.sizeof(cython.double))
        self.likelihood.sift(None, values, size)
        self.columns, self.values = columns, values
        return size


@cython.final
@cython.cclass
class Scorer:
    """Keeps what a count of 1 in each column adds to each class, until the model has another call.

    A column's slot is 0 until it has been looked up.
    """

    engine: Engine
    turn: cython.longlong
    slot_array: Any
    slots: cython.pointer[int32_t]
    unit_array: Any
    units: p_double
    n_slots: Py_ssize_t
    has_unseen: cython.bint

    @cython.cfunc
    def begin(self, engine: Engine, width: Py_ssize_t) -> cython.int:
        if (
            engine is not self.engine
            or engine.lock.turn != self.turn + 1
            or width != len(self.slot_array)
        ):
            self.engine = None
            self.slot_array = np.zeros(width, np.int32)
            self.slots = cython.cast(cython.pointer[int32_t], address(self.slot_array))
            self.unit_array = np.zeros((256, engine.classes.size))
            self.units = doubles(self.unit_array)
            self.n_slots, self.has_unseen = UNSEEN_SLOT + 1, False
        self.engine, self.turn = engine, engine.lock.turn
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def look_up(self, column: int32_t) -> int32_t:
        likelihood: NumericLikelihood = cython.cast(NumericLikelihood, self.engine.likelihood)
        n_classes: Py_ssize_t = self.engine.classes.size
        likelihood.event.clear()
        append_name(likelihood.event, column, 1)
        likelihood.locate()
        slot: Py_ssize_t = UNSEEN_SLOT if likelihood.event.features[0].row < 0 else self.n_slots
        if slot == len(self.unit_array):
            self.unit_array = with_room(self.unit_array, slot + 1, slot)
            self.units = doubles(self.unit_array)
        if slot != UNSEEN_SLOT or not self.has_unseen:
            memset(self.units + slot * n_classes, 0, n_classes * cython.sizeof(cython.double))
            likelihood.score(self.engine.smoothing, self.units + slot * n_classes)
        self.has_unseen |= slot == UNSEEN_SLOT
        self.n_slots += slot != UNSEEN_SLOT
        self.slots[column] = cython.cast(int32_t, slot)
        return self.slots[column]

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def add_row(self, rows: Rows, size: Py_ssize_t, out: p_double) -> cython.int:
        n_classes: Py_ssize_t = self.engine.classes.size
        columns: cython.pointer[int32_t] = rows.columns
        values: p_double = rows.values
        slots: cython.pointer[int32_t] = self.slots
        first: float = 0
        second: float = 0
        i: Py_ssize_t
        c: Py_ssize_t
        for i in range(size):
            slot: Py_ssize_t = slots[columns[i]]
            if not slot:
                slot = self.look_up(columns[i])
            unit: p_double = self.units + slot * n_classes
            if n_classes == 2:  # the usual case, whose sums stay in registers
                first += values[i] * unit[0]
                second += values[i] * unit[1]
            else:
                for c in range(n_classes):
                    out[c] += values[i] * unit[c]
        if n_classes == 2:
            out[0] += first
            out[1] += second
        return 0

    def score(self, engine: Engine, matrix: Any, normalised: cython.bint) -> Any:
        """As `score_events`; None if the matrix must be read by the row, as one must to be refused
        by a column's name."""
        rows: Rows = Rows(engine.likelihood, matrix)
        if not (engine.likelihood.adds_values or has_no_repeats(rows, matrix.shape[0])):
            return None
        row: Py_ssize_t
        with engine.lock:
            self.begin(engine, rows.width)
            n_classes: Py_ssize_t = engine.classes.size
            start: p_double = doubles(start_array := np.zeros(n_classes))
            engine.prior_scores(start)
            engine.likelihood.baseline(engine.smoothing, start)
            row_bytes: Py_ssize_t = start_array.nbytes
            out: p_double = doubles(scores := np.empty((matrix.shape[0], n_classes)))
            try:
                for row in range(len(scores)):
                    memcpy(out, start, row_bytes)
                    self.add_row(rows, rows.read(row), out)
                    if normalised:
                        softmax(out, n_classes)
                    out += n_classes
            except EventError:
                return None
            return scores, list(engine.classes.labels)


@cython.cfunc
def has_no_repeats(rows: Rows, n_rows: Py_ssize_t) -> cython.bint:
    """SciPy lets a cell be stored in several parts, and its own test needs sorted columns."""
    marks = np.zeros(rows.width, np.int32)
    last_row: cython.pointer[int32_t] = cython.cast(cython.pointer[int32_t], address(marks))
    repeats: cython.bint = False
    width: cython.size_t = rows.width
    row: Py_ssize_t
    i: Py_ssize_t
    for row in range(n_rows):
        mark: int32_t = cython.cast(int32_t, row + 1)
        for i in range(max(rows.starts[row], 0), min(rows.starts[row + 1], rows.n_values)):
            column: cython.size_t = rows.all_columns[i]
            if column < width:
                repeats |= last_row[column] == mark
                last_row[column] = mark
    return not repeats


@cython.cfunc
def summed(rows: Rows, class_array: Any, weight_array: Any, n_classes: Py_ssize_t) -> Any:
    """The state of a store that has learned the rows."""
    slot_array = np.zeros(rows.width, np.int32)
    slots: cython.pointer[int32_t] = cython.cast(cython.pointer[int32_t], address(slot_array))
    stride: Py_ssize_t = 1 + n_classes
    cells: p_double = doubles(cell_array := np.zeros((256, stride)))
    classes: p_Py_ssize_t = indices(class_array)
    weights: p_double = doubles(weight_array)
    names: Event = Event()
    row: Py_ssize_t
    i: Py_ssize_t
    for row in range(len(class_array)):
        size: Py_ssize_t = rows.read(row)
        if names.size + size > len(cell_array):
            cells = doubles(cell_array := with_room(cell_array, names.size + size, names.size))
        weight: float = weights[row]
        place: Py_ssize_t = 1 + classes[row]
        for i in range(size):
            if rows.values[i]:
                column: int32_t = rows.columns[i]
                if not slots[column]:
                    append_name(names, column, 1)
                    slots[column] = cython.cast(int32_t, names.size)
                cell: p_double = cells + (slots[column] - 1) * stride
                cell[0] += weight
                cell[place] += weight * rows.values[i]
    length_of: p_Py_ssize_t = indices(lengths := np.empty(names.size, np.intp))
    for i in range(names.size):
        length_of[i] = names.features[i].length
    keys = np.frombuffer(names.text[: names.used], np.uint8)
    return {"key_lengths": lengths, "keys": keys, "rows": cell_array[: names.size]}


def learn(engine: Engine, matrix: Any, ys: Any, weights: Any) -> bool:
    """Sums the matrix up, then adds that in. Returns False, having learned nothing, if the matrix
    must be read by the row: to be refused by a column's name, or because their order matters."""
    rows: Rows = Rows(engine.likelihood, matrix)
    if len(ys) != matrix.shape[0] or not weights.all():
        return False
    if engine.fading or engine.is_observed() or not has_no_repeats(rows, len(ys)):
        return False
    codes, distinct = factorize(ys)
    numbers: dict[Any, int] = {}
    for label in distinct:
        engine.classes.find(label)
        numbers.setdefault(label, len(numbers))
    classes = np.array([numbers[label] for label in distinct], np.intp)[codes]
    with engine.lock:
        engine.classes.check_room(len(numbers.keys() - engine.classes.index.keys()))
        try:
            store = summed(rows, classes, weights, len(numbers))
        except EventError:
            return False
        if engine.likelihood.n_features() + len(store["rows"]) > engine.max_features:
            return False
        totals = np.bincount(classes, weights, len(numbers))
        seen = {"events": totals, "weights": totals, "scale": 1.0, "n_learned": len(ys)}
        engine.absorb({"classes": {"labels": list(numbers), **seen}, "stores": [store]})
    return True
