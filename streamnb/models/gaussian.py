"""Gaussian Naive Bayes."""

from typing import Any

from streamnb.engine.prior import Prior
from streamnb.likelihoods.base import Likelihood
from streamnb.likelihoods.gaussian import GaussianLikelihood
from streamnb.models import parameters as rules
from streamnb.models.attributes import cells
from streamnb.models.normality import DensityModel
from streamnb.statistics.classes import Classes
from streamnb.statistics.moments import Moments


class GaussianNB(DensityModel):
    """For numbers that are roughly normal within each class, with Welford's means and variances.

    `transform` is "log", or "box-cox" or "yeo-johnson" at the power `lmbda`; `normality` says
    whether one is needed.

    >>> model = GaussianNB()
    >>> for x, y in [(0, "a"), (2, "a"), (4, "b"), (6, "b")]:
    ...     model.learn_one({"x": x}, y)
    >>> round(model.predict_proba_one({"x": 2})["a"], 3)
    0.982
    """

    kind = "gaussian"
    reads = "numbers"
    _shaping = ("transform", "lmbda")

    transform = rules.Fixed(rules.optional(rules.one_of("log", "box-cox", "yeo-johnson")))
    lmbda = rules.Fixed(rules.number(-100, 100))

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        transform: str | None = None,
        lmbda: float = 0.0,
        min_count: float = 0,
        prior: Prior = "learned",
        half_life: float | None = None,
        max_features: int | None = 1_000_000,
    ) -> None:
        self.transform = transform
        self.lmbda = lmbda
        if lmbda and transform in (None, "log"):
            raise ValueError("lmbda needs the transform 'box-cox' or 'yeo-johnson'")
        super().__init__(alpha, min_count, prior, half_life, max_features)

    def _likelihood(self, classes: Classes) -> Likelihood:
        return GaussianLikelihood(classes, Moments(), self.transform, self.lmbda)

    @property
    def gaussians(self) -> dict[Any, dict[Any, Any]]:
        """A `river.proba.Gaussian` for each class and feature, before `alpha` steadies it."""
        from river.proba import Gaussian  # slow to import

        found: dict[Any, dict[Any, Any]] = {label: {} for label in self.classes_}
        for name, label, n, (weight, mean, m2, *_) in cells(self):
            found[label][name] = Gaussian._from_state(n, mean, m2 / weight, ddof=0)
        return found
