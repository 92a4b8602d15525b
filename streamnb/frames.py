"""Frames, series and arrays as columns or as events, and results in the form of the input."""

import dataclasses
import itertools
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import (
    get_pandas,
    is_into_dataframe,
    is_into_series,
    is_pandas_dataframe,
    is_pandas_series,
)
from river.utils import dataframe

_CELLS_AT_ONCE = 1 << 20
_NUMBER = int | float | np.number


@dataclasses.dataclass(slots=True)
class Column:
    """`values` are numbers, booleans or objects. `rows` says where a sparse column's belong."""

    name: Any
    values: np.ndarray
    rows: np.ndarray | None = None

    def places(self) -> np.ndarray:
        return np.arange(len(self.values)) if self.rows is None else self.rows


@dataclasses.dataclass(slots=True)
class _FilledColumns:
    """A sparse matrix's columns with their zeros written out, made only as they are read."""

    matrix: Any

    def __iter__(self) -> Iterator[Column]:
        size, width = self.matrix.shape
        step = 1 + _CELLS_AT_ONCE // (size + 1)
        for start in range(0, width, step):
            filled = self.matrix[:, start : start + step].toarray(order="F")
            for j, column in enumerate(filled.T, start):
                yield Column(j, _plain(column))


@dataclasses.dataclass(slots=True)
class Table:
    size: int
    columns: Iterable[Column]

    def events(self) -> list[dict[Any, Any]]:
        events: list[dict[Any, Any]] = [{} for _ in range(self.size)]
        for column in self.columns:
            for row, value in zip(column.places().tolist(), column.values.tolist(), strict=True):
                events[row][column.name] = value
        return events


def table(X: Any, ignores_zero: bool = False) -> Table | None:
    """The columns of a frame or a matrix. None for anything else, and for a sparse matrix whose
    zeros do not count, which is better read by the row."""
    if _is_sparse(X):
        return None if ignores_zero else Table(X.shape[0], _FilledColumns(X.tocsc()))
    if is_pandas_dataframe(X):
        return Table(len(X), _pandas_columns(X, ignores_zero))
    if _is_matrix(X):
        numbered = enumerate((X if np.ma.isMaskedArray(X) else np.asfortranarray(X)).T)
        return Table(len(X), [Column(j, _plain(column)) for j, column in numbered])
    if not is_into_dataframe(X):
        return None
    frame = nw.from_native(X, eager_only=True)
    columns = [Column(part.name, values(part.to_native())) for part in frame.iter_columns()]
    return Table(len(frame), columns)


def csr(X: Any) -> Any:
    """A SciPy sparse matrix in compressed rows; None for anything else."""
    return X.tocsr() if _is_sparse(X) else None


def events(X: Any, ignores_zero: bool = False) -> list[Any]:
    if ignores_zero and _is_sparse(X):
        matrix = X.tocsr(copy=True)
        matrix.sum_duplicates()
        cells = zip(matrix.indices.tolist(), matrix.data.tolist(), strict=True)
        return [dict(itertools.islice(cells, size)) for size in np.diff(matrix.indptr).tolist()]
    if (columns := table(X)) is not None:
        return columns.events()
    if is_into_series(X) or np.ma.isMaskedArray(X):  # of texts, where a gap is a text without words
        return ["" if x is None or x != x else x for x in values(X).tolist()]
    if isinstance(X, str | bytes | Mapping) or not isinstance(X, Iterable):
        raise TypeError(f"expected a frame, a series or a list of events, not a {type(X).__name__}")
    return list(X)


def values(series: Any) -> np.ndarray:
    """A series, an array or a list, as an array whose items keep their types."""
    if isinstance(series, np.ndarray) and series.ndim == 1:
        return _plain(series)
    if is_pandas_series(series):
        return _pandas_values(series.values)
    if is_into_series(series):
        series = nw.from_native(series, series_only=True)
        if series.dtype.is_float() or (series.dtype.is_integer() and not series.null_count()):
            return series.to_numpy()
        series = series.to_list()
    if isinstance(series, str | bytes | Mapping) or is_into_dataframe(series):
        raise TypeError(f"expected a series or a list of labels, not a {type(series).__name__}")
    return np.fromiter(series, object)


