"""`X`, `y` and `sample_weight` under scikit-learn's rules. The models check the values."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from email.message import Message
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe, is_into_series
from scipy import sparse
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from streamnb import frames
from streamnb.errors import EventTypeError, EventValueError

_EVENT_TYPES = (str, bytes, Mapping, Message)


def as_events(X: Any) -> list[Any] | None:
    """A sequence of texts, e-mails or dicts as a list; None for anything else."""
    if sparse.issparse(X):  # one kind of them is a dict
        return None
    if isinstance(X, _EVENT_TYPES):
        raise ValueError(f"X must be a sequence of samples, not one {type(X).__name__}")
    is_flat = isinstance(X, np.ndarray) and X.ndim == 1 and X.dtype.kind in "OSU"
    if not (is_flat or isinstance(X, list | tuple) or is_into_series(X)):
        return None
    events = frames.events(X)
    is_numeric = is_into_series(X) and frames.values(X).dtype != object
    return events if events and isinstance(events[0], _EVENT_TYPES) and not is_numeric else None


def as_table(X: Any, estimator: Any, numeric: bool) -> tuple[Any, Sequence[Any]]:
    """A frame, a sparse matrix or a 2-D array, and the names that a model gives its columns."""
    if (sparse.issparse(X) or np.ma.isMaskedArray(X)) and X.ndim == 2:
        return X, range(X.shape[1])
    if is_into_dataframe(X):
        return X, nw.from_native(X).columns
    # NumPy would turn a row's numbers into strings if it held any.
    dtype = "numeric" if numeric else object if isinstance(X, list | tuple) else None
    X = check_array(X, dtype=dtype, ensure_all_finite=False, estimator=estimator)
    return X, range(X.shape[1])


def renamed(X: Any, names: dict[Any, Any], ignores_zero: bool) -> list[dict[Any, Any]]:
    events = frames.events(X, ignores_zero)
    return [{names[name]: value for name, value in x.items()} for x in events]


@contextlib.contextmanager
def usual_errors() -> Iterator[None]:
    """Puts the words that scikit-learn's checks look for before a model's own."""
    try:
        yield
    except EventTypeError as error:
        raise TypeError(f"each argument must be made of strings or numbers: {error}") from error
    except EventValueError as error:
        if "is negative" not in str(error):
            raise
        raise ValueError(f"Negative values in data: {error}") from error


def as_labels(y: Any, estimator: Any) -> np.ndarray:
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None")
    return y if type(y) is np.ndarray and y.ndim == 1 else column_or_1d(y, warn=True)


def sorted_classes(known: np.ndarray | None, new: np.ndarray) -> np.ndarray:
    """`new` holds each label once."""
    check_classification_targets(np.tile(new, 2))  # which warns if few labels repeat
    if known is not None and (known.dtype.kind in "biuf") != (new.dtype.kind in "biuf"):
        raise ValueError("the labels must be all numbers or all strings")
    return np.unique(new if known is None else np.concatenate([known, new]))


def as_weights(sample_weight: Any) -> Any:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, float)
    if weights.ndim > 1:
        raise ValueError("sample_weight must have one dimension")
    if not weights.any():
        raise ValueError("sample_weight must hold at least one non-zero number")
    return weights.tolist()
