"""Each numeric feature's histograms beside the densities that the model has fitted."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from streamnb.consumers.records.message import label_name
from streamnb.consumers.records.predictions import feature_name

from . import charts
from .study import Study

SHOWN_FEATURES = 12


def densities(study: Study, labels: list[Any]) -> tuple[list[dict[str, Any]], int]:
    """The least normal features first, for the classes in `labels`; and how many there are."""
    if not study.sample:
        return [], 0
    tests = defaultdict(list)
    for test in study.served.model.normality():
        if test.label in labels:
            tests[test.feature].append(test)

    def departure(feature: Any) -> float:
        return max(
            (t.statistic / t.n for t in tests[feature] if math.isfinite(t.statistic)), default=0
        )

    shown = sorted(tests, key=departure, reverse=True)[:SHOWN_FEATURES]
    return [_panel(study, feature, tests[feature]) for feature in shown], len(tests)


def _panel(study: Study, feature: Any, tests: list[Any]) -> dict[str, Any]:
    model, tally = study.served.model, study.evaluation.metrics.tally
    by_name = defaultdict(list)
    for name, features in study.sample:
        if isinstance(value := features.get(feature), int | float):
            by_name[name].append(value)
    values = {
        tally.number(test.label): np.array(own, float)
        for test in tests
        if (own := by_name[label_name(test.label)])
    }

    def density(number: int, x: float) -> float:
        try:
            return model.p_feature_given_class(feature, x, tally.classes[number]) * _slope(model, x)
        except ValueError, ArithmeticError:  # outside the transform's domain
            return math.nan

    varies = any(test.variance > 0 for test in tests) or len({test.mean for test in tests}) > 1
    image = charts.histograms(values, density) if values and varies else None
    return {"name": feature_name(feature), "image": image, "tests": tests}


def _slope(model: Any, x: float) -> float:
    """The derivative of the model's transform, which carries a density back to the raw scale."""
    transform = getattr(model, "transform", None)
    if transform is None:
        return 1.0
    if transform == "yeo-johnson":
        return math.pow(1 + abs(x), (model.lmbda - 1) * math.copysign(1, x))
    return math.pow(x, model.lmbda - 1)
