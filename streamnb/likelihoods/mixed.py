"""Sends each feature to the likelihood of its kind, and adds up their scores."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double
from cython.cimports.streamnb.likelihoods.base import Likelihood, Smoothing
from cython.cimports.streamnb.likelihoods.counting import CountLikelihood
from cython.cimports.streamnb.likelihoods.gaussian import GaussianLikelihood
from cython.cimports.streamnb.likelihoods.numeric import is_missing
from cython.cimports.streamnb.statistics.classes import Classes
from cython.cimports.streamnb.statistics.counts import Counts
from cython.cimports.streamnb.statistics.moments import Moments

from streamnb.errors import EventTypeError, about_feature
from streamnb.likelihoods.categorical import CategoricalLikelihood
from streamnb.likelihoods.kernel import KernelLikelihood
from streamnb.likelihoods.multinomial import MultinomialLikelihood

NUMPY_BOOL = cython.declare(object, np.bool_)


@cython.final
@cython.cclass
class TextField(Likelihood):
    """A multinomial over the words of one feature, with a vocabulary of its own."""

    name: object
    words: CountLikelihood

    def __init__(self, classes: Classes, name: Any, smooth_unseen: bool) -> None:
        self.name = name
        self.words = MultinomialLikelihood(classes, Counts(), smooth_unseen)
        Likelihood.__init__(self, classes, self.words.store)
        self.event = self.words.event
        self.smooth_unseen, self.adds_values = smooth_unseen, True

    @cython.cfunc
    def add(self, name: Any, value: Any) -> cython.int:
        if isinstance(value, str):
            return self.words.add_text(cython.cast(str, value))
        if is_missing(value):
            return 0
        raise EventTypeError(about_feature(name, f"must be text, not a {type(value).__name__}"))

    @cython.cfunc
    def score(self, smoothing: Smoothing, out: p_double) -> cython.int:
        return self.words.score(smoothing, out)

    def shown(self, name: Any) -> Any:
        return self.name, name


@cython.final
@cython.cclass
class MixedLikelihood(Likelihood):
    gaussian: Likelihood
    categorical: Likelihood
    members: list
    by_name: dict

    def __init__(
        self, classes: Classes, kinds: Mapping[Any, str], smooth_unseen: bool, fading: bool
    ) -> None:
        self.classes = classes
        self.by_column = True
        self.gaussian = GaussianLikelihood(classes, Moments())
        self.categorical = CategoricalLikelihood(classes, smooth_unseen)
        shared = {"gaussian": self.gaussian, "categorical": self.categorical}
        if "kernel" in kinds.values():
            shared["kernel"] = KernelLikelihood(classes, fading, 1)
        # In a fixed order, since stored and merged models pair their parts by position.
        self.members = list(shared.values())
        self.by_name = {}
        for name in sorted(kinds, key=repr):
            if kinds[name] == "text":
                self.members.append(TextField(classes, name, smooth_unseen))
            self.by_name[name] = shared.get(kinds[name], self.members[len(self.members) - 1])

    def parts(self) -> list[Likelihood]:
        return list(self.members)

    @cython.cfunc
    def clear(self) -> cython.int:
        part: Likelihood
        for part in self.members:
            part.clear()
        return 0

    @cython.cfunc
    def add(self, name: Any, value: Any) -> cython.int:
        part: Likelihood = self.by_name.get(name) if self.by_name else None
        if part is None:
            category: cython.bint = isinstance(value, (str, bool)) or type(value) is NUMPY_BOOL
            if not (category or isinstance(value, (float, int))):
                category = type(value).__name__ == "Interval"  # of pandas
            part = self.categorical if category else self.gaussian
        return part.add(name, value)

    @cython.cfunc
    @cython.exceptval(check=False)
    def locate(self) -> cython.void:
        i: Py_ssize_t
        for i in range(len(self.members)):
            cython.cast(Likelihood, self.members[i]).locate()

    @cython.cfunc
    def score(self, smoothing: Smoothing, out: p_double) -> cython.int:
        part: Likelihood
        for part in self.members:
            if part.event.size:
                part.score(smoothing, out)
        return 0

    @cython.cfunc
    def same_under(self, min_count: float, other: float) -> cython.bint:
        part: Likelihood
        for part in self.members:
            if part.event.size and not part.same_under(min_count, other):
                return False
        return True

    @cython.cfunc
    def learn(self, c: Py_ssize_t, weight: float) -> cython.int:
        part: Likelihood
        for part in self.members:
            part.learn(c, weight)
        return 0

    @cython.cfunc
    def unlearn(self, c: Py_ssize_t, weight: float) -> cython.int:
        part: Likelihood
        for part in self.members:
            part.unlearn(c, weight)
        return 0

    @cython.ccall
    def n_features(self) -> Py_ssize_t:
        total: Py_ssize_t = 0
        part: Likelihood
        for part in self.members:
            total += part.n_features()
        return total

    def part_for(self, column: Any) -> Any:
        """The one part that reads a whole column; None if that depends on the value."""
        if column.name in self.by_name:
            return self.by_name[column.name]
        if column.values.dtype != object:
            return self.categorical if column.values.dtype == bool else self.gaussian
        kinds = set(map(type, column.values.tolist()))
        return self.categorical if kinds <= {str, bool, type(None)} else None

    def score_columns(self, smoothing: Smoothing, columns: Iterable[Any], out: Any) -> None:
        for part, own in itertools.groupby(columns, self.part_for):
            if part is None:
                Likelihood.score_columns(self, smoothing, own, out)
            else:
                part.score_columns(smoothing, own, out)

    def learn_columns(self, columns: Iterable[Any], classes: Any, weights: Any) -> None:
        for part, own in itertools.groupby(columns, self.part_for):
            if part is None:
                Likelihood.learn_columns(self, own, classes, weights)
            else:
                part.learn_columns(own, classes, weights)
