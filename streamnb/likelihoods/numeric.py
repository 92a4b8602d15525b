"""Likelihoods whose features are numbers: reading them, one at a time or by the column."""

import decimal
import numbers
from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_const_double, p_double, p_Py_ssize_t
from cython.cimports.cpython.long import PyLong_AsLongAndOverflow
from cython.cimports.libc.math import INFINITY, NAN, isnan
from cython.cimports.libc.stdint import INT64_MAX, int64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.streamnb.likelihoods.base import Likelihood, Smoothing
from cython.cimports.streamnb.likelihoods.numeric import BLOCK, Block
from cython.cimports.streamnb.statistics.arrays import address, doubles, indices
from cython.cimports.streamnb.statistics.keys import append_name

from streamnb.errors import EventTypeError, EventValueError, about_feature

LARGEST = 1e100  # its square, weighted and summed, is still finite
INTEGERS = cython.declare(object, np.dtype(np.int64))


@cython.cfunc
@cython.exceptval(-1, check=False)
def is_missing(value: Any) -> cython.bint:
    if isinstance(value, (str, int)):
        return False
    if value is None or isinstance(value, (float, np.floating)):
        return value is None or value != value
    # Those of pandas and of NumPy's masked arrays, without importing them.
    return type(value).__name__ in ("NAType", "NaTType", "MaskedConstant")


@cython.cfunc
@cython.inline
def as_number(name: Any, value: Any) -> float:
    overflow: cython.int = 0
    if isinstance(value, int):
        small: cython.long = PyLong_AsLongAndOverflow(value, cython.address(overflow))
        return small if not overflow else value if abs(value) < 1e300 else INFINITY
    if isinstance(value, (float, numbers.Real, np.bool_, decimal.Decimal)):
        return cython.cast(cython.double, value)
    if is_missing(value):
        return NAN
    raise EventTypeError(about_feature(name, f"must be a number, not a {type(value).__name__}"))


@cython.cfunc
def refuse_magnitude(name: Any, value: float) -> cython.int:
    if abs(value) > LARGEST:
        raise EventValueError(about_feature(name, "is infinite or over 1e100 in magnitude"))
    return 0


@cython.cfunc
@cython.exceptval(check=False)
def all_ordinary(values: p_const_double, size: Py_ssize_t, signed_too: cython.bint) -> cython.bint:
    """Whether no value is NaN, too large or, unless `signed_too`, negative.

    Positive floats are ordered as their bits are, and bits can be tested several at once.
    """
    limit: int64_t = 0
    bits: int64_t = 0
    signs: int64_t = 0
    kept: int64_t = INT64_MAX if signed_too else -1
    memcpy(cython.address(limit), cython.address(LARGEST), 8)
    i: Py_ssize_t
    for i in range(size):
        memcpy(cython.address(bits), values + i, 8)
        signs |= (bits & kept) | (limit - (bits & INT64_MAX))
    return signs >= 0


@cython.cclass
class NumericLikelihood(Likelihood):
    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def sift(self, name: Any, values: p_double, size: Py_ssize_t) -> cython.bint:
        """Turns values, in place, into what the store wants, or refuses them.

        One that does not count becomes what the store passes over: zero for counts, NaN for
        moments. Returns whether any counts.
        """
        raise NotImplementedError

    @cython.cfunc
    def add(self, name: Any, value: Any) -> cython.int:
        number: float = value if type(value) is float else as_number(name, value)
        if self.plain_above < number <= LARGEST or self.sift(name, cython.address(number), 1):
            append_name(self.event, name, number)
        return 0

    @cython.cfunc
    def score_block(
        self, smoothing: Smoothing, block: Block, out: p_double, stride: Py_ssize_t
    ) -> cython.int:
        """Scores the event's one feature at each value, into out[class * stride + row]."""
        scores: p_double = doubles(score_array := np.zeros(self.classes.size))
        i: Py_ssize_t
        c: Py_ssize_t
        for i in range(block.size):
            if isnan(block.values[i]):
                continue
            self.event.features[0].value = block.values[i]
            self.score(smoothing, scores)
            for c in range(len(score_array)):
                out[c * stride + (block.rows[i] if block.rows else block.start + i)] += scores[c]
                scores[c] = 0
        return 0

    @cython.cfunc
    def read_column(self, column: Any) -> Any:
        """Makes the column's name the event. Gives its values as 64-bit floats or integers."""
        self.clear()
        append_name(self.event, column.name, 1)
        self.locate()
        values = column.values
        return np.ascontiguousarray(values, None if values.dtype == INTEGERS else float)

    @cython.cfunc
    def read_block(self, column: Any, array: Any, start: Py_ssize_t, values: p_double) -> Block:
        """Sifts part of a column into `values`. The block is empty if nothing in it counts."""
        size: Py_ssize_t = min(BLOCK, len(array) - start)
        i: Py_ssize_t
        if array.dtype == INTEGERS:
            integers: cython.pointer[int64_t] = cython.cast(cython.pointer[int64_t], address(array))
            for i in range(size):
                values[i] = integers[start + i]
        else:
            memcpy(values, doubles(array) + start, size * cython.sizeof(cython.double))
        rows: p_Py_ssize_t = cython.NULL if column.rows is None else indices(column.rows) + start
        return Block(values, rows, start, size * self.sift(column.name, values, size))

    def score_column(self, smoothing: Smoothing, column: Any, out: Any) -> None:
        if column.values.dtype == object:
            Likelihood.score_column(self, smoothing, column, out)
            return
        values = cython.declare(cython.double[BLOCK])
        array = self.read_column(column)
        for start in range(0, len(array), BLOCK):
            block: Block = self.read_block(column, array, start, values)
            if block.size:
                self.score_block(smoothing, block, doubles(out), out.shape[1])

    def learn_column(self, column: Any, classes: Any, weights: Any) -> None:
        if column.values.dtype == object:
            Likelihood.learn_column(self, column, classes, weights)
            return
        if column.rows is not None:
            classes, weights = classes[column.rows], weights[column.rows]
        values = cython.declare(cython.double[BLOCK])
        array = self.read_column(column)
        start: Py_ssize_t
        for start in range(0, len(array), BLOCK):
            size: Py_ssize_t = self.read_block(column, array, start, values).size
            if size:
                self.store.admit(self.event)
                row: Py_ssize_t = self.event.features[0].row
                self.store.learn_column(
                    row, values, size, indices(classes) + start, doubles(weights) + start
                )
