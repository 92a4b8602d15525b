"""The short names by which commands and model files refer to the models."""

import importlib
from typing import Any

KINDS = {
    "spam": "SpamFilter",
    "multinomial": "MultinomialNB",
    "bernoulli": "BernoulliNB",
    "complement": "ComplementNB",
    "categorical": "CategoricalNB",
    "gaussian": "GaussianNB",
    "kernel": "KernelNB",
    "mixed": "MixedNB",
}


def create(kind: str, **params: Any) -> Any:
    """A new model of that kind.

    >>> create("multinomial", alpha=0.5).alpha
    0.5
    """
    if kind not in KINDS:
        raise ValueError(f"unknown kind of model {kind!r}: choose from {', '.join(KINDS)}")
    return getattr(importlib.import_module("streamnb"), KINDS[kind])(**params)