def _is_matrix(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.ndim == 2


def _is_sparse(X: Any) -> bool:
    scipy = sys.modules.get("scipy.sparse")  # slow to import, and whoever has a matrix did
    return scipy is not None and scipy.issparse(X) and X.ndim == 2


def _plain(array: np.ndarray) -> np.ndarray:
    if isinstance(array, np.ma.MaskedArray):
        return _with_gaps(_plain(np.asarray(array)), np.ma.getmaskarray(array))
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind in "mM":  # as objects, these would turn into bare integers
        return np.fromiter(array, object)
    return array.astype(object, copy=False)


def _with_gaps(array: np.ndarray, missing: np.ndarray) -> np.ndarray:
    if not missing.any():
        return array
    gap: Any = np.nan if array.dtype.kind == "f" else None
    return np.where(missing, gap, array)


# pandas is read directly: Narwhals knows nothing of sparse columns, and costs more for each
# column than scoring it does.


def _pandas_values(array: Any) -> np.ndarray:
    if isinstance(array, np.ndarray) or hasattr(array, "sp_values"):
        return _plain(np.asarray(array))
    return array.to_numpy(object, na_value=None)


def _pandas_columns(frame: Any, ignores_zero: bool) -> list[Column]:
    if not frame.columns.is_unique:
        raise ValueError(f"two columns are named {frame.columns[frame.columns.duplicated()][0]!r}")
    if hasattr(type(frame), "_iter_column_arrays"):  # not public, but spares a Series a column
        arrays = frame._iter_column_arrays()
    else:
        arrays = (series.values for _, series in frame.items())
    columns = []
    for name, array in zip(frame.columns.tolist(), arrays, strict=True):
        if isinstance(array, np.ndarray):
            columns.append(Column(name, _plain(array)))
            continue
        fill = array.fill_value if hasattr(array, "sp_values") else None
        if isinstance(fill, _NUMBER) and (fill != fill or (ignores_zero and not fill)):
            rows = array.sp_index.indices.astype(np.intp)
            columns.append(Column(name, _plain(array.sp_values), rows))
        else:
            columns.append(Column(name, _pandas_values(array)))
    return columns


def _narwhals(X: Any) -> Any:
    """The frame or series, wrapped; None for anything else."""
    if is_into_dataframe(X) or is_into_series(X):
        return nw.from_native(X, eager_only=True, allow_series=True)
    return None


def by_class(scores: np.ndarray, labels: list[Any], like: Any) -> Any:
    """A frame or an array with a column for each class; for a list of events, a list of dicts."""
    if _is_matrix(like) or _is_sparse(like):
        return scores
    if is_pandas_dataframe(like) or is_pandas_series(like):
        columns = get_pandas().Index(labels, tupleize_cols=False)
        return get_pandas().DataFrame(scores, like.index, columns, copy=False)
    if (wrapped := _narwhals(like)) is not None:
        return dataframe.to_native_frame(dict(zip(labels, scores.T, strict=True)), like=wrapped)
    return [dict(zip(labels, row, strict=True)) for row in scores.tolist()]


def chosen(classes: np.ndarray, labels: list[Any], like: Any) -> Any:
    """A series of the labels with those numbers; for a list of events, a list."""
    labels = [label.item() if isinstance(label, np.generic) else label for label in labels]
    if is_pandas_dataframe(like) or is_pandas_series(like):
        taken = get_pandas().Index(labels, tupleize_cols=False).values.take(classes)
        return get_pandas().Series(taken, like.index, copy=False)
    if (wrapped := _narwhals(like)) is not None:
        series = nw.new_series("", labels, backend=nw.get_native_namespace(wrapped))
        return series[classes].to_native()
    taken = np.fromiter(labels, object)[classes].tolist()
    return np.array(taken) if _is_matrix(like) or _is_sparse(like) else taken


def count_frame(counts: list[dict[str, int]], like: Any) -> Any:
    """A frame with a column for each word; for a list of texts, the list of counts."""
    if (wrapped := _narwhals(like)) is None:
        return counts
    from scipy import sparse

    words: dict[str, int] = {}
    columns = [words.setdefault(word, len(words)) for row in counts for word in row]
    amounts = np.array([count for row in counts for count in row.values()], np.int64)
    starts = np.cumsum([0, *map(len, counts)])
    matrix = sparse.csr_matrix((amounts, columns, starts), (len(counts), len(words)))
    return dataframe.sparse_to_native_frame(matrix, columns=words, like=wrapped)
