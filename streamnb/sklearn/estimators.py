"""What is particular to each model's estimator."""

import contextlib
from typing import Any, Self

import numpy as np

from streamnb.errors import EventValueError
from streamnb.sklearn.base import Estimator
from streamnb.spam.labels import CLASSES, read_label


class _CountEstimator(Estimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self._kind != "bernoulli"
        tags.classifier_tags.poor_score = True  # on the blobs of numbers that the checks use
        return tags

    def _configure(self, model: Any) -> None:
        """As in scikit-learn, every column is in the vocabulary, unless `min_count` drops some."""
        super()._configure(model)
        width = 0 if self._columns is None or self.min_count else len(self._columns)
        likelihood = model._engine.likelihood
        if likelihood.least_vocabulary != width:
            with model._engine.lock:
                likelihood.least_vocabulary = width
                likelihood.smooth_unseen = width > 0 or getattr(model, "unseen", "") == "smooth"


class MultinomialNB(_CountEstimator, kind="multinomial"):
    """`streamnb.MultinomialNB`, for counts or raw texts.

    >>> estimator = MultinomialNB().fit(["win cash now", "team lunch"], ["spam", "ham"])
    >>> estimator.predict(["Cash!"]).tolist()
    ['spam']
    """


class ComplementNB(_CountEstimator, kind="complement"):
    """`streamnb.ComplementNB`, for counts or raw texts in classes of very different sizes."""


class BernoulliNB(_CountEstimator, kind="bernoulli"):
    """`streamnb.BernoulliNB`, for flags or raw texts."""


class CategoricalNB(Estimator, kind="categorical"):
    """`streamnb.CategoricalNB`, for categories of any type, which need no encoding."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags


class GaussianNB(Estimator, kind="gaussian"):
    """`streamnb.GaussianNB`, for numbers that are roughly normal within each class."""


class KernelNB(Estimator, kind="kernel"):
    """`streamnb.KernelNB`, for numbers of any shape."""


class MixedNB(Estimator, kind="mixed"):
    """`streamnb.MixedNB`, for numbers, categories and texts in one frame."""


class SpamFilter(Estimator, kind="spam"):
    """`streamnb.SpamFilter`, for texts and e-mails in two classes.

    It takes no `sample_weight`: scikit-learn takes a weight of 2 for a repeat, and here it is not.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.classifier_tags.poor_score = True
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        """Learns from the start, in the order given."""
        return super().fit(X, y)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:  # type: ignore[override]
        """Goes on learning. Labels that do not spell spam and ham need `classes` at first."""
        return super().partial_fit(X, y, classes)

    def _own_labels(self, labels: list[Any], classes: np.ndarray) -> list[Any]:
        meanings = _meanings(classes.tolist())
        if (
            self.__sklearn_is_fitted__()
            and _meanings(self.classes_.tolist()).items() - meanings.items()
        ):
            raise ValueError("give both classes to the first partial_fit, as `classes`")
        return [meanings[label] for label in labels]


def _meanings(classes: list[Any]) -> dict[Any, str]:
    """A label that spells ham or spam means that. The others take what is left, in order."""
    if len(classes) > 2:
        raise ValueError(f"Only binary classification is supported, but there are {len(classes)}")
    spelled: dict[str, Any] = {}
    for label in classes:
        with contextlib.suppress(EventValueError):
            spelled.setdefault(read_label(label), label)
    meanings = {label: meaning for meaning, label in spelled.items()}
    left = (meaning for meaning in CLASSES if meaning not in spelled)
    return {label: meanings.get(label) or next(left) for label in classes}
