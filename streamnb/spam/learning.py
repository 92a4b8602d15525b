"""How much a report teaches, by how well the filter had judged the message."""

from typing import Any

import cython
from cython import Py_ssize_t
from cython.cimports.libc.math import exp
from cython.cimports.streamnb.spam.counts import Update
from cython.cimports.streamnb.spam.scoring import adjustment_factor

# A message that scores this far on the right side adds nothing. Else the copies of one message
# would swell its class's total, and so shift the vote of every other token.
SURE = cython.declare(cython.double, 4)
# A longer message counts for less, so that none adds more than this to its class's total.
FULL_LENGTH = cython.declare(cython.double, 1000)
# The adjustments take one gradient step on the logistic loss of the raw score times this slope.
SLOPE = cython.declare(cython.double, 2)
RATE = cython.declare(cython.double, 4)
# All the gradient that a run of one label gets. With no reports of the other class to push back,
# more would only turn every common token towards that label.
RUN_GRADIENT = cython.declare(cython.double, 2)


@cython.final
@cython.cclass
class Learner:
    """Holds the class of the latest reports, and the gradient that their run has had."""

    @cython.cfunc
    @cython.exceptval(check=False)
    def update_for(
        self, score: float, size: Py_ssize_t, c: Py_ssize_t, weight: float, trust: float
    ) -> Update:
        """What a report adds to a message with that raw score and that many tokens. The step is
        shortened by `trust`, so that a label that is probably wrong moves little."""
        if c != self.run_class:
            self.run_class: Py_ssize_t = c
            self.run_gradient: float = 0
        margin: float = score if c else -score
        if margin >= SURE or not size:
            return Update(weight, 0, 0)
        counted: float = weight * min(FULL_LENGTH / size, 1)
        # A step several times as long would overshoot, so a heavy report takes the usual one.
        gradient: float = min(counted, 1) * trust / (1 + exp(SLOPE * margin))
        gradient = min(gradient, max(RUN_GRADIENT - self.run_gradient, 0))
        self.run_gradient += gradient
        return Update(weight, counted, RATE * gradient * adjustment_factor(size))

    def state(self) -> list[Any]:
        return [self.run_class, self.run_gradient]

    def restore(self, state: list[Any]) -> None:
        if not 0 <= state[1] < 1e100:
            raise ValueError("the run's gradient is out of range")
        self.run_class, self.run_gradient = state
