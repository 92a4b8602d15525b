"""The constructor that the multinomial, complement and categorical models share."""

from streamnb.engine.prior import Prior
from streamnb.models import parameters as rules
from streamnb.models.base import NaiveBayes


class DiscreteModel(NaiveBayes):
    """A model of counted words or categories, which may ignore or smooth those it has not seen."""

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
