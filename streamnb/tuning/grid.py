"""Scores each labelled event under a grid of settings, and moves the model to the best."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import sqrt
from cython.cimports.streamnb.engine.core import Engine, Observer, softmax
from cython.cimports.streamnb.likelihoods.base import Likelihood, Smoothing
from cython.cimports.streamnb.statistics.arrays import Workspace, doubles

# How many standard errors a cell must lead by to take over: near-ties then do not flap.
LEAD = cython.declare(cython.double, 0.5)


@cython.final
@cython.cclass
class Grid(Observer):
    """An event's loss is the mean of its error (0 or 1) and half its Brier score, which tells
    cells apart sooner. Under log loss, Naive Bayes' few wildly confident mistakes would decide.
    """

    settings: list
    arrays: tuple
    cells: p_double
    totals: p_double  # each cell's loss, summed over events that fade
    spreads: p_double  # the same of its squared difference from the chosen cell's
    latest: p_double
    size: Py_ssize_t
    n_alphas: Py_ssize_t
    chosen: Py_ssize_t
    weight: float
    fade: float
    workspace: Workspace

    def __init__(self, alphas: Any, min_counts: Any, start: Any, half_life: Any) -> None:
        self.settings = [(alpha, min_count) for min_count in min_counts for alpha in alphas]
        self.size, self.n_alphas = len(self.settings), len(alphas)
        self.chosen = self.settings.index(start)
        self.arrays = (np.array(self.settings, float), np.zeros((3, self.size)))
        self.cells, self.totals = doubles(self.arrays[0]), doubles(self.arrays[1])
        self.spreads, self.latest = self.totals + self.size, self.totals + 2 * self.size
        self.fade = 1.0 if half_life is None else 0.5 ** (1.0 / half_life)
        self.workspace = Workspace()

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def smoothing(self, cell: Py_ssize_t) -> Smoothing:
        return Smoothing(self.cells[2 * cell], self.cells[2 * cell + 1])

    @cython.cfunc
    def observe(self, engine: Engine, c: Py_ssize_t, weight: float) -> cython.int:
        self.measure(engine, c, weight)
        self.weight = self.weight * self.fade + weight
        cell: Py_ssize_t
        for cell in range(self.size):
            gap: float = self.latest[cell] - self.latest[self.chosen]
            self.totals[cell] = self.totals[cell] * self.fade + self.latest[cell]
            self.spreads[cell] = self.spreads[cell] * self.fade * self.fade + gap * gap
        best: Py_ssize_t = self.chosen
        for cell in range(self.size):
            lead: float = self.totals[self.chosen] - self.totals[cell]
            if self.totals[cell] < self.totals[best] and lead > LEAD * sqrt(self.spreads[cell]):
                best = cell
        self.chosen = best
        engine.smoothing = self.smoothing(best)
        return 0

    @cython.cfunc
    def measure(self, engine: Engine, c: Py_ssize_t, weight: float) -> cython.int:
        """Each cell's loss on the event, into `latest`."""
        likelihood: Likelihood = engine.likelihood
        n_classes: Py_ssize_t = engine.classes.size
        priors: p_double = self.workspace.take(2 * n_classes)
        chances: p_double = priors + n_classes
        engine.prior_scores(priors)
        repeated: cython.bint = False
        cell: Py_ssize_t
        other: Py_ssize_t
        for cell in range(self.size):
            here: Smoothing = self.smoothing(cell)
            first: cython.bint = here.alpha == self.cells[0]
            if first and cell:
                repeated = likelihood.same_under(here.min_count, self.smoothing(cell - 1).min_count)
            if repeated:
                self.latest[cell] = self.latest[cell - self.n_alphas]
                continue
            for other in range(n_classes):
                chances[other] = priors[other]
            likelihood.baseline(here, chances)
            if first:
                likelihood.score(here, chances)
            else:
                likelihood.score_again(here, chances)
            softmax(chances, n_classes)
            squares: float = 1 - 2 * chances[c]
            best: Py_ssize_t = 0
            for other in range(n_classes):
                squares += chances[other] * chances[other]
                best = other if chances[other] > chances[best] else best
            self.latest[cell] = ((best != c) + squares / 2) / 2 * weight
        return 0

    def losses(self) -> dict[tuple[float, float], float]:
        if not self.weight:
            return {}
        return dict(zip(self.settings, (self.arrays[1][0] / self.weight).tolist(), strict=True))

    def state(self) -> dict[str, Any]:
        return {"sums": self.arrays[1][:2].copy(), "weight": self.weight, "chosen": self.chosen}

    def restore(self, state: dict[str, Any]) -> None:
        if not 0 <= state["chosen"] < self.size:
            raise ValueError("the tuner's choice is not in its grid")
        if not (np.isfinite(state["sums"]).all() and np.isfinite(state["weight"])):
            raise ValueError("the tuner's losses are infinite or not numbers")
        self.arrays[1][:2] = state["sums"]
        self.weight, self.chosen = state["weight"], state["chosen"]
