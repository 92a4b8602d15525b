"""What the likelihoods over word counts share."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_const_double, p_const_Py_ssize_t, p_double, p_Py_ssize_t
from cython.cimports.streamnb.likelihoods.base import Likelihood, Smoothing
from cython.cimports.streamnb.likelihoods.counting import Active
from cython.cimports.streamnb.likelihoods.numeric import (
    LARGEST,
    NumericLikelihood,
    refuse_magnitude,
)
from cython.cimports.streamnb.statistics.arrays import doubles
from cython.cimports.streamnb.statistics.classes import Classes
from cython.cimports.streamnb.statistics.counts import Counts
from cython.cimports.streamnb.statistics.event import Feature
from cython.cimports.streamnb.text.words import check_length, count_words

from streamnb.errors import about_feature


@cython.cfunc
@cython.exceptval(check=False)
def stored_alpha(smoothing: Smoothing, scale: float) -> float:
    """Alpha in the units of the counts. Never zero, so that no class is ruled out for good."""
    return max(smoothing.alpha, 1e-10) * scale


@cython.cclass
class CountLikelihood(NumericLikelihood):
    """Takes a dict of counts or raw text. Its score must be linear in each value."""

    def __init__(self, classes: Classes, counts: Counts, smooth_unseen: bool) -> None:
        Likelihood.__init__(self, classes, counts)
        self.counts: Counts = counts
        self.smooth_unseen = smooth_unseen
        self.by_column = self.ignores_zero = True

    @cython.cfunc
    def parse(self, x: Any) -> cython.int:
        if not isinstance(x, str):
            return Likelihood.parse(self, x)
        self.event.clear()
        return self.add_text(cython.cast(str, x))

    @cython.cfunc
    def check(self, x: Any) -> cython.int:
        return check_length(cython.cast(str, x)) if isinstance(x, str) else self.parse(x)

    @cython.cfunc
    def add_text(self, text: str) -> cython.int:
        return count_words(self.event, text)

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
            if value < 0 or value > LARGEST:
                refuse_magnitude(name, value)
                raise ValueError(about_feature(name, "is negative, and a count cannot be"))
            kept[found], places[found] = value, i
            found += value > 0
        return found

    @cython.cfunc
    def active(self, threshold: float) -> Active:
        """The event's features that have reached the minimum count."""
        size: Py_ssize_t = self.event.size
        space: p_double = self.workspace.take(4 * size)
        cells: cython.pp_double = cython.cast(cython.pp_double, space)
        values: p_double = space + size
        found: Py_ssize_t = 0
        unseen: float = 0
        i: Py_ssize_t
        for i in range(size):
            feature: cython.pointer[Feature] = self.event.features + i
            row: p_double = self.counts.cells + max(feature.row, 0) * self.counts.stride
            known: cython.bint = (feature.row >= 0) & (row[0] >= threshold)
            cells[found], values[found] = row + 1, feature.value
            found += known
            unseen += feature.value * (1 - known)
        unseen *= self.smooth_unseen
        return Active(found, cells, values, space + 2 * size, space + 3 * size, unseen)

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
        unit_array = np.zeros(self.classes.size)
        units: p_double = doubles(unit_array)
        self.score(smoothing, units)
        i: Py_ssize_t
        c: Py_ssize_t
        for c in range(self.classes.size):
            unit: float = units[c]
            if places:
                for i in range(size):
                    out[places[i]] += unit * values[i]
            else:
                for i in range(size):
                    out[i] += unit * values[i]
            out += n_events
        return 0
