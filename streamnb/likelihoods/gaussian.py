"""Each feature is normal within each class, after an optional power transform."""

import math
from typing import Any

import cython
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import expm1, isnan, log, log1p
from cython.cimports.streamnb.likelihoods.base import (
    Likelihood,
    Product,
    Smoothing,
    empty_products,
    multiply,
)
from cython.cimports.streamnb.likelihoods.numeric import (
    LARGEST,
    NumericLikelihood,
    all_ordinary,
    refuse_magnitude,
)
from cython.cimports.streamnb.likelihoods.panel import Panel
from cython.cimports.streamnb.statistics.arrays import Vectorized
from cython.cimports.streamnb.statistics.classes import Classes
from cython.cimports.streamnb.statistics.moments import Moments
from cython.cimports.streamnb.statistics.store import BLOCK, WIDEST, Block, threshold_for

from streamnb.errors import EventValueError, about_feature

LOG_SQRT_TAU = math.log(math.tau) / 2
FARTHEST = cython.declare(cython.double, 1e290)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def log_bell(gap: float, precision: float) -> float:
    """The exponent of a normal density. Capped, so that a sum of them stays finite."""
    return -0.5 * min(gap * gap * precision, FARTHEST)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def box_cox(logarithm: float, power: float) -> float:
    return expm1(power * logarithm) / power if abs(power) > 1e-19 else logarithm


@cython.cfunc
@cython.exceptval(check=False)
def add_bells(
    block: Block,
    j: Py_ssize_t,
    bells: p_double,
    n_classes: Py_ssize_t,
    out: p_double,
    stride: Py_ssize_t,
) -> Vectorized:
    """Scores one feature of a block. `bells` has each class's mean, then each one's precision,
    then each one's log-density at the mean."""
    values: p_double = block.values + j * BLOCK
    c: Py_ssize_t
    i: Py_ssize_t
    for c in range(n_classes):
        mean: float = bells[c]
        precision: float = bells[n_classes + c]
        peak: float = bells[2 * n_classes + c]
        for i in range(block.size):
            term: float = peak + log_bell(values[i] - mean, precision)
            term = term if values[i] == values[i] else 0.0
            out[c * stride + (block.rows[i] if block.rows else block.start + i)] += term


@cython.cclass
class GaussianLikelihood(NumericLikelihood):
    def __init__(
        self, classes: Classes, moments: Moments, transform: Any = None, power: float = 0
    ) -> None:
        Likelihood.__init__(self, classes, moments)
        self.moments: Moments = moments
        self.transformed = transform is not None
        self.shift = transform == "yeo-johnson"
        self.power = power
        self.by_column = True
        self.plain_above = LARGEST if self.transformed else -LARGEST

    @cython.cfunc
    def transform(self, name: Any, value: float) -> float:
        if not self.shift:
            if value <= 0:
                raise EventValueError(about_feature(name, "must be positive for this transform"))
            value = box_cox(log(value), self.power)
        elif value >= 0:
            value = box_cox(log1p(value), self.power)
        else:
            value = -box_cox(log1p(-value), 2 - self.power)
        if abs(value) > LARGEST:
            raise EventValueError(
                about_feature(name, "is over 1e100 in magnitude once transformed")
            )
        return value

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def sift(self, name: Any, values: p_double, size: Py_ssize_t) -> cython.bint:
        i: Py_ssize_t
        if not all_ordinary(values, size, True):
            for i in range(size):
                refuse_magnitude(name, values[i])
        if self.transformed:
            for i in range(size):
                values[i] = self.transform(name, values[i])
        return not isnan(values[0])

    @cython.cfunc
    @cython.exceptval(check=False)
    def fit(
        self, row: Py_ssize_t, smoothing: Smoothing, means: p_double, precisions: p_double
    ) -> cython.bint:
        """False for a feature that says nothing: unseen, too rare, or never varied."""
        return (
            row >= 0
            and self.moments.cells[row * self.moments.stride] >= threshold_for(smoothing.min_count)
            and self.moments.fit(row, smoothing.alpha * self.classes.scale, means, precisions)
        )

    @cython.cfunc
    def same_under(self, min_count: float, other: float) -> cython.bint:
        threshold: float = threshold_for(max(min_count, other))
        i: Py_ssize_t
        for i in range(self.event.size):
            row: Py_ssize_t = self.event.features[i].row
            if row >= 0 and self.moments.cells[row * self.moments.stride] < threshold:
                return False
        return True

    @cython.cfunc
    def score(self, smoothing: Smoothing, out: p_double) -> cython.int:
        n_classes: Py_ssize_t = self.classes.size
        size: Py_ssize_t = self.event.size
        means: p_double = self.workspace.take(4 * n_classes)
        precisions: p_double = means + n_classes
        products: cython.pointer[Product] = empty_products(precisions + n_classes, n_classes)
        found: Py_ssize_t = 0
        i: Py_ssize_t
        c: Py_ssize_t
        for i in range(size):
            if self.fit(self.event.features[i].row, smoothing, means, precisions):
                value: float = self.event.features[i].value
                for c in range(n_classes):
                    out[c] += log_bell(value - means[c], precisions[c])
                    multiply(products + c, precisions[c])
                found += 1
        for c in range(n_classes):
            out[c] += (products[c].logarithm + log(products[c].rest)) / 2
            out[c] -= found * LOG_SQRT_TAU
        return 0

    @cython.cfunc
    def score_panel(
        self, smoothing: Smoothing, panel: Panel, out: p_double, stride: Py_ssize_t
    ) -> cython.int:
        n_classes: Py_ssize_t = self.classes.size
        bells: p_double = self.workspace.take(3 * n_classes * self.event.size)
        fitted = cython.declare(cython.bint[WIDEST])
        j: Py_ssize_t
        c: Py_ssize_t
        for j in range(self.event.size):
            means: p_double = bells + 3 * n_classes * j
            precisions: p_double = means + n_classes
            peaks: p_double = precisions + n_classes
            fitted[j] = self.fit(self.event.features[j].row, smoothing, means, precisions)
            for c in range(n_classes if fitted[j] else 0):
                peaks[c] = log(precisions[c]) / 2 - LOG_SQRT_TAU
        while self.next_block(panel):
            for j in range(self.event.size):
                if fitted[j]:
                    add_bells(panel.block, j, bells + 3 * n_classes * j, n_classes, out, stride)
        return 0
