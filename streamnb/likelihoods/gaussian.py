"""Each feature is normal within each class, after an optional power transform."""

import math
from typing import Any

import cython
from cython import Py_ssize_t, p_const_double, p_const_Py_ssize_t, p_double, p_Py_ssize_t
from cython.cimports.libc.math import expm1, log, log1p
from cython.cimports.streamnb.likelihoods.base import Likelihood, Smoothing, log_product
from cython.cimports.streamnb.likelihoods.numeric import (
    LARGEST,
    NumericLikelihood,
    refuse_magnitude,
)
from cython.cimports.streamnb.statistics.classes import Classes
from cython.cimports.streamnb.statistics.moments import Moments
from cython.cimports.streamnb.statistics.store import threshold_for

from streamnb.errors import about_feature

LOG_SQRT_TAU = math.log(math.tau) / 2


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def log_bell(gap: float, precision: float) -> float:
    """The exponent of a normal density. Capped, so that a sum of them stays finite."""
    return -0.5 * min(gap * gap * precision, 1e290)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def box_cox(logarithm: float, power: float) -> float:
    return expm1(power * logarithm) / power if abs(power) > 1e-19 else logarithm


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

    @cython.cfunc
    def transform(self, name: Any, value: float) -> float:
        if not self.shift:
            if value <= 0:
                raise ValueError(about_feature(name, "must be positive for this transform"))
            value = box_cox(log(value), self.power)
        elif value >= 0:
            value = box_cox(log1p(value), self.power)
        else:
            value = -box_cox(log1p(-value), 2 - self.power)
        if abs(value) > LARGEST:
            raise ValueError(about_feature(name, "is over 1e100 in magnitude once transformed"))
        return value

    @cython.cfunc
    def sift(
        self,
        name: Any,
        values: p_const_double,
        size: Py_ssize_t,
        kept: p_double,
        places: p_Py_ssize_t,
    ) -> Py_ssize_t:
        found: Py_ssize_t = 0
        i: Py_ssize_t
        for i in range(size):
            value: float = values[i]
            if abs(value) <= LARGEST:
                kept[found] = self.transform(name, value) if self.transformed else value
                places[found] = i
                found += 1
            else:
                refuse_magnitude(name, value)
        return found

    @cython.cfunc
    @cython.exceptval(check=False)
    def fit(
        self, row: Py_ssize_t, smoothing: Smoothing, means: p_double, variances: p_double
    ) -> cython.bint:
        """False for a feature that says nothing: unseen, too rare, or never varied."""
        return (
            row >= 0
            and self.moments.cells[row * self.moments.stride] >= threshold_for(smoothing.min_count)
            and self.moments.fit(row, smoothing.alpha * self.classes.scale, means, variances)
        )

    @cython.cfunc
    def score(self, smoothing: Smoothing, out: p_double) -> cython.int:
        n_classes: Py_ssize_t = self.classes.size
        size: Py_ssize_t = self.event.size
        means: p_double = self.workspace.take((2 + size) * n_classes)
        variances: p_double = means + n_classes
        by_class: p_double = variances + n_classes
        found: Py_ssize_t = 0
        i: Py_ssize_t
        c: Py_ssize_t
        for i in range(size):
            if self.fit(self.event.features[i].row, smoothing, means, variances):
                value: float = self.event.features[i].value
                for c in range(n_classes):
                    out[c] += log_bell(value - means[c], 1 / variances[c])
                    by_class[c * size + found] = variances[c]
                found += 1
        for c in range(n_classes):
            out[c] -= (
                log_product(by_class + c * size, cython.NULL, found) / 2 + found * LOG_SQRT_TAU
            )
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
        means: p_double = self.workspace.take(2 * self.classes.size)
        variances: p_double = means + self.classes.size
        if not self.fit(self.event.features[0].row, smoothing, means, variances):
            return 0
        i: Py_ssize_t
        c: Py_ssize_t
        for c in range(self.classes.size):
            mean: float = means[c]
            precision: float = 1 / variances[c]
            peak: float = -log(variances[c]) / 2 - LOG_SQRT_TAU
            if places:
                for i in range(size):
                    out[places[i]] += peak + log_bell(values[i] - mean, precision)
            else:
                for i in range(size):
                    out[i] += peak + log_bell(values[i] - mean, precision)
            out += n_events
        return 0
