"""How well a normal distribution describes each numeric feature."""

import dataclasses
import math
from typing import Any, Literal

import numpy as np

from streamnb.models.base import NaiveBayes
from streamnb.statistics.moments import Moments

Suggestion = Literal["keep", "transform", "kernel"]

SIGNIFICANCE = 0.01
# With enough events the test rejects everything, so a departure must also be large to matter.
SLIGHT_SKEWNESS = 0.5
SLIGHT_KURTOSIS = 1.0


@dataclasses.dataclass(frozen=True)
class Normality:
    """One feature in one class. The shape figures are NaN where it has never varied."""

    label: Any
    feature: Any
    n: float
    mean: float
    variance: float
    skewness: float
    kurtosis: float  # in excess of the normal's 3
    statistic: float  # Jarque-Bera
    p_value: float
    suggestion: Suggestion


def _suggest(skewness: float, kurtosis: float, p_value: float) -> Suggestion:
    slight = abs(skewness) < SLIGHT_SKEWNESS and abs(kurtosis) < SLIGHT_KURTOSIS
    if slight or not p_value < SIGNIFICANCE:
        return "keep"
    # One peak implies skewness**2 - kurtosis <= 186/125 (Klaassen, Mokveld and van Es). A power
    # transform can straighten one lopsided peak, but not join two.
    one_peak = skewness**2 - kurtosis <= 186 / 125
    return "transform" if one_peak and abs(skewness) >= SLIGHT_SKEWNESS else "kernel"


def _assess(label: Any, feature: Any, cell: np.ndarray, scale: float) -> Normality:
    weight, mean, m2, m3, m4 = cell[:5]
    with np.errstate(all="ignore"):
        variance = m2 / weight
        skewness = float(m3 / weight / variance**1.5)
        kurtosis = float(m4 / weight / variance**2 - 3)
    n = float(weight / scale)
    statistic = n / 6 * (skewness * skewness + kurtosis * kurtosis / 4)
    p_value = math.exp(-statistic / 2)  # chi-squared, with two degrees of freedom
    shape = (skewness, kurtosis, statistic, p_value, _suggest(skewness, kurtosis, p_value))
    return Normality(label, feature, n, float(mean), float(variance), *shape)


class DensityModel(NaiveBayes):
    """A model with numeric features."""

    def normality(self) -> list[Normality]:
        """A normality test of each numeric feature in each class, after any transform.

        The suggestion is to keep the Gaussian, to transform the feature, or to use `KernelNB`.
        """
        engine = self._engine
        with engine.lock:
            return [
                _assess(label, store.table.name(row), cell, engine.classes.scale)
                for store in engine.stores
                if isinstance(store, Moments) and engine.classes.size
                for row, cells in enumerate(store.rows[:, 1:])
                for label, cell in zip(
                    engine.classes.labels, np.split(cells, engine.classes.size), strict=True
                )
                if cell[0] > 0
            ]

    def p_feature_given_class(self, f: Any, v: Any, c: Any) -> float:
        """The fitted density at a value, after any transform; 1 for a feature that is ignored."""
        return math.exp(self._log_likelihood_of({f: v}, c))
