"""Naive Bayes that learns one event at a time."""

import importlib
from typing import TYPE_CHECKING, Any

from streamnb.kinds import KINDS, create

if TYPE_CHECKING:
    from streamnb.model_file import ModelFileError, from_bytes, load, save, to_bytes
    from streamnb.models.base import NaiveBayes
    from streamnb.models.bernoulli import BernoulliNB
    from streamnb.models.categorical import CategoricalNB
    from streamnb.models.complement import ComplementNB
    from streamnb.models.explanation import Explanation
    from streamnb.models.gaussian import GaussianNB
    from streamnb.models.kernel import KernelNB
    from streamnb.models.mixed import MixedNB
    from streamnb.models.multinomial import MultinomialNB
    from streamnb.models.normality import Normality
    from streamnb.spam.filter import SpamFilter
    from streamnb.text.tokenizer import Tokenizer
    from streamnb.tuning.autotune import AutoTune

__version__ = "0.2.0"

__all__ = [
    "KINDS",
    "AutoTune",
    "BernoulliNB",
    "CategoricalNB",
    "ComplementNB",
    "Explanation",
    "GaussianNB",
    "KernelNB",
    "MixedNB",
    "ModelFileError",
    "MultinomialNB",
    "NaiveBayes",
    "Normality",
    "SpamFilter",
    "Tokenizer",
    "create",
    "from_bytes",
    "load",
    "save",
    "to_bytes",
]

# Names are imported on first use, so that the command line starts without NumPy and river.
_HOMES = {
    "AutoTune": "tuning.autotune",
    "BernoulliNB": "models.bernoulli",
    "CategoricalNB": "models.categorical",
    "ComplementNB": "models.complement",
    "Explanation": "models.explanation",
    "GaussianNB": "models.gaussian",
    "KernelNB": "models.kernel",
    "MixedNB": "models.mixed",
    "ModelFileError": "model_file",
    "MultinomialNB": "models.multinomial",
    "NaiveBayes": "models.base",
    "Normality": "models.normality",
    "SpamFilter": "spam.filter",
    "Tokenizer": "text.tokenizer",
    "from_bytes": "model_file",
    "load": "model_file",
    "save": "model_file",
    "to_bytes": "model_file",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "sklearn":
            return importlib.import_module("streamnb.sklearn")
        if name not in _HOMES:
            raise AttributeError(f"module 'streamnb' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"streamnb.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
