"""Naive Bayes over features of several kinds."""

from collections.abc import Mapping
from typing import Any

from streamnb.engine.prior import Prior
from streamnb.likelihoods.base import Likelihood
from streamnb.likelihoods.mixed import MixedLikelihood
from streamnb.models import parameters as rules
from streamnb.models.normality import DensityModel
from streamnb.statistics.classes import Classes
from streamnb.text import TOKENIZER_VERSION


def _kinds_rule(name: str, value: Any) -> Mapping[Any, str] | None:
    if value is not None and not isinstance(value, Mapping):
        raise ValueError(f"kinds must map feature names to kinds, not be a {type(value).__name__}")
    kind = rules.one_of("gaussian", "kernel", "categorical", "text")
    return {f: kind(f"the kind of {f!r}", given) for f, given in (value or {}).items()} or None


class MixedNB(DensityModel):
    """For numbers, categories and text in one event, under one prior.

    Numbers are Gaussian, and strings and booleans categorical, unless `kinds` maps the feature's
    name to "gaussian", "kernel", "categorical" or "text".

    >>> model = MixedNB(kinds={"note": "text", "zip": "categorical"})
    >>> model.learn_one({"amount": 12.5, "zip": 10115, "note": "weekly shop"}, "fine")
    >>> model.learn_one({"amount": 950.0, "zip": 20095, "note": "gift cards"}, "fraud")
    >>> model.predict_one({"amount": 700.0, "note": "more gift cards"})
    'fraud'
    """

    kind = "mixed"
    reads = "anything"
    tokenizer_version = TOKENIZER_VERSION
    _shaping = ("kinds",)

    kinds = rules.Fixed(_kinds_rule)
    unseen = rules.Fixed(rules.unseen_rule)

    def __init__(
        self,
        kinds: Mapping[Any, str] | None = None,
        *,
        alpha: float = 1.0,
        unseen: str = "ignore",
        min_count: float = 0,
        prior: Prior = "learned",
        half_life: float | None = None,
        max_features: int | None = 1_000_000,
    ) -> None:
        self.kinds = kinds
        self.unseen = unseen
        super().__init__(alpha, min_count, prior, half_life, max_features)

    def _likelihood(self, classes: Classes) -> Likelihood:
        fading = self.half_life is not None
        return MixedLikelihood(classes, self.kinds or {}, self.unseen == "smooth", fading)
