"""Chooses how a batch is read: by the column where that gives the same result, else by the row."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from streamnb.engine import batches, sparse
from streamnb.engine.core import Engine


def frames() -> Any:
    """`streamnb.frames`, which is slow to import and not needed for lists."""
    return importlib.import_module("streamnb.frames")


def events(engine: Engine, X: Any) -> list[Any]:
    if isinstance(X, list | tuple):
        return list(X)
    return frames().events(X, engine.likelihood.ignores_zero)


def labels(y: Any) -> list[Any]:
    return list(y) if isinstance(y, list | tuple) else frames().values(y).tolist()


def _table(engine: Engine, X: Any) -> Any:
    if isinstance(X, list | tuple) or not engine.likelihood.by_column:
        return None
    return frames().table(X, engine.likelihood.ignores_zero)


def _in_place(engine: Engine, X: Any) -> Any:
    """A sparse matrix as CSR, if the model can read it in place."""
    likelihood = engine.likelihood
    if isinstance(X, list | tuple) or not (likelihood.by_column and likelihood.ignores_zero):
        return None
    matrix = frames().csr(X)
    return matrix if matrix is not None and sparse.suits(matrix) else None


def score(
    engine: Engine, counts: sparse.SparseCounts, X: Any, normalised: bool
) -> tuple[np.ndarray, list[Any]]:
    matrix = _in_place(engine, X)
    if matrix is not None and (found := counts.score(engine, matrix, normalised)):
        return found
    if (table := _table(engine, X)) is not None:
        return batches.score_columns(engine, table, normalised)
    return batches.score_events(engine, events(engine, X), normalised)


def learn(
    engine: Engine,
    new_engine: Callable[[], Engine],
    counts: sparse.SparseCounts,
    X: Any,
    y: Any,
    w: Any,
) -> None:
    matrix = _in_place(engine, X)
    if matrix is not None:
        y, w = frames().values(y), batches.read_weights(w, matrix.shape[0])
        if counts.learn(engine, matrix, y, w):
            return
    if (table := _table(engine, X)) is None:
        batches.learn_events(engine, events(engine, X), labels(y), w, False)
        return
    ys = frames().values(y)
    weights = batches.read_weights(w, table.size)
    if not batches.learn_columns(engine, new_engine(), table, ys, weights):
        batches.learn_events(engine, table.events(), ys.tolist(), weights, False)
