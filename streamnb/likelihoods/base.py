"""What the engine asks of every likelihood."""

from collections.abc import Iterable
from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_const_double, p_double
from cython.cimports.libc.math import log
from cython.cimports.libc.string import memset
from cython.cimports.streamnb.likelihoods.base import Product, Smoothing, multiply
from cython.cimports.streamnb.statistics.arrays import Workspace, doubles, indices
from cython.cimports.streamnb.statistics.classes import Classes
from cython.cimports.streamnb.statistics.event import Event, Feature
from cython.cimports.streamnb.statistics.keys import decode_key
from cython.cimports.streamnb.statistics.store import Store, threshold_for

from streamnb.errors import EventTypeError


@cython.cfunc
@cython.exceptval(check=False)
def log_product(factors: p_const_double, size: Py_ssize_t) -> float:
    """The sum of the factors' logarithms."""
    product: Product = Product(0, 1)
    i: Py_ssize_t
    for i in range(size):
        multiply(cython.address(product), factors[i])
    return product.logarithm + log(product.rest)


@cython.cfunc
@cython.exceptval(check=False)
def empty_products(space: p_double, size: Py_ssize_t) -> cython.pointer[Product]:
    """That many products of no factors yet, in twice as many floats."""
    products: cython.pointer[Product] = cython.cast(cython.pointer[Product], space)
    i: Py_ssize_t
    for i in range(size):
        products[i] = Product(0, 1)
    return products


@cython.cclass
class Likelihood:
    """An event goes through `parse`, which may refuse it, and `locate`; neither changes the model.
    Then it can be scored under any number of settings, and learned or unlearned once.

    A subclass supplies `add` and `score`. If its features are independent, it sets `by_column`,
    and frames are then read by the column.
    """

    def __init__(self, classes: Classes, store: Store) -> None:
        self.classes: Classes = classes
        self.store: Store = store
        self.event: Event = Event()
        self.smooth_unseen: cython.bint = False
        self.workspace: Workspace = Workspace()

    @cython.cfunc
    def clear(self) -> cython.int:
        return self.event.clear()

    @cython.cfunc
    def unwrap(self, x: Any) -> Any:
        """Hook: takes note of what came with an event, such as its id, and gives the event."""
        return x

    @cython.cfunc
    def parse(self, x: Any) -> cython.int:
        self.clear()
        if isinstance(x, dict):
            for name, value in cython.cast(dict, x).items():
                self.add(name, value)
        elif hasattr(x, "items"):  # another mapping, or a row of a frame
            for name, value in x.items():
                self.add(name, value)
        else:
            raise EventTypeError(f"this model takes a dict of features, not a {type(x).__name__}")
        return 0

    @cython.cfunc
    def checked(self, x: Any) -> Any:
        """Raises whenever `parse` would. Gives the event, perhaps in a form quicker to read."""
        self.parse(x)
        return x

    @cython.cfunc
    def add(self, name: Any, value: Any) -> cython.int:
        """Puts one feature into the event, skips it if it is missing, or refuses it."""
        raise NotImplementedError

    @cython.cfunc
    @cython.exceptval(check=False)
    def locate(self) -> cython.void:
        self.store.locate(self.event)

    @cython.cfunc
    def score(self, smoothing: Smoothing, out: p_double) -> cython.int:
        """Adds the log-likelihood of the event's features to each class's score."""
        raise NotImplementedError

    @cython.cfunc
    def score_again(self, smoothing: Smoothing, out: p_double) -> cython.int:
        """`score`, straight after a `score` of the same event under the same minimum count."""
        return self.score(smoothing, out)

    @cython.cfunc
    def baseline(self, smoothing: Smoothing, out: p_double) -> cython.int:
        """Adds the part of the log-likelihood that is the same for all events."""
        return 0

    @cython.cfunc
    def same_under(self, min_count: float, other: float) -> cython.bint:
        """True if the event is sure to score the same under the two minimum counts."""
        return False

    @cython.cfunc
    def learn(self, c: Py_ssize_t, weight: float) -> cython.int:
        return self.store.learn(self.event, c, weight, self.classes.scale)

    @cython.cfunc
    def unlearn(self, c: Py_ssize_t, weight: float) -> cython.int:
        return self.store.unlearn(self.event, c, weight)

    @cython.ccall
    def n_features(self) -> Py_ssize_t:
        return self.store.table.size - self.store.n_dead

    def parts(self) -> list["Likelihood"]:
        """The likelihoods that hold the stores."""
        return [self]

    def shown(self, name: Any) -> Any:
        """A feature's name as explanations give it."""
        return name

    def names(self) -> list[Any]:
        """The names of the event's features."""
        features: cython.pointer[Feature] = self.event.features
        return [
            self.shown(decode_key(self.event.text + features[i].start, features[i].length))
            for i in range(self.event.size)
        ]

    @cython.ccall
    def shares(self, smoothing: Smoothing, columns: Any) -> Any:
        """What each of the event's features adds to the scores of the classes with those numbers,
        or with None of all."""
        features: cython.pointer[Feature] = self.event.features
        size: Py_ssize_t = self.event.size
        width: Py_ssize_t = self.classes.size if columns is None else len(columns)
        column: cython.p_Py_ssize_t = cython.NULL
        if columns is not None:
            columns = np.array(columns, np.intp)
            column = indices(columns)
        shares, score_array = np.zeros((size, width)), np.empty(self.classes.size)
        out: p_double = doubles(shares)
        scores: p_double = doubles(score_array)
        i: Py_ssize_t
        j: Py_ssize_t
        try:
            self.event.size = 1
            for i in range(size):
                if features[i].row < 0 and not self.smooth_unseen:
                    continue
                self.event.features = features + i
                memset(scores, 0, self.classes.size * cython.sizeof(cython.double))
                self.score(smoothing, scores)
                for j in range(width):
                    out[i * width + j] = scores[column[j] if column else j]
        finally:
            self.event.features, self.event.size = features, size
        return shares

    def survey(self, smoothing: Smoothing, c: Py_ssize_t, start: int, stop: int) -> tuple[Any, Any]:
        """The active rows in a range, and their shares at the value typical of one class."""
        events = self.store.rows[start:stop, 0]
        rows = start + np.flatnonzero(events >= threshold_for(smoothing.min_count))
        self.event.clear()
        row: Py_ssize_t
        for row in rows.tolist():
            self.event.append(0, self.store.typical(row, c))
            self.event.features[self.event.size - 1].row = row
        return rows, self.shares(smoothing, None)

    def score_columns(self, smoothing: Smoothing, columns: Iterable[Any], out: Any) -> None:
        """Adds the features' scores to out[class, event]."""
        for column in columns:
            for event, value in zip(column.places(), column.values.tolist(), strict=True):
                self.read_one(column.name, value)
                scores = np.zeros(self.classes.size)
                self.score(smoothing, doubles(scores))
                out[:, event] += scores

    def learn_columns(self, columns: Iterable[Any], classes: Any, weights: Any) -> None:
        """Learns the features from many events, given the class and weight of each."""
        for column in columns:
            places = column.places()
            cells = column.values.tolist(), classes[places].tolist(), weights[places].tolist()
            for value, c, weight in zip(*cells, strict=True):
                self.read_one(column.name, value)
                self.learn(c, weight)

    def read_one(self, name: Any, value: Any) -> None:
        self.clear()
        self.add(name, value)
        self.locate()
