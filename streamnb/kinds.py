"""The short names by which commands and model files refer to the models."""

import functools
import importlib
import inspect
from collections.abc import Mapping
from typing import Any, Literal

#: What a model is given of a message: its text or e-mail as such; word counts, or a text to count;
#: features that are numbers; features that are categories; or features of any type, and text.
Reads = Literal["mail", "counts", "numbers", "categories", "anything"]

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


@functools.cache
def class_of(kind: str) -> Any:
    if kind not in KINDS:
        raise ValueError(f"unknown kind of model {kind!r}: choose from {', '.join(KINDS)}")
    return getattr(importlib.import_module("streamnb"), KINDS[kind])


@functools.cache
def parameters_of(kind: str) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(class_of(kind)).parameters


def create(kind: str, **params: Any) -> Any:
    """A new model of that kind.

    >>> create("multinomial", alpha=0.5).alpha
    0.5
    """
    return class_of(kind)(**params)
