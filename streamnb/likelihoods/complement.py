"""A class scores by how badly the multinomial of all other classes fits the event."""

import cython
from cython import Py_ssize_t, p_const_double, p_double
from cython.cimports.libc.math import log
from cython.cimports.streamnb.likelihoods.base import Smoothing
from cython.cimports.streamnb.likelihoods.counting import (
    Active,
    CountLikelihood,
    log_likelihood,
    stored_alpha,
)
from cython.cimports.streamnb.statistics.counts import Totals


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def summed(values: p_const_double, size: Py_ssize_t) -> float:
    total: float = 0
    i: Py_ssize_t
    for i in range(size):
        total += values[i]
    return total


@cython.final
@cython.cclass
class ComplementLikelihood(CountLikelihood):
    @cython.cfunc
    def baseline(self, smoothing: Smoothing, out: p_double) -> cython.int:
        # Cancels a uniform prior, so that the scores are those of river and scikit-learn.
        c: Py_ssize_t
        for c in range(self.classes.size):
            out[c] += log(self.classes.size)
        return 0

    @cython.cfunc
    def score(self, smoothing: Smoothing, out: p_double) -> cython.int:
        totals: Totals = self.counts.totals(smoothing.min_count)
        vocabulary: float = max(totals.sums[0], self.least_vocabulary)
        if not vocabulary:
            return 0
        alpha: float = stored_alpha(smoothing, self.classes.scale)
        words: cython.pointer[Active] = self.active(totals.threshold)
        everywhere: p_double = words.spare
        c: Py_ssize_t
        i: Py_ssize_t
        for i in range(words.size):
            everywhere[i] = summed(words.cells[i], self.classes.size)
        total: float = summed(totals.sums + 1, self.classes.size)
        for c in range(self.classes.size):
            share: float = 1 / (total - totals.sums[1 + c] + alpha * vocabulary)
            for i in range(words.size):
                words.factors[i] = (everywhere[i] - words.cells[i][c] + alpha) * share
            out[c] -= log_likelihood(words)
            if words.unseen:
                out[c] -= words.unseen * log(alpha * share)
        return 0
