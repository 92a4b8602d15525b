"""Categorical Naive Bayes."""

import math
from typing import Any

from streamnb.engine.prior import Prior
from streamnb.likelihoods.base import Likelihood
from streamnb.likelihoods.categorical import CategoricalLikelihood
from streamnb.models import parameters as rules
from streamnb.models.base import NaiveBayes
from streamnb.statistics.classes import Classes


class CategoricalNB(NaiveBayes):
    """For features that take one of several values. New values may appear at any time.

    >>> model = CategoricalNB()
    >>> model.learn_one({"sky": "sunny", "windy": False}, "play")
    >>> model.learn_one({"sky": "rain", "windy": True}, "stay in")
    >>> model.predict_one({"sky": "snow", "windy": True})
    'stay in'
    """

    kind = "categorical"

    unseen = rules.Fixed(rules.unseen_rule)

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        unseen: str = "ignore",
        min_count: float = 0,
        prior: Prior = "learned",
        half_life: float | None = None,
        max_features: int | None = 1_000_000,
    ) -> None:
        self.unseen = unseen
        super().__init__(alpha, min_count, prior, half_life, max_features)

    def _likelihood(self, classes: Classes) -> Likelihood:
        return CategoricalLikelihood(classes, self.unseen == "smooth")

    def p_feature_given_class(self, f: Any, v: Any, c: Any) -> float:
        return math.exp(self._log_likelihood_of({f: v}, c))
