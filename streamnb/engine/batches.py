"""Many events in one call, as a list or as columns. One bad event refuses them all."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double, p_Py_ssize_t
from cython.cimports.streamnb.engine.core import Engine, read_weight, softmax
from cython.cimports.streamnb.statistics.arrays import doubles, indices

from streamnb.likelihoods.codes import factorize


def read_weights(weights: Any, size: Py_ssize_t) -> Any:
    """One weight for each event, from None, a number or a sequence."""
    if weights is None or np.isscalar(weights):
        return np.full(size, 1.0 if weights is None else read_weight(weights))
    items: list[Any] = weights.tolist() if isinstance(weights, np.ndarray) else list(weights)
    if len(items) != size:
        raise ValueError(f"there are {size} events but {len(items)} weights")
    checked = np.empty(size)
    out: p_double = doubles(checked)
    i: Py_ssize_t
    for i in range(size):
        out[i] = read_weight(items[i])
    return checked


def check_sizes(n_events: int, n_labels: int) -> None:
    if n_events != n_labels:
        raise ValueError(f"there are {n_events} events but {n_labels} labels")


def learn_events(engine: Engine, xs: list[Any], ys: list[Any], ws: Any, scored: bool) -> Any:
    """Learns the events in order. If `scored`, gives each one's probabilities from just before."""
    check_sizes(len(xs), len(ys))
    weight_array = read_weights(ws, len(xs))
    weights: p_double = doubles(weight_array)
    scoring: cython.bint = scored
    i: Py_ssize_t
    with engine.lock:
        new_labels = set()
        for i in range(len(xs)):
            if engine.classes.find(ys[i]) == engine.classes.size and weights[i]:
                new_labels.add(ys[i])
            engine.likelihood.check(xs[i])
        engine.classes.check_room(len(new_labels))
        width: Py_ssize_t = engine.n_classes_with(len(new_labels))
        probabilities = np.zeros((len(xs), width * scoring))
        out: p_double = doubles(probabilities)
        for i in range(len(xs)):
            engine.read(xs[i])
            if scoring and engine.classes.size <= width:
                engine.joint(engine.smoothing, out + i * width)
                softmax(out + i * width, engine.classes.size)
            engine.commit(ys[i], engine.classes.find(ys[i]), weights[i])
    return probabilities


def score_events(engine: Engine, xs: list[Any], normalised: cython.bint) -> tuple[Any, list[Any]]:
    """A row of scores for each event, and the label of each column."""
    i: Py_ssize_t
    with engine.lock:
        width: Py_ssize_t = engine.classes.size
        scores = np.zeros((len(xs), width))
        out: p_double = doubles(scores)
        for i in range(len(xs)):
            engine.read(xs[i])
            engine.joint(engine.smoothing, out + i * width)
            if normalised:
                softmax(out + i * width, width)
        return scores, list(engine.classes.labels)


def score_columns(engine: Engine, table: Any, normalised: cython.bint) -> tuple[Any, list[Any]]:
    """As `score_events`."""
    width: Py_ssize_t = 0
    with engine.lock:
        width = engine.classes.size
        start = np.zeros(width)
        engine.prior_scores(doubles(start))
        engine.likelihood.baseline(engine.smoothing, doubles(start))
        by_class = np.repeat(start[:, None], table.size, axis=1)
        smoothing = engine.smoothing
        for column in table.columns:
            engine.likelihood.score_column(smoothing, column, by_class)
        labels = list(engine.classes.labels)
    if normalised:
        scores: p_double = doubles(by_class)
        row: p_double = doubles(start)
        size: Py_ssize_t = table.size
        i: Py_ssize_t
        c: Py_ssize_t
        for i in range(size):
            for c in range(width):
                row[c] = scores[c * size + i]
            softmax(row, width)
            for c in range(width):
                scores[c * size + i] = row[c]
    return by_class.T, labels


def best_classes(scores: Any) -> Any:
    """Each row's first best column; spoils the scores. NumPy's argmax is slow on short rows."""
    by_class = np.ascontiguousarray(scores.T)
    best_array = np.zeros(len(scores), np.intp)
    best: p_Py_ssize_t = indices(best_array)
    size: Py_ssize_t = len(scores)
    highest: p_double = doubles(by_class)
    c: Py_ssize_t
    i: Py_ssize_t
    for c in range(1, len(by_class)):
        rival: p_double = highest + c * size
        for i in range(size):
            best[i] += (c - best[i]) * (rival[i] > highest[i])
            highest[i] = max(highest[i], rival[i])
    return best_array


def learn_columns(engine: Engine, draft: Engine, table: Any, ys: Any, weights: Any) -> bool:
    """Sums the table up in an empty engine of the same kind, then adds that in.

    Returns False, having learned nothing, if the order of the rows would matter.
    """
    check_sizes(table.size, len(ys))
    if engine.fading or engine.observer is not None or not weights.all():
        return False
    codes, labels = factorize(ys)
    places = []
    for label in labels:
        c: Py_ssize_t = draft.classes.find(label)
        places.append(draft.add_class(label) if c == draft.classes.size else c)
    classes = np.array(places, np.intp)[codes]
    for store in draft.stores:
        store.unfocus()
    for column in table.columns:
        draft.likelihood.learn_column(column, classes, weights)
    state = draft.state()
    totals = np.bincount(classes, weights, draft.classes.size)
    state["classes"].update(events=totals, weights=totals, n_learned=table.size)
    with engine.lock:
        if engine.likelihood.n_features() + draft.likelihood.n_features() > engine.max_features:
            return False
        engine.absorb(state)
    return True
