"""Whether an event can be among those that a class has learned."""

from typing import Any

import cython
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import fabs
from cython.cimports.streamnb.engine.core import Engine, read_weight
from cython.cimports.streamnb.likelihoods.base import Likelihood
from cython.cimports.streamnb.statistics.event import Feature
from cython.cimports.streamnb.statistics.moments import Moment, Moments

# Far more than rounding leaves, so that an event that was learned always passes.
SLACK = cython.declare(cython.double, 1e-6)


def may_hold(engine: Engine, x: Any, y: Any, w: Any) -> bool:
    """False if unlearning it would take a count or a variance below zero. Not for a model that
    fades or adjusts its counts."""
    weight: float = read_weight(w)
    part: Likelihood
    i: Py_ssize_t
    with engine.lock:
        c: Py_ssize_t = engine.classes.find(y)
        engine.read(x)
        if c == engine.classes.size or engine.classes.events[c] < weight * (1 - SLACK):
            return False
        if engine.likelihood.n_features() >= 0.8 * engine.max_features:
            return True  # the event's features may have been dropped
        for part in engine.likelihood.parts():
            is_numeric: cython.bint = isinstance(part.store, Moments)
            for i in range(part.event.size):
                feature: cython.pointer[Feature] = part.event.features + i
                if feature.row < 0:
                    return False
                row: p_double = part.store.cells + feature.row * part.store.stride
                cell: p_double = row + 1 + c * part.store.depth
                if cell[0] < weight * (1 if is_numeric else feature.value) * (1 - SLACK):
                    return False
                if is_numeric and is_too_far(cell, feature.value, weight):
                    return False
    return True


@cython.cfunc
@cython.exceptval(check=False)
def is_too_far(cell: p_double, value: float, weight: float) -> cython.bint:
    """Whether the value alone would account for more than all the sample's spread."""
    sample: cython.pointer[Moment] = cython.cast(cython.pointer[Moment], cell)
    gap: float = fabs(value - sample.mean) - 1e-12 * fabs(sample.mean) - 10 * sample.mean_error
    others: float = max(1 - weight / sample.weight, 0) + SLACK
    return gap > 0 and weight * gap * gap > (sample.m2 + 10 * sample.m2_error) * others
