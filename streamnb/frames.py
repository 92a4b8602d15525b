"""Frames, series and arrays as columns or as events, and results in the form of the input."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe, is_into_series, is_pandas_dataframe
from river.utils import dataframe


@dataclasses.dataclass(slots=True)
class Column:
    """`values` are numbers, booleans or objects. `rows` says where a sparse column's belong."""

    name: Any
    values: np.ndarray
    rows: np.ndarray | None = None

    def places(self) -> np.ndarray:
        return np.arange(len(self.values)) if self.rows is None else self.rows


@dataclasses.dataclass(slots=True)
class Table:
    size: int
    columns: list[Column]

    def events(self) -> list[dict[Any, Any]]:
        events: list[dict[Any, Any]] = [{} for _ in range(self.size)]
        for column in self.columns:
            for row, value in zip(column.places().tolist(), column.values.tolist(), strict=True):
                events[row][column.name] = value
        return events


def table(X: Any, ignores_zero: bool = False) -> Table | None:
    """The columns of a frame or a 2-D array; None for anything else."""
    if isinstance(X, np.ndarray) and X.ndim == 2:
        return Table(len(X), _matrix_columns(range(X.shape[1]), X))
    if not is_into_dataframe(X):
        return None
    if is_pandas_dataframe(X):
        return Table(len(X), list(_pandas_columns(X, ignores_zero)))
    frame = nw.from_native(X, eager_only=True)
    return Table(len(frame), [Column(part.name, values(part)) for part in frame.iter_columns()])


def events(X: Any) -> list[Any]:
    if (columns := table(X)) is not None:
        return columns.events()
    if is_into_series(X):  # of texts, where a gap is a text without words
        return ["" if x is None or x != x else x for x in values(X).tolist()]
    if isinstance(X, str | bytes | Mapping) or not isinstance(X, Iterable):
        raise TypeError(f"expected a frame, a series or a list of events, not a {type(X).__name__}")
    return list(X)


def values(series: Any) -> np.ndarray:
    """A series, an array or a list, as an array whose items keep their types."""
    if is_into_series(series):
        series = nw.from_native(series, series_only=True)
        if series.implementation.is_pandas():
            return _pandas_values(series.to_native().array)
        if series.dtype.is_float() or (series.dtype.is_integer() and not series.null_count()):
            return series.to_numpy()
        series = series.to_list()
    if isinstance(series, np.ndarray) and series.ndim == 1:
        return _plain(series)
    if isinstance(series, str | bytes | Mapping) or is_into_dataframe(series):
        raise TypeError(f"expected a series or a list of labels, not a {type(series).__name__}")
    return np.fromiter(series, object)


def _plain(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind in "mM":  # as objects, these would turn into bare integers
        return np.fromiter(array, object)
    return array if array.dtype.kind in "biuf" else array.astype(object, copy=False)


def _matrix_columns(names: Iterable[Any], matrix: np.ndarray) -> list[Column]:
    columns = np.asfortranarray(matrix).T
    return [Column(name, _plain(column)) for name, column in zip(names, columns, strict=True)]


def _pandas_values(array: Any) -> np.ndarray:
    if type(array).__name__ == "NumpyExtensionArray" or hasattr(array, "sp_values"):
        return _plain(np.asarray(array))
    return array.to_numpy(object, na_value=None)


def _pandas_columns(frame: Any, ignores_zero: bool) -> Iterator[Column]:
    # Narwhals knows nothing of sparse columns, and is slow on thousands of dense ones.
    if not frame.columns.is_unique:
        raise ValueError(f"two columns are named {frame.columns[frame.columns.duplicated()][0]!r}")
    dtypes = frame.dtypes.tolist()
    if dtypes and isinstance(dtypes[0], np.dtype) and dtypes.count(dtypes[0]) == len(dtypes):
        yield from _matrix_columns(frame.columns.tolist(), frame.to_numpy())
        return
    for name, series in frame.items():
        array = series.array
        if hasattr(array, "sp_values") and (
            array.fill_value != array.fill_value or (ignores_zero and array.fill_value == 0)
        ):
            yield Column(name, _plain(array.sp_values), array.sp_index.indices.astype(np.intp))
        else:
            yield Column(name, _pandas_values(array))


def _narwhals(X: Any) -> Any:
    return nw.from_native(X, eager_only=True, allow_series=True)


def by_class(scores: np.ndarray, labels: list[Any], like: Any) -> Any:
    """A frame with a column for each class; for a list of events, a list of dicts."""
    if isinstance(like, np.ndarray) and like.ndim == 2:
        return scores
    if not (is_into_dataframe(like) or is_into_series(like)):
        return [dict(zip(labels, row, strict=True)) for row in scores.tolist()]
    if (index := nw.maybe_get_index(_narwhals(like))) is None:
        return dataframe.to_native_frame(
            dict(zip(labels, scores.T, strict=True)), like=_narwhals(like)
        )
    pandas = nw.get_native_namespace(_narwhals(like))
    return pandas.DataFrame(scores, index, pandas.Index(labels, tupleize_cols=False), copy=False)


def best_labels(scores: np.ndarray, labels: list[Any], like: Any) -> Any:
    """A series of the best class of each row; for a list of events, a list."""
    best = scores.argmax(axis=1) if labels else np.zeros(len(scores), np.intp)
    labels = [label.item() if isinstance(label, np.generic) else label for label in labels] or [
        None
    ]
    if not (is_into_dataframe(like) or is_into_series(like)):
        chosen = np.fromiter(labels, object)[best].tolist()
        return np.array(chosen) if isinstance(like, np.ndarray) and like.ndim == 2 else chosen
    backend = nw.get_native_namespace(_narwhals(like))
    native = nw.new_series("", labels, backend=backend)[best].to_native()
    if (index := nw.maybe_get_index(_narwhals(like))) is not None:
        native.index, native.name = index, None
    return native


def count_frame(counts: list[dict[str, int]], like: Any) -> Any:
    if not (is_into_dataframe(like) or is_into_series(like)):
        return counts
    from scipy import sparse

    words: dict[str, int] = {}
    columns = [words.setdefault(word, len(words)) for row in counts for word in row]
    amounts = np.array([count for row in counts for count in row.values()], np.int64)
    starts = np.cumsum([0, *map(len, counts)])
    matrix = sparse.csr_matrix((amounts, columns, starts), (len(counts), len(words)))
    return dataframe.sparse_to_native_frame(matrix, columns=words, like=_narwhals(like))
