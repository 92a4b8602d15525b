"""Naive Bayes with kernel densities."""

from streamnb.engine.prior import Prior
from streamnb.likelihoods.base import Likelihood
from streamnb.likelihoods.kernel import KernelLikelihood
from streamnb.models import parameters as rules
from streamnb.models.normality import DensityModel
from streamnb.statistics.classes import Classes


class KernelNB(DensityModel):
    """For numbers of any shape, in about 1 KiB for each feature and class.

    `bandwidth` multiplies the kernels' width, which follows Scott's rule.

    >>> model = KernelNB()
    >>> for x, y in [(-5, "ends"), (5, "ends"), (-2, "middle"), (2, "middle")] * 20:
    ...     model.learn_one({"x": x}, y)
    >>> model.predict_one({"x": 4.5}), model.predict_one({"x": -1})
    ('ends', 'middle')
    """

    kind = "kernel"
    reads = "numbers"

    bandwidth = rules.Fixed(rules.number(1e-3, 1e3))

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        bandwidth: float = 1.0,
        min_count: float = 0,
        prior: Prior = "learned",
        half_life: float | None = None,
        max_features: int | None = 1_000_000,
    ) -> None:
        self.bandwidth = bandwidth
        super().__init__(alpha, min_count, prior, half_life, max_features)

    def _likelihood(self, classes: Classes) -> Likelihood:
        return KernelLikelihood(classes, self.half_life is not None, self.bandwidth)
