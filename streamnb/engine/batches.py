"""Many events in one call, as a list or as columns."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double, p_Py_ssize_t
from cython.cimports.streamnb.engine.core import Engine, read_weight, softmax
from cython.cimports.streamnb.statistics.arrays import Vectorized, doubles, indices

from streamnb.engine.outcome import Outcome
from streamnb.errors import is_caused_by_input
from streamnb.likelihoods.codes import factorize
from streamnb.likelihoods.panel import CACHED_SCORES
from streamnb.statistics.arrays import enlarged

# The steps that an event can be taken through.
SCORE = cython.declare(cython.int, 1)
NORMALISE = cython.declare(cython.int, 2)
CHECK_LIMITS = cython.declare(cython.int, 4)
LEARN = cython.declare(cython.int, 8)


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


@cython.cfunc
def run(
    engine: Engine,
    xs: list[Any],
    ys: list[Any] | None,
    ws: list[Any] | None,
    steps: cython.int,
    errors: dict[int, BaseException] | None,
) -> Any:
    """Takes each event through the steps. Only one with a label is checked or learned.

    An event's error is put into `errors`; without them it is raised. The caller holds the lock.
    """
    size: Py_ssize_t = len(xs)
    width: Py_ssize_t = engine.classes.size if steps & SCORE else 0
    scores, counts = np.zeros((size, width)), np.empty((2, size), np.intp)
    out: p_double = doubles(scores)
    count: p_Py_ssize_t = indices(counts)
    weight: float = 1
    c: Py_ssize_t = 0
    i: Py_ssize_t
    for i in range(size):
        count[i], count[size + i] = engine.classes.n_learned, engine.classes.size
        y = None if ys is None else ys[i]
        try:
            if y is not None:
                c, weight = engine.classes.find(y), 1 if ws is None else read_weight(ws[i])
            engine.read(xs[i])
            if steps & SCORE:
                engine.joint(engine.smoothing, out + i * width)
            if steps & NORMALISE:
                softmax(out + i * width, engine.classes.size)
            if y is not None and steps & CHECK_LIMITS:
                engine.check_limits(c, weight)
            if y is not None and steps & LEARN:
                engine.commit(y, c, weight)
        except BaseException as error:
            if errors is None or not is_caused_by_input(error):
                raise
            errors[i] = error
        if steps & SCORE and engine.classes.size > width:
            width = engine.classes.size + width // 4
            scores = enlarged(scores, (size, width), i + 1)
            out = doubles(scores)
    if width != engine.classes.size:
        scores = np.ascontiguousarray(scores[:, : engine.classes.size])
    return scores, counts


def run_rows(
    engine: Engine, xs: list[Any], ys: Any, ws: Any, scoring: bool, learning: bool
) -> Outcome:
    """Scores each event, and learns it unless its label is None. One that fails changes nothing,
    and the others go on. Without `learning`, a label is only checked."""
    for column in (ys, ws):
        check_sizes(len(xs), len(xs if column is None else column))
    steps = CHECK_LIMITS | (SCORE | NORMALISE if scoring else 0) | (LEARN if learning else 0)
    errors: dict[int, BaseException] = {}
    with engine.lock:
        probabilities, counts = run(engine, xs, ys, ws, steps, errors)
    n_learned, n_classes = counts.tolist()
    return Outcome(probabilities, n_learned, n_classes, errors, [])


def learn_events(engine: Engine, xs: list[Any], ys: list[Any], ws: Any, scored: bool) -> Any:
    """Learns all the events in order, or none. If `scored`, gives each one's probabilities from
    just before."""
    check_sizes(len(xs), len(ys))
    weights: list[float] | None = None if ws is None else read_weights(ws, len(xs)).tolist()
    i: Py_ssize_t
    with engine.lock:
        new_labels, checked = set(), []
        for i in range(len(xs)):
            is_new: cython.bint = engine.classes.find(ys[i]) == engine.classes.size
            if is_new and (weights is None or weights[i]):
                new_labels.add(ys[i])
            checked.append(engine.likelihood.checked(xs[i]))
        engine.classes.check_room(len(new_labels))
        steps = LEARN | (SCORE | NORMALISE if scored else 0)
        return run(engine, checked, ys, weights, steps, None)[0]


def score_events(engine: Engine, xs: list[Any], normalised: cython.bint) -> tuple[Any, list[Any]]:
    """A row of scores for each event, and the label of each column."""
    with engine.lock:
        scores = run(engine, xs, None, None, SCORE | (NORMALISE if normalised else 0), None)[0]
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
        engine.likelihood.score_columns(engine.smoothing, table.columns, by_class)
        labels = list(engine.classes.labels)
    if normalised and width:
        normalise(by_class)
    return by_class.T, labels


def normalise(by_class: Any) -> None:
    """`softmax` for each column. NumPy takes several exponentials at once."""
    step = max(CACHED_SCORES // len(by_class), 256)
    with np.errstate(under="ignore"):
        for start in range(0, by_class.shape[1], step):
            part = by_class[:, start : start + step]
            part -= np.maximum.reduce(part)
            np.exp(part, out=part)
            part /= np.add.reduce(part)


@cython.cfunc
@cython.exceptval(check=False)
def find_best(
    scores: p_double, n_classes: Py_ssize_t, size: Py_ssize_t, best: p_Py_ssize_t
) -> Vectorized:
    start: Py_ssize_t
    c: Py_ssize_t
    i: Py_ssize_t
    for start in range(0, size, 512):  # few enough rows for the CPU's cache
        for c in range(1, n_classes):
            rivals: p_double = scores + c * size
            for i in range(start, min(start + 512, size)):
                best[i] += (c - best[i]) & -cython.cast(Py_ssize_t, rivals[i] > scores[i])
                scores[i] = max(scores[i], rivals[i])


def best_classes(scores: Any) -> Any:
    """Each row's first best column; spoils the scores. NumPy's argmax is slow on short rows."""
    by_class = np.ascontiguousarray(scores.T)
    best = np.zeros(len(scores), np.intp)
    find_best(doubles(by_class), len(by_class), len(scores), indices(best))
    return best


def learn_columns(engine: Engine, draft: Engine, table: Any, ys: Any, weights: Any) -> bool:
    """Sums the table up in an empty engine of the same kind, then adds that in.

    Returns False, having learned nothing, if the order of the rows would matter.
    """
    check_sizes(table.size, len(ys))
    if engine.fading or engine.is_observed() or not weights.all():
        return False
    codes, labels = factorize(ys)
    places = []
    for label in labels:
        c: Py_ssize_t = draft.classes.find(label)
        places.append(draft.add_class(label) if c == draft.classes.size else c)
    classes = np.array(places, np.intp)[codes]
    for store in draft.stores:
        store.unfocus()
    draft.likelihood.learn_columns(table.columns, classes, weights)
    state = draft.state()
    totals = np.bincount(classes, weights, draft.classes.size)
    state["classes"].update(events=totals, weights=totals, n_learned=table.size)
    with engine.lock:
        if engine.likelihood.n_features() + draft.likelihood.n_features() > engine.max_features:
            return False
        engine.absorb(state)
    return True
