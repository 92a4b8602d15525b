"""What one event may do to a model that learns from strangers."""

from typing import Any

import cython
from cython import Py_ssize_t
from cython.cimports.streamnb.likelihoods.base import Likelihood

from streamnb.errors import SizeLimitError, WeightLimitError

MOST_FEATURES = 1 << 20  # in one event
# How many times the heaviest weight one count may weigh, and all the counts of an event.
ONE_COUNT = cython.declare(cython.double, 1_000)
ALL_COUNTS = cython.declare(cython.double, 10_000)


@cython.final
@cython.cclass
class Limits:
    """Judges by learned content alone, so that every copy of a model refuses the same events."""

    def __init__(self, parts: list[Any], max_weight: float, max_bytes: Py_ssize_t) -> None:
        self.parts, self.max_weight, self.max_bytes = parts, max_weight, max_bytes
        part: Likelihood
        for part in parts:
            part.event.limit = MOST_FEATURES
            part.event.allocate()

    @cython.cfunc
    def check(
        self, weight: float, n_classes: Py_ssize_t, n_classes_after: Py_ssize_t
    ) -> cython.int:
        """Refuses to learn the event just read, or returns."""
        if weight > self.max_weight:
            raise WeightLimitError(f"the weight is over {self.max_weight:,.15g}")
        part: Likelihood
        for part in self.parts:
            if part.adds_values:
                check_counts(part, weight, self.max_weight)
        if self.size(n_classes_after, True) <= self.max_bytes:
            return 0
        for part in self.parts:
            if part.store.n_dead:  # a saved copy has no such rows
                part.store.keep(None)
                part.locate()
        # A model that is past the limit already may still learn what does not grow it.
        if self.size(n_classes_after, True) > max(self.max_bytes, self.size(n_classes, False)):
            cause = "a new class" if n_classes_after > n_classes else "its new features"
            raise SizeLimitError(f"{cause} would take the model past {self.max_bytes:,} bytes")
        return 0

    @cython.cfunc
    def size(self, n_classes: Py_ssize_t, with_event: cython.bint) -> Py_ssize_t:
        total: Py_ssize_t = 0
        part: Likelihood
        for part in self.parts:
            total += part.store.size_with(part.event if with_event else None, n_classes)
        return total


@cython.cfunc
def check_counts(part: Likelihood, weight: float, max_weight: float) -> cython.int:
    largest: float = 0
    total: float = 0
    i: Py_ssize_t
    for i in range(part.event.size):
        largest = max(largest, part.event.features[i].value)
        total += part.event.features[i].value
    if weight * largest > ONE_COUNT * max_weight:
        raise WeightLimitError(f"a count times the weight is over {ONE_COUNT * max_weight:,.15g}")
    if weight * total > ALL_COUNTS * max_weight:
        limit = f"{ALL_COUNTS * max_weight:,.15g}"
        raise WeightLimitError(f"the sum of the counts times the weight is over {limit}")
    return 0
