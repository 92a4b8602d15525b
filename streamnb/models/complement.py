"""Complement Naive Bayes."""

import math
from typing import Any

from river.base import tags

from streamnb.engine.prior import Prior
from streamnb.likelihoods.base import Likelihood
from streamnb.likelihoods.complement import ComplementLikelihood
from streamnb.likelihoods.multinomial import MultinomialLikelihood
from streamnb.models import parameters as rules
from streamnb.models.base import NaiveBayes
from streamnb.statistics.classes import Classes
from streamnb.statistics.counts import Counts
from streamnb.text import TOKENIZER_VERSION


class ComplementNB(NaiveBayes):
    """For counts when classes are of very different sizes. Takes a dict of counts or a raw `str`.

    >>> model = ComplementNB()
    >>> model.learn_one("win cash now", "spam")
    >>> model.learn_one({"team": 1, "lunch": 1, "now": 1}, "ham")
    >>> model.predict_one("Lunch?")
    'ham'
    """

    kind = "complement"
    tokenizer_version = TOKENIZER_VERSION

    unseen = rules.Fixed(rules.unseen_rule)

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        unseen: str = "ignore",
        min_count: float = 0,
        prior: Prior = "uniform",
        half_life: float | None = None,
        max_features: int | None = 1_000_000,
    ) -> None:
        self.unseen = unseen
        super().__init__(alpha, min_count, prior, half_life, max_features)

    def _likelihood(self, classes: Classes) -> Likelihood:
        return ComplementLikelihood(classes, Counts(), self.unseen == "smooth")

    def p_feature_given_class(self, f: Any, c: Any) -> float:
        """The multinomial estimate in the class itself, not in its complement."""
        own = MultinomialLikelihood(self._engine.classes, self._engine.likelihood.store, True)
        return math.exp(self._log_likelihood_of({f: 1}, c, own))

    def _more_tags(self) -> set[str]:
        return {tags.POSITIVE_INPUT}
