"""Multinomial Naive Bayes."""

import math
from typing import Any

from river.base import tags

from streamnb.likelihoods.base import Likelihood
from streamnb.likelihoods.multinomial import MultinomialLikelihood
from streamnb.models.attributes import WordCounts
from streamnb.models.discrete import DiscreteModel
from streamnb.statistics.classes import Classes
from streamnb.statistics.counts import Counts
from streamnb.text import TOKENIZER_VERSION


class MultinomialNB(DiscreteModel, WordCounts):
    """For counts, such as those of words. Takes a dict of counts or a raw `str`.

    >>> model = MultinomialNB()
    >>> model.learn_one("win cash now", "spam")
    >>> model.learn_one({"team": 1, "lunch": 1, "now": 1}, "ham")
    >>> round(model.predict_proba_one("Cash!")["spam"], 3)
    0.667
    >>> model.alpha = 0.1
    >>> round(model.predict_proba_one("Cash!")["spam"], 3)
    0.917
    """

    kind = "multinomial"
    reads = "counts"
    tokenizer_version = TOKENIZER_VERSION

    def _likelihood(self, classes: Classes) -> Likelihood:
        return MultinomialLikelihood(classes, Counts(), self.unseen == "smooth")

    def p_feature_given_class(self, f: Any, c: Any) -> float:
        return math.exp(self._log_likelihood_of({f: 1}, c))

    def _more_tags(self) -> set[str]:
        return {tags.POSITIVE_INPUT}
