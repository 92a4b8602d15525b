"""P(present | class) = (events with the word + alpha) / (events + 2 alpha); absence counts too."""

from typing import Any

import cython
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import log, log1p
from cython.cimports.streamnb.likelihoods.base import Smoothing
from cython.cimports.streamnb.likelihoods.counting import (
    Active,
    CountLikelihood,
    log_likelihood,
    stored_alpha,
)
from cython.cimports.streamnb.likelihoods.numeric import LARGEST, all_ordinary, refuse_magnitude
from cython.cimports.streamnb.statistics.arrays import Vectorized
from cython.cimports.streamnb.statistics.classes import Classes
from cython.cimports.streamnb.statistics.event import Feature
from cython.cimports.streamnb.statistics.presence import AbsenceTotals
from cython.cimports.streamnb.statistics.store import threshold_for

from streamnb.statistics.presence import PresenceCounts


@cython.cfunc
@cython.exceptval(check=False)
def binarize(values: p_double, size: Py_ssize_t, threshold: float) -> Vectorized:
    i: Py_ssize_t
    for i in range(size):
        values[i] = 1.0 if values[i] > threshold else 0.0


@cython.final
@cython.cclass
class BernoulliLikelihood(CountLikelihood):
    """The baseline has every word absent. Each word in the event then adds its log-odds."""

    true_threshold: float

    def __init__(self, classes: Classes, true_threshold: float) -> None:
        CountLikelihood.__init__(self, classes, PresenceCounts(classes), False)
        self.true_threshold = true_threshold
        self.ignores_zero = true_threshold >= 0
        self.adds_values = False
        self.plain_above = LARGEST

    @cython.cfunc
    def add_text(self, text: str) -> cython.int:
        CountLikelihood.add_text(self, text)
        features: cython.pointer[Feature] = self.event.features
        found: Py_ssize_t = 0
        i: Py_ssize_t
        for i in range(self.event.size):
            present: cython.bint = features[i].value > self.true_threshold
            features[found] = features[i]
            features[found].value = 1
            found += present
        self.event.shorten(found)
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def sift(self, name: Any, values: p_double, size: Py_ssize_t) -> cython.bint:
        i: Py_ssize_t
        if not all_ordinary(values, size, True):
            for i in range(size):
                refuse_magnitude(name, values[i])
        binarize(values, size, self.true_threshold)
        return values[0] > 0

    @cython.cfunc
    def baseline(self, smoothing: Smoothing, out: p_double) -> cython.int:
        totals: AbsenceTotals = self.counts.totals(smoothing.min_count)
        alpha: float = stored_alpha(smoothing, self.classes.scale)
        c: Py_ssize_t
        for c in range(self.classes.size):
            out[c] += totals.log_all_absent(self.counts, c, alpha)
            if self.least_vocabulary > totals.sums[0]:
                absent: float = log1p(-alpha / (self.classes.weights[c] + 2 * alpha))
                out[c] += (self.least_vocabulary - totals.sums[0]) * absent
        return 0

    @cython.cfunc
    def score(self, smoothing: Smoothing, out: p_double) -> cython.int:
        alpha: float = stored_alpha(smoothing, self.classes.scale)
        words: cython.pointer[Active] = self.active(threshold_for(smoothing.min_count))
        c: Py_ssize_t
        i: Py_ssize_t
        for c in range(self.classes.size):
            events: float = self.classes.weights[c]
            for i in range(words.size):
                present: float = min(words.cells[i][c], events)
                words.factors[i] = (present + alpha) / (events - present + alpha)
            out[c] += log_likelihood(words)
            if words.unseen:
                out[c] += words.unseen * log(alpha / (events + alpha))
        return 0
