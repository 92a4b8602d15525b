"""P(word | class) = (count + alpha) / (class total + alpha * vocabulary)."""

import cython
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import log
from cython.cimports.streamnb.likelihoods.base import Smoothing
from cython.cimports.streamnb.likelihoods.counting import (
    Active,
    CountLikelihood,
    log_likelihood,
    stored_alpha,
)
from cython.cimports.streamnb.statistics.counts import Totals


@cython.final
@cython.cclass
class MultinomialLikelihood(CountLikelihood):
    @cython.cfunc
    def score(self, smoothing: Smoothing, out: p_double) -> cython.int:
        totals: Totals = self.counts.totals(smoothing.min_count)
        vocabulary: float = max(totals.sums[0], self.least_vocabulary)
        if not vocabulary:
            return 0
        alpha: float = stored_alpha(smoothing, self.classes.scale)
        words: cython.pointer[Active] = self.active(totals.threshold)
        c: Py_ssize_t
        i: Py_ssize_t
        for c in range(self.classes.size):
            share: float = 1 / (totals.sums[1 + c] + alpha * vocabulary)
            for i in range(words.size):
                words.factors[i] = (words.cells[i][c] + alpha) * share
            out[c] += log_likelihood(words)
            if words.unseen:
                out[c] += words.unseen * log(alpha * share)
        return 0
