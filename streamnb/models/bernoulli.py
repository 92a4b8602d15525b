"""Bernoulli Naive Bayes."""

import math
from typing import Any

from streamnb.engine.prior import Prior
from streamnb.likelihoods.base import Likelihood
from streamnb.likelihoods.bernoulli import BernoulliLikelihood
from streamnb.models import parameters as rules
from streamnb.models.attributes import WordCounts
from streamnb.statistics.classes import Classes
from streamnb.text import TOKENIZER_VERSION


class BernoulliNB(WordCounts):
    """For features that are present (over `true_threshold`) or absent; absence is evidence too.

    Takes a dict of numbers or a raw `str`.

    >>> model = BernoulliNB()
    >>> model.learn_one("win cash now", "spam")
    >>> model.learn_one({"team": 1, "lunch": 1, "now": 1}, "ham")
    >>> round(model.predict_proba_one("cash")["spam"], 3)
    0.8
    """

    kind = "bernoulli"
    reads = "counts"
    tokenizer_version = TOKENIZER_VERSION
    _shaping = ("true_threshold",)

    true_threshold = rules.Fixed(rules.number(-1e100, 1e99))

    def __init__(
        self,
        alpha: float = 1.0,
        true_threshold: float = 0.0,
        *,
        min_count: float = 0,
        prior: Prior = "learned",
        half_life: float | None = None,
        max_features: int | None = 1_000_000,
    ) -> None:
        self.true_threshold = true_threshold
        super().__init__(alpha, min_count, prior, half_life, max_features)

    def _likelihood(self, classes: Classes) -> Likelihood:
        return BernoulliLikelihood(classes, self.true_threshold)

    def p_feature_given_class(self, f: Any, c: Any) -> float:
        """The chance that the feature is present."""
        odds = math.exp(self._log_likelihood_of({f: 1e100}, c))
        return odds / (1 + odds)
