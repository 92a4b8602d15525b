"""Chooses how a batch is read: by the column where that gives the same result, else by the row."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from streamnb.engine import batches
from streamnb.engine.core import Engine


def frames() -> Any:
    """`streamnb.frames`, which is slow to import and not needed for lists."""
    return importlib.import_module("streamnb.frames")


def events(X: Any) -> list[Any]:
    return list(X) if isinstance(X, list | tuple) else frames().events(X)


def labels(y: Any) -> list[Any]:
    return list(y) if isinstance(y, list | tuple) else frames().values(y).tolist()


def _table(engine: Engine, X: Any) -> Any:
    if isinstance(X, list | tuple) or not engine.likelihood.by_column:
        return None
    return frames().table(X, engine.likelihood.ignores_zero)


def score(engine: Engine, X: Any, normalised: bool) -> tuple[np.ndarray, list[Any]]:
    if (table := _table(engine, X)) is not None:
        return batches.score_columns(engine, table, normalised)
    return batches.score_events(engine, events(X), normalised)


def learn(engine: Engine, new_engine: Callable[[], Engine], X: Any, y: Any, w: Any) -> None:
    if (table := _table(engine, X)) is None:
        batches.learn_events(engine, events(X), labels(y), w, False)
        return
    ys = frames().values(y)
    weights = batches.read_weights(w, table.size)
    if not batches.learn_columns(engine, new_engine(), table, ys, weights):
        batches.learn_events(engine, table.events(), ys.tolist(), weights, False)
