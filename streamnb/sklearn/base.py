"""scikit-learn's methods, over any of the models."""

import inspect
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from streamnb.engine.batches import best_classes
from streamnb.kinds import create, parameters_of
from streamnb.likelihoods.codes import factorize
from streamnb.sklearn import inputs

_FITTED = ("model_", "classes_", "n_features_in_", "feature_names_in_", "_columns")
# scikit-learn takes whatever has a `transform` for a transformer.
_RENAMED = {"transform": "transformation"}


def _constructor(kind: str) -> Any:
    """Takes the model's arguments, and only stores them, as scikit-learn demands."""
    parameters = [
        parameter.replace(name=_RENAMED.get(name, name))
        for name, parameter in parameters_of(kind).items()
    ]
    signature = inspect.Signature(parameters)

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        given = signature.bind(*args, **kwargs)
        given.apply_defaults()
        vars(self).update(given.arguments)

    own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    vars(__init__)["__signature__"] = inspect.Signature([own, *parameters])
    return __init__


class Estimator(ClassifierMixin, BaseEstimator):
    """After `fit`, `model_` is the streamnb model. Its live settings follow `set_params`."""

    _kind: ClassVar[str]
    model_: Any
    classes_: np.ndarray
    # What the model calls each column; None if it was given texts or dicts.
    _columns: Sequence[Any] | None

    def __init_subclass__(cls, kind: str | None = None, **kwargs: Any) -> None:
        if kind:
            cls._kind = kind
            cls.__init__ = _constructor(kind)  # type: ignore[method-assign]
        super().__init_subclass__(**kwargs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learns from the start."""
        for name in _FITTED:
            self.__dict__.pop(name, None)
        return self._learn(X, y, None, sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Goes on learning. `classes` is never needed: a new one may appear at any time."""
        return self._learn(X, y, classes, sample_weight)

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._scores(X, normalised=True)

    def predict_joint_log_proba(self, X: Any) -> np.ndarray:
        return self._scores(X, normalised=False)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        return special.log_softmax(self._scores(X, normalised=False), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        best = best_classes(self._scores(X, normalised=False))
        return self.classes_[best]

    def _learn(self, X: Any, y: Any, declared: Any, sample_weight: Any) -> Self:
        is_new = not self.__sklearn_is_fitted__()
        model = self._new_model() if is_new else self.model_
        y = inputs.as_labels(y, self)
        X = self._read(X, model, reset=is_new)
        if not len(y):
            raise ValueError("there are no samples to learn")
        codes, labels = factorize(y)
        classes = None if is_new else self.classes_
        named = {*labels, *(() if declared is None else declared)}
        if classes is None or not named.issubset(classes.tolist()):
            classes = inputs.sorted_classes(classes, np.fromiter(labels, y.dtype))
            if declared is not None:
                classes = inputs.sorted_classes(classes, np.unique(declared))
        self._configure(model)
        own_labels = np.fromiter(self._own_labels(labels, classes), object)
        with inputs.usual_errors():
            model.learn_many(X, own_labels[codes], inputs.as_weights(sample_weight))
        self.model_, self.classes_ = model, classes
        return self

    def _new_model(self) -> Any:
        names = parameters_of(self._kind)
        params = {name: getattr(self, _RENAMED.get(name, name)) for name in names}
        return create(self._kind, **params)

    def _own_labels(self, labels: list[Any], classes: np.ndarray) -> list[Any]:
        """Hook: what the model calls these labels."""
        return labels

    def _configure(self, model: Any) -> None:
        for name in model._live_rules():
            wanted = getattr(self, name)
            if not (isinstance(wanted, str | int | float) and wanted == getattr(model, name)):
                setattr(model, name, wanted)

    def _read(self, X: Any, model: Any, reset: bool) -> Any:
        """`X` as the model takes it, with the features named as they were at first."""
        events = inputs.as_events(X)
        if not reset and (events is None) != (self._columns is not None):
            fitted_on = "texts or dicts" if self._columns is None else "a 2D array or a frame"
            raise ValueError(f"{type(self).__name__} was fitted on {fitted_on}, and X is not that")
        if events is not None:
            self._columns = None
            return events
        X, columns = inputs.as_table(X, self, model.reads in ("counts", "numbers"))
        if not reset and columns == self._columns:  # scikit-learn's check takes longer than a batch
            return X
        validate_data(self, X, reset=reset, skip_check_array=True)
        if reset:
            self._columns = columns
        elif self._columns is not None and list(columns) != list(self._columns):
            names = dict(zip(columns, self._columns, strict=True))
            return inputs.renamed(X, names, model._engine.likelihood.ignores_zero)
        return X

    def _scores(self, X: Any, normalised: bool) -> np.ndarray:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        self._configure(self.model_)
        scores, labels = self.model_._scores(self._read(X, self.model_, reset=False), normalised)
        wanted = self._own_labels(self.classes_.tolist(), self.classes_)
        if labels == wanted:
            return scores
        # A class that was only declared has no column yet, and takes the last.
        padded = np.column_stack([scores, np.full(len(scores), 0.0 if normalised else -np.inf)])
        places = {label: place for place, label in enumerate(labels)}
        return padded[:, [places.get(label, -1) for label in wanted]]
