"""P(value | class) = (count + alpha) / (the feature's class total + alpha * its values)."""

from collections.abc import Iterable
from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double, p_Py_ssize_t
from cython.cimports.libc.math import log
from cython.cimports.streamnb.likelihoods.base import (
    Likelihood,
    Product,
    Smoothing,
    empty_products,
    multiply,
)
from cython.cimports.streamnb.likelihoods.counting import stored_alpha
from cython.cimports.streamnb.likelihoods.numeric import is_missing, refuse_magnitude
from cython.cimports.streamnb.likelihoods.panel import TOGETHER
from cython.cimports.streamnb.statistics.arrays import Vectorized, doubles, indices
from cython.cimports.streamnb.statistics.categories import CategoryCounts
from cython.cimports.streamnb.statistics.classes import Classes
from cython.cimports.streamnb.statistics.counts import Totals
from cython.cimports.streamnb.statistics.event import Feature
from cython.cimports.streamnb.statistics.keys import append_pair

from streamnb.likelihoods.codes import factorize
from streamnb.likelihoods.panel import CACHED_SCORES, panels


@cython.cfunc
@cython.exceptval(check=False)
def add_shares(
    shares: cython.pp_double,
    places: cython.pointer[p_Py_ssize_t],
    rows: p_Py_ssize_t,
    size: Py_ssize_t,
    n_classes: Py_ssize_t,
    out: p_double,
) -> Vectorized:
    """Adds shares[column][places[column][event], class] to out[event, class]."""
    chosen = cython.declare(p_double[TOGETHER])
    i: Py_ssize_t
    j: Py_ssize_t
    c: Py_ssize_t
    for i in range(size):
        scores: p_double = out + (rows[i] if rows else i) * n_classes
        for j in range(TOGETHER):
            chosen[j] = shares[j] + places[j][i] * n_classes
        for c in range(n_classes):
            score: float = scores[c]
            for j in range(TOGETHER):
                score += chosen[j][c]
            scores[c] = score


@cython.final
@cython.cclass
class CategoricalLikelihood(Likelihood):
    counts: CategoryCounts

    def __init__(self, classes: Classes, smooth_unseen: bool) -> None:
        self.counts = CategoryCounts()
        Likelihood.__init__(self, classes, self.counts)
        self.smooth_unseen = smooth_unseen
        self.by_column = True

    @cython.cfunc
    def add(self, name: Any, value: Any) -> cython.int:
        if isinstance(value, float):
            refuse_magnitude(name, value)
        return 0 if is_missing(value) else append_pair(self.event, name, value)

    @cython.cfunc
    def score(self, smoothing: Smoothing, out: p_double) -> cython.int:
        totals: Totals = self.counts.totals(smoothing.min_count)
        alpha: float = stored_alpha(smoothing, self.classes.scale)
        n_classes: Py_ssize_t = self.classes.size
        space: p_double = self.workspace.take(2 * n_classes)
        products: cython.pointer[Product] = empty_products(space, n_classes)
        i: Py_ssize_t
        c: Py_ssize_t
        for i in range(self.event.size):
            feature: cython.pointer[Feature] = self.event.features + i
            row: p_double = self.counts.cells + max(feature.row, 0) * self.counts.stride
            known: cython.bint = feature.row >= 0 and row[0] >= totals.threshold
            if not (known or self.smooth_unseen):
                continue
            group: Py_ssize_t = (
                self.counts.groups[feature.row]
                if feature.row >= 0
                else self.counts.find_group(self.event.text + feature.start, feature.length)
            )
            if group < 0 or not totals.sums[group * totals.stride]:
                continue
            sums: p_double = totals.sums + group * totals.stride
            for c in range(n_classes):
                count: float = row[1 + c] if known else 0
                multiply(products + c, (count + alpha) / (sums[1 + c] + alpha * sums[0]))
        for c in range(n_classes):
            out[c] += products[c].logarithm + log(products[c].rest)
        return 0

    def read_column(self, column: Any) -> Any:
        """Makes the column's distinct values the event; gives each value's place in it, or -1."""
        codes, categories = factorize(column.values)
        self.clear()
        name, places = column.name, []
        for category in categories:
            size: Py_ssize_t = self.event.size
            self.add(name, category)
            places.append(size if self.event.size > size else -1)
        self.locate()
        return codes if self.event.size == len(places) else np.array(places, np.intp)[codes]

    def score_columns(self, smoothing: Smoothing, columns: Iterable[Any], out: Any) -> None:
        places = cython.declare(p_Py_ssize_t[TOGETHER])
        shares = cython.declare(p_double[TOGETHER])
        n_classes: Py_ssize_t = self.classes.size
        by_event = np.zeros(out.shape[::-1])
        j: Py_ssize_t
        for group in panels(columns, TOGETHER):
            arrays: list[Any] = []
            for j in range(TOGETHER):
                # A short group is filled up with shares of zero. So is a missing value's, at -1.
                if j < len(group):
                    place_array = self.read_column(group[j])
                share_array = np.zeros((1 + self.event.size, n_classes))
                if j < len(group):
                    share_array[1:] = self.shares(smoothing, None)
                places[j], shares[j] = indices(place_array), doubles(share_array) + n_classes
                arrays += place_array, share_array
            rows: p_Py_ssize_t = cython.NULL if group[0].rows is None else indices(group[0].rows)
            add_shares(shares, places, rows, len(place_array), n_classes, doubles(by_event))
        step = max(CACHED_SCORES // max(n_classes, 1), 16)
        for start in range(0, len(by_event), step):
            out[:, start : start + step] += by_event[start : start + step].T

    def learn_columns(self, columns: Iterable[Any], classes: Any, weights: Any) -> None:
        class_of: p_Py_ssize_t = indices(classes)
        weight_of: p_double = doubles(weights)
        i: Py_ssize_t
        c: Py_ssize_t
        for column in columns:
            place_array = self.read_column(column)
            self.counts.admit(self.event)
            places: p_Py_ssize_t = indices(place_array)
            rows: p_Py_ssize_t = cython.NULL if column.rows is None else indices(column.rows)
            features: cython.pointer[Feature] = self.event.features
            cells: p_double = self.counts.cells
            stride: Py_ssize_t = self.counts.stride
            for i in range(len(place_array)):
                if places[i] >= 0:
                    event: Py_ssize_t = rows[i] if rows else i
                    cells[features[places[i]].row * stride + 1 + class_of[event]] += weight_of[
                        event
                    ]
            for i in range(self.event.size):
                row: p_double = cells + features[i].row * stride
                row[0] = 0
                for c in range(self.classes.size):
                    row[0] += row[1 + c]
