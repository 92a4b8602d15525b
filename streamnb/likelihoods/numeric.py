"""Likelihoods whose features are numbers: reading them, one at a time or by the column."""

import decimal
import numbers
from collections.abc import Iterable
from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_const_double, p_double, p_Py_ssize_t
from cython.cimports.cpython.long import PyLong_AsLongAndOverflow
from cython.cimports.libc.math import INFINITY, NAN, isnan
from cython.cimports.libc.stdint import INT64_MAX, int64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.streamnb.likelihoods.base import Likelihood, Smoothing
from cython.cimports.streamnb.likelihoods.panel import Panel
from cython.cimports.streamnb.statistics.arrays import Vectorized, doubles, indices
from cython.cimports.streamnb.statistics.event import Feature
from cython.cimports.streamnb.statistics.keys import append_name
from cython.cimports.streamnb.statistics.store import BLOCK, WIDEST, Block

from streamnb.errors import EventTypeError, EventValueError, about_feature
from streamnb.likelihoods.panel import panels

LARGEST = 1e100  # its square, weighted and summed, is still finite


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
def mark_unusual(
    values: p_const_double, size: Py_ssize_t, kept: int64_t, out: cython.pointer[int64_t]
) -> Vectorized:
    """Positive floats are ordered as their bits are, and bits can be tested several at once."""
    limit: int64_t = 0
    bits: int64_t = 0
    signs: int64_t = 0
    memcpy(cython.address(limit), cython.address(LARGEST), 8)
    i: Py_ssize_t
    for i in range(size):
        memcpy(cython.address(bits), values + i, 8)
        signs |= (bits & kept) | (limit - (bits & INT64_MAX))
    out[0] = signs


@cython.cfunc
@cython.exceptval(check=False)
def all_ordinary(values: p_const_double, size: Py_ssize_t, signed_too: cython.bint) -> cython.bint:
    """Whether no value is NaN, too large or, unless `signed_too`, negative."""
    if size == 1:
        return (-LARGEST if signed_too else 0) <= values[0] <= LARGEST
    signs: int64_t = 0
    mark_unusual(values, size, INT64_MAX if signed_too else -1, cython.address(signs))
    return signs >= 0


@cython.cclass
class NumericLikelihood(Likelihood):
    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def sift(self, name: Any, values: p_double, size: Py_ssize_t) -> cython.bint:
        """Turns values, in place, into what the store wants, or refuses them.

        One that does not count becomes what the store passes over: zero for counts, NaN for
        moments. Returns whether the first counts.
        """
        raise NotImplementedError

    @cython.cfunc
    def add(self, name: Any, value: Any) -> cython.int:
        number: float = value if type(value) is float else as_number(name, value)
        if self.plain_above < number <= LARGEST or self.sift(name, cython.address(number), 1):
            append_name(self.event, name, number)
        return 0

    @cython.cfunc
    def score_panel(
        self, smoothing: Smoothing, panel: Panel, out: p_double, stride: Py_ssize_t
    ) -> cython.int:
        """Scores the event's features at each of their values, into out[class * stride + row]."""
        scores: p_double = doubles(score_array := np.zeros(self.classes.size))
        features: cython.pointer[Feature] = self.event.features
        first: Feature = features[0]
        i: Py_ssize_t
        j: Py_ssize_t
        c: Py_ssize_t
        self.event.shorten(1)  # to each feature in turn
        while self.next_block(panel):
            block: Block = panel.block
            for j in range(block.width):
                features[0] = features[j] if j else first
                for i in range(block.size):
                    features[0].value = block.values[j * BLOCK + i]
                    if isnan(features[0].value):
                        continue
                    self.score(smoothing, scores)
                    row: Py_ssize_t = block.rows[i] if block.rows else block.start + i
                    for c in range(len(score_array)):
                        out[c * stride + row] += scores[c]
                        scores[c] = 0
        return 0

    @cython.cfunc
    def read_panel(self, panel: Panel, columns: list[Any]) -> cython.int:
        """Makes the columns' names the event."""
        panel.hold(columns)
        self.clear()
        for name in panel.names:
            append_name(self.event, name, 1)
        self.locate()
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def next_block(self, panel: Panel) -> cython.bint:
        if not panel.advance():
            return False
        j: Py_ssize_t
        for j in range(panel.block.width):
            self.sift(panel.names[j], panel.block.values + j * BLOCK, panel.block.size)
        return True

    def score_columns(self, smoothing: Smoothing, columns: Iterable[Any], out: Any) -> None:
        panel: Panel = Panel()
        for group in panels(columns, WIDEST):
            if group[0].values.dtype.hasobject:
                Likelihood.score_columns(self, smoothing, group, out)
            else:
                self.read_panel(panel, group)
                self.score_panel(smoothing, panel, doubles(out), out.shape[1])

    def learn_columns(self, columns: Iterable[Any], classes: Any, weights: Any) -> None:
        panel: Panel = Panel()
        j: Py_ssize_t
        for group in panels(columns, WIDEST):
            if group[0].values.dtype.hasobject:
                Likelihood.learn_columns(self, group, classes, weights)
                continue
            rows = slice(None) if group[0].rows is None else group[0].rows
            class_array, weight_array = classes[rows], weights[rows]
            class_of: p_Py_ssize_t = indices(class_array)
            weight_of: p_double = doubles(weight_array)
            self.read_panel(panel, group)
            self.store.admit(self.event)
            while self.next_block(panel):
                start: Py_ssize_t = panel.block.start
                self.store.learn_block(self.event, panel.block, class_of + start, weight_of + start)
            for j in range(self.event.size):  # one without a value that counts is left dead
                self.store.settle(self.store.cells + self.event.features[j].row * self.store.stride)
