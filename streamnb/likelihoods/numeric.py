"""Likelihoods whose features are numbers: reading them, one at a time or by the column."""

import decimal
import numbers
from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_const_double, p_const_Py_ssize_t, p_double, p_Py_ssize_t
from cython.cimports.libc.math import INFINITY, NAN
from cython.cimports.streamnb.likelihoods.base import Likelihood, Smoothing
from cython.cimports.streamnb.statistics.arrays import Workspace, doubles, indices
from cython.cimports.streamnb.statistics.keys import append_name

from streamnb.errors import about_feature

LARGEST = 1e100  # its square, weighted and summed, is still finite
BLOCK = cython.declare(Py_ssize_t, 1024)  # values of a column handled at once, to stay in cache


@cython.cfunc
def is_missing(value: Any) -> cython.bint:
    if isinstance(value, (str, int)):
        return False
    if value is None or isinstance(value, (float, np.floating)):
        return value is None or value != value
    return type(value).__name__ in ("NAType", "NaTType")  # pandas' own, without importing it


@cython.cfunc
@cython.inline
def as_number(name: Any, value: Any) -> float:
    if isinstance(value, float):
        return value
    if isinstance(value, int) or isinstance(value, (numbers.Real, np.bool_, decimal.Decimal)):  # noqa: SIM101
        try:
            return cython.cast(cython.double, value)
        except OverflowError:
            return INFINITY
    if is_missing(value):
        return NAN
    raise TypeError(about_feature(name, f"must be a number, not a {type(value).__name__}"))


@cython.cfunc
def refuse_magnitude(name: Any, value: float) -> cython.int:
    if abs(value) > LARGEST:
        raise ValueError(about_feature(name, "is infinite or over 1e100 in magnitude"))
    return 0


@cython.cclass
class NumericLikelihood(Likelihood):
    @cython.cfunc
    def sift(
        self,
        name: Any,
        values: p_const_double,
        size: Py_ssize_t,
        kept: p_double,
        places: p_Py_ssize_t,
    ) -> Py_ssize_t:
        """Copies the values that count, as the store wants them, with their places; or refuses."""
        raise NotImplementedError

    @cython.cfunc
    def add(self, name: Any, value: Any) -> cython.int:
        number: float = as_number(name, value)
        place: Py_ssize_t = 0
        if self.sift(
            name, cython.address(number), 1, cython.address(number), cython.address(place)
        ):
            append_name(self.event, name, number)
        return 0

    @cython.cfunc
    def score_values(
        self,
        smoothing: Smoothing,
        values: p_const_double,
        places: p_const_Py_ssize_t,
        size: Py_ssize_t,
        out: p_double,
        n_events: Py_ssize_t,
    ) -> cython.int:
        """Scores the event's one feature at each value, into out[class, place].

        `places` is null where they would be 0, 1, 2 and so on.
        """
        scores: p_double = doubles(score_array := np.zeros(self.classes.size))
        i: Py_ssize_t
        c: Py_ssize_t
        for i in range(size):
            self.event.features[0].value = values[i]
            self.score(smoothing, scores)
            for c in range(len(score_array)):
                out[c * n_events + (places[i] if places else i)] += scores[c]
                scores[c] = 0
        return 0

    def score_column(self, smoothing: Smoothing, column: Any, out: Any) -> None:
        if column.values.dtype == object:
            return Likelihood.score_column(self, smoothing, column, out)
        blocks: Blocks = Blocks(self, column)
        scores: p_double = doubles(out)
        n_events: Py_ssize_t = out.shape[1]
        while blocks.advance():
            if blocks.whole:
                scores_here: p_double = scores + blocks.start
                self.score_values(
                    smoothing, blocks.kept, cython.NULL, blocks.size, scores_here, n_events
                )
            else:
                self.score_values(
                    smoothing, blocks.kept, blocks.places, blocks.size, scores, n_events
                )
        return None

    def learn_column(self, column: Any, classes: Any, weights: Any) -> None:
        if column.values.dtype == object:
            return Likelihood.learn_column(self, column, classes, weights)
        blocks: Blocks = Blocks(self, column)
        class_of: p_Py_ssize_t = indices(classes)
        weight_of: p_double = doubles(weights)
        picked: p_double = self.workspace.take(BLOCK)
        i: Py_ssize_t
        while blocks.advance():
            self.store.admit(self.event)
            row: Py_ssize_t = self.event.features[0].row
            if blocks.whole:
                self.store.learn_column(
                    row, blocks.kept, blocks.size, class_of + blocks.start, weight_of + blocks.start
                )
                continue
            for i in range(blocks.size):
                picked[i] = weight_of[blocks.places[i]]
                blocks.places[i] = class_of[blocks.places[i]]
            self.store.learn_column(row, blocks.kept, blocks.size, blocks.places, picked)
        return None


@cython.final
@cython.cclass
class Blocks:
    """Sifts a column block by block, and makes its name the likelihood's event."""

    likelihood: NumericLikelihood
    name: object
    value_array: object
    row_array: object
    workspace: Workspace
    values: p_double
    rows: p_Py_ssize_t
    length: Py_ssize_t
    start: Py_ssize_t
    kept: p_double
    places: p_Py_ssize_t
    size: Py_ssize_t
    whole: cython.bint  # nothing was left out, so the places run from `start` without a gap

    def __init__(self, likelihood: NumericLikelihood, column: Any) -> None:
        self.likelihood, self.name = likelihood, column.name
        self.value_array = np.ascontiguousarray(column.values, float)
        self.values, self.length = doubles(self.value_array), len(column.values)
        if column.rows is not None:
            self.row_array, self.rows = column.rows, indices(column.rows)
        self.workspace = Workspace()
        self.kept = self.workspace.take(2 * BLOCK)
        self.places = cython.cast(p_Py_ssize_t, self.kept + BLOCK)
        self.start = -BLOCK
        likelihood.clear()
        append_name(likelihood.event, column.name, 1)
        likelihood.locate()

    @cython.cfunc
    def advance(self) -> cython.bint:
        """Moves to the next block in which a value counts."""
        self.size = 0
        while not self.size:
            self.start += BLOCK
            length: Py_ssize_t = min(BLOCK, self.length - self.start)
            if length <= 0:
                return False
            self.size = self.likelihood.sift(
                self.name, self.values + self.start, length, self.kept, self.places
            )
        self.whole = self.size == length and not self.rows
        i: Py_ssize_t
        if not self.whole:
            for i in range(self.size):
                place: Py_ssize_t = self.start + self.places[i]
                self.places[i] = self.rows[place] if self.rows else place
        return True
