"""Turns scores into honest log-odds, by how the scores of the learned messages turned out."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t
from cython.cimports.libc.math import exp
from cython.cimports.streamnb.spam.calibration import BINS

BIN_WIDTH = cython.declare(cython.double, 0.1)
USUAL_SLOPE = cython.declare(cython.double, 3.25)  # on the careful side for mail, SMS and comments
# Where only the filter's mistakes are reported, every score looks wrong. They still mean something.
LEAST_SLOPE = cython.declare(cython.double, 1.5)
# The pull towards the usual line: one over the variance expected of each.
SLOPE_PULL = cython.declare(cython.double, 0.5)
INTERCEPT_PULL = cython.declare(cython.double, 4)
USUAL_NOISE = cython.declare(cython.double, 0.003)  # the share of labels that are wrong
NOISE_PULL = cython.declare(cython.double, 100)  # as strong as that many labels
MOST_NOISE = cython.declare(cython.double, 0.2)
FEWEST = cython.declare(cython.double, 200)  # scores; a fit to fewer is mostly noise
MEMORY = cython.declare(cython.double, 8000)  # scores of one class, before they are halved
REFIT_EVERY = cython.declare(
    cython.longlong, 32
)  # scores; once the line is settled, four times that
SETTLED = cython.declare(cython.longlong, 1024)


@cython.cfunc
@cython.exceptval(check=False)
def bin_of(score: float) -> Py_ssize_t:
    place: float = score / BIN_WIDTH + BINS // 2
    return cython.cast(Py_ssize_t, min(place, BINS - 1)) if place > 0 else 0


@cython.final
@cython.cclass
class Calibration:
    """Platt scaling, fitted to a histogram for each class of the scores from before learning.

    Histograms can be merged and corrected. They also let the classes be weighed by their share
    of all messages, so that a long run of one label does not drag the line along.
    """

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.counts = np.zeros((2, BINS)).tolist()
        self.totals = [0.0, 0.0]
        self.slope: float = USUAL_SLOPE
        self.intercept: float = 0
        self.noise: float = USUAL_NOISE
        self.n_observed: cython.longlong = 0
        self.n_fitted: cython.longlong = 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def observe(self, score: float, c: Py_ssize_t, spam_share: float) -> cython.void:
        i: Py_ssize_t
        if self.totals[c] >= MEMORY:
            self.totals[c] /= 2
            for i in range(BINS):
                self.counts[c][i] /= 2
        self.counts[c][bin_of(score)] += 1
        self.totals[c] += 1
        self.n_observed += 1
        if self.n_observed % (REFIT_EVERY * (4 if self.n_observed > SETTLED else 1)) == 0:
            self.fit(spam_share)

    @cython.cfunc
    @cython.exceptval(check=False)
    def forget(self, score: float, c: Py_ssize_t) -> cython.void:
        """Takes out the nearest score, as the message's own may have moved since it was learned."""
        left: float = 1
        step: Py_ssize_t
        for step in range(1, 2 * BINS):
            i: Py_ssize_t = bin_of(score) + (step // 2 if step % 2 else -(step // 2))
            if 0 <= i < BINS and left > 0:
                taken: float = min(left, self.counts[c][i])
                self.counts[c][i] -= taken
                left -= taken
        if left < 1:
            self.totals[c] = max(self.totals[c] - (1 - left), 0)
            self.n_observed -= 1

    @cython.cfunc
    @cython.exceptval(check=False)
    def trust(self, score: float, c: Py_ssize_t) -> float:
        """The probability that a label is right, on a message with that score."""
        log_odds: float = self.slope * score + self.intercept
        return 1 / (1 + exp(-log_odds if c else log_odds) * self.noise / (1 - self.noise))

    @cython.cfunc
    def settle(self, spam_share: float) -> cython.int:
        """Called after a message is forgotten for good, as the last fit may have included it."""
        if not 0 < spam_share < 1:
            self.clear()
        elif self.n_observed < self.n_fitted:
            self.fit(spam_share)
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def fit(self, spam_share: float) -> cython.void:
        """Fisher scoring on the log loss, from the usual line.

        A label is spam with probability `noise + (1 - 2 * noise) * sigmoid(line)`. Without the
        noise, which is fitted too, a few wrong labels far from the middle would flatten the line.
        """
        self.slope, self.intercept, self.noise = USUAL_SLOPE, 0, USUAL_NOISE
        self.n_fitted = self.n_observed
        if not 0 < spam_share < 1:
            return
        # The largest sample in which the classes have their true shares.
        size: float = min(self.totals[0] / (1 - spam_share), self.totals[1] / spam_share)
        if size < FEWEST:
            return
        ham_weight: float = size * (1 - spam_share) / self.totals[0]
        spam_weight: float = size * spam_share / self.totals[1]
        i: Py_ssize_t
        for _ in range(20):
            noise: float = self.noise
            by_slope: float = SLOPE_PULL * (USUAL_SLOPE - self.slope)
            by_intercept: float = -INTERCEPT_PULL * self.intercept
            xx: float = SLOPE_PULL
            x1: float = 0
            ones: float = INTERCEPT_PULL
            n_wrong: float = NOISE_PULL * USUAL_NOISE
            for i in range(BINS):
                ham: float = self.counts[0][i] * ham_weight
                spam: float = self.counts[1][i] * spam_weight
                if not ham + spam:
                    continue
                x: float = (i - BINS // 2 + 0.5) * BIN_WIDTH
                p: float = 1 / (1 + exp(-self.slope * x - self.intercept))
                q: float = noise + (1 - 2 * noise) * p
                rise: float = (1 - 2 * noise) * p * (1 - p)
                per_variance: float = 1 / (q * (1 - q))
                gradient: float = (spam - (ham + spam) * q) * rise * per_variance
                by_slope, by_intercept = by_slope + gradient * x, by_intercept + gradient
                curvature: float = (ham + spam) * rise * rise * per_variance
                xx, x1, ones = xx + curvature * x * x, x1 + curvature * x, ones + curvature
                n_wrong += noise * (spam * (1 - p) * (1 - q) + ham * p * q) * per_variance
            slope_step: float = (ones * by_slope - x1 * by_intercept) / (xx * ones - x1 * x1)
            # Short steps cannot overshoot far.
            slope_step = min(max(slope_step, -1, LEAST_SLOPE - self.slope), 2)
            intercept_step: float = min(max((by_intercept - x1 * slope_step) / ones, -0.5), 0.5)
            self.slope += slope_step
            self.intercept += intercept_step
            self.noise = min(n_wrong / (size + NOISE_PULL), MOST_NOISE)
            if abs(slope_step) + abs(intercept_step) < 0.05 and abs(self.noise / noise - 1) < 0.1:
                return

    def state(self) -> dict[str, Any]:
        return {
            "counts": np.array(self.counts),
            "totals": self.totals,
            "n_observed": self.n_observed,
            "n_fitted": self.n_fitted,
            "line": [self.slope, self.intercept],
            "noise": self.noise,
        }

    def check(self, state: dict[str, Any]) -> None:
        counts, totals = state["counts"], np.array(state["totals"], float)
        if (counts.shape, totals.shape) != ((2, BINS), (2,)) or not (
            ((counts >= 0) & (counts < 1e100)).all()
            and np.allclose(counts.sum(axis=1), totals, atol=1e-3)
        ):
            raise ValueError("the calibration's counts do not add up")
        if not ((np.abs(state["line"]) < 1e100).all() and 0 < state["noise"] <= MOST_NOISE):
            raise ValueError("the calibration is not finite")

    def absorb(self, state: dict[str, Any], spam_share: float) -> None:
        counts, totals = np.add(self.counts, state["counts"]), np.add(self.totals, state["totals"])
        self.counts, self.totals = counts.tolist(), totals.tolist()
        self.n_observed += state["n_observed"]
        self.fit(spam_share)

    def restore(self, state: dict[str, Any]) -> None:
        """Takes over the saved line, which is from the last fit and not from the last message."""
        self.slope, self.intercept = state["line"]
        self.noise, self.n_fitted = state["noise"], state["n_fitted"]
