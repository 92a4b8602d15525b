"""Complement Naive Bayes."""

import functools
import math
from typing import Any

from river.base import tags

from streamnb.likelihoods.base import Likelihood
from streamnb.likelihoods.complement import ComplementLikelihood
from streamnb.likelihoods.multinomial import MultinomialLikelihood
from streamnb.models.attributes import WordCounts
from streamnb.models.discrete import DiscreteModel
from streamnb.statistics.classes import Classes
from streamnb.statistics.counts import Counts
from streamnb.text import TOKENIZER_VERSION


class ComplementNB(DiscreteModel, WordCounts):
    """For counts when classes are of very different sizes. Takes a dict of counts or a raw `str`.

    >>> model = ComplementNB()
    >>> model.learn_one("win cash now", "spam")
    >>> model.learn_one({"team": 1, "lunch": 1, "now": 1}, "ham")
    >>> model.predict_one("Lunch?")
    'ham'
    """

    kind = "complement"
    reads = "counts"
    tokenizer_version = TOKENIZER_VERSION

    __init__ = functools.partialmethod(DiscreteModel.__init__, prior="uniform")

    def _likelihood(self, classes: Classes) -> Likelihood:
        return ComplementLikelihood(classes, Counts(), self.unseen == "smooth")

    def p_feature_given_class(self, f: Any, c: Any) -> float:
        """The multinomial estimate in the class itself, not in its complement."""
        own = MultinomialLikelihood(self._engine.classes, self._engine.likelihood.store, True)
        return math.exp(self._log_likelihood_of({f: 1}, c, own))

    def _more_tags(self) -> set[str]:
        return {tags.POSITIVE_INPUT}
