"""The models as scikit-learn estimators. Each has the parameters of the model of the same name."""

import importlib.util

if importlib.util.find_spec("sklearn") is None:
    raise ModuleNotFoundError(
        "streamnb.sklearn needs scikit-learn: pip install scikit-learn", name="sklearn"
    )

from streamnb.sklearn.estimators import (
    BernoulliNB,
    CategoricalNB,
    ComplementNB,
    GaussianNB,
    KernelNB,
    MixedNB,
    MultinomialNB,
    SpamFilter,
)

__all__ = [
    "BernoulliNB",
    "CategoricalNB",
    "ComplementNB",
    "GaussianNB",
    "KernelNB",
    "MixedNB",
    "MultinomialNB",
    "SpamFilter",
]
