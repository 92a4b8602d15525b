"""Categorical Naive Bayes."""

import math
from collections import Counter, defaultdict
from typing import Any

from streamnb.likelihoods.base import Likelihood
from streamnb.likelihoods.categorical import CategoricalLikelihood
from streamnb.models.attributes import cells
from streamnb.models.discrete import DiscreteModel
from streamnb.statistics.classes import Classes


class CategoricalNB(DiscreteModel):
    """For features that take one of several values. New values may appear at any time.

    >>> model = CategoricalNB()
    >>> model.learn_one({"sky": "sunny", "windy": False}, "play")
    >>> model.learn_one({"sky": "rain", "windy": True}, "stay in")
    >>> model.predict_one({"sky": "snow", "windy": True})
    'stay in'
    """

    kind = "categorical"
    reads = "categories"

    def _likelihood(self, classes: Classes) -> Likelihood:
        return CategoricalLikelihood(classes, self.unseen == "smooth")

    def p_feature_given_class(self, f: Any, v: Any, c: Any) -> float:
        return math.exp(self._log_likelihood_of({f: v}, c))

    @property
    def feature_counts(self) -> dict[Any, dict[Any, Counter[Any]]]:
        """A copy of the counts, by feature, value and class."""
        counts: Any = defaultdict(lambda: defaultdict(Counter))
        for (name, value), label, count, _ in cells(self):
            counts[name][value][label] = count
        return counts
