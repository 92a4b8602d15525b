"""How often each feature occurred in each class, with running totals over the active ones."""

from __future__ import annotations

import math
from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double
from cython.cimports.streamnb.statistics.arrays import Vectorized, doubles
from cython.cimports.streamnb.statistics.event import Event, Feature
from cython.cimports.streamnb.statistics.store import (
    BLOCK,
    WIDEST,
    Block,
    Store,
    less,
    threshold_for,
)

from streamnb.statistics.arrays import enlarged, frozen_copy, with_room

GROUPS_AT_ONCE = 256  # bounds the memory that comparing totals takes


@cython.cfunc
@cython.exceptval(check=False)
def add_occurrences(
    values: cython.p_const_double, weights: cython.p_const_double, size: Py_ssize_t, total: p_double
) -> Vectorized:
    """Adds to `total` the weights of the positive values."""
    terms = cython.declare(cython.double[BLOCK])
    i: Py_ssize_t
    for i in range(size):
        weight: float = weights[i]
        terms[i] = weight if values[i] > 0 else 0.0
    while size > 1:  # by halves, as the compiler may not reorder a sum
        half: Py_ssize_t = size // 2
        size -= half
        for i in range(half):
            terms[i] += terms[size + i]
    total[0] += terms[0]


@cython.cclass
class Totals:
    """Sums over the features that reach one minimum count, so that no prediction visits them all.

    For each group of features: how many are active, then each class's total count.
    """

    def __init__(self, counts: Counts, min_count: float) -> None:
        self.min_count: float = min_count
        self.threshold: float = threshold_for(min_count)
        self.sum_array: Any = np.zeros((0, 0))
        self.height: Py_ssize_t = 0
        self.width: Py_ssize_t = 0
        self.stride: Py_ssize_t = 0
        self.fit(counts)
        row: Py_ssize_t
        for row in range(counts.table.size):
            if counts.cells[row * counts.stride] >= self.threshold:
                self.tally(counts, row, 1)

    @property
    def in_use(self) -> Any:
        return self.sum_array[: self.height, : self.width]

    def fit(self, counts: Counts) -> None:
        """Follows the store when it has more groups or classes."""
        self.resize(counts.n_groups, 1 + counts.n_classes, counts.stride)

    def resize(self, height: Py_ssize_t, width: Py_ssize_t, stride: Py_ssize_t) -> None:
        if stride > self.stride:
            self.sum_array = enlarged(self.sum_array, (height, stride), self.height)
        self.sum_array = with_room(self.sum_array, height, self.height)
        self.sums, self.stride = doubles(self.sum_array), max(stride, self.stride)
        self.height, self.width = height, width

    def rescale(self, factor: float) -> None:
        self.in_use[:, 1:] *= factor

    def state(self) -> list[Any]:
        return [self.min_count, frozen_copy(self.in_use)]

    def restore(self, counts: Counts, sums: Any) -> None:
        """Takes over saved sums, whose last bits depend on the order of learning."""
        ours, sums = self.in_use, sums[: self.height]
        if sums.shape != ours.shape:
            return
        for start in range(0, self.height, GROUPS_AT_ONCE):
            part = slice(start, start + GROUPS_AT_ONCE)
            if (abs(sums[part] - ours[part]) <= 1e-9 * ours[part]).all():  # allclose is slow
                ours[part] = sums[part]

    @cython.cfunc
    def tally(self, counts: Counts, row: Py_ssize_t, sign: float) -> cython.int:
        """Adds a feature's counts to the sums, or with sign -1 takes them out."""
        sums: p_double = self.sums
        if counts.groups:
            sums += counts.groups[row] * self.stride
        sums[0] += sign
        cells: p_double = counts.cells + row * counts.stride + 1
        c: Py_ssize_t
        for c in range(counts.n_classes):
            sums[1 + c] = max(sums[1 + c] + sign * cells[c * counts.depth], 0)
        return 0

    @cython.cfunc
    def learn(
        self, counts: Counts, event: Event, c: Py_ssize_t, weight: float, scale: float
    ) -> cython.int:
        """Called just before the event is added to the counts."""
        ungrouped: float = 0
        i: Py_ssize_t
        if not (self.min_count or counts.groups):  # the usual case, which needs no branches
            n_new: Py_ssize_t = 0
            for i in range(event.size):
                n_new += counts.cells[event.features[i].row * counts.stride] == 0
                ungrouped += event.features[i].value
            self.sums[0] += n_new
            self.sums[1 + c] += weight * scale * ungrouped
            return 0
        for i in range(event.size):
            feature: cython.pointer[Feature] = event.features + i
            events: float = counts.cells[feature.row * counts.stride]
            if events < self.threshold:
                if events + weight < self.threshold:
                    continue
                self.tally(counts, feature.row, 1)
            if counts.groups:
                group: Py_ssize_t = counts.groups[feature.row]
                self.sums[group * self.stride + 1 + c] += weight * scale * feature.value
            else:
                ungrouped += feature.value
        self.sums[1 + c] += weight * scale * ungrouped
        return 0

    @cython.cfunc
    def reweigh(self, counts: Counts) -> cython.int:
        """Hook: see `Store.reweigh`."""
        return 0


@cython.cclass
class Counts(Store):
    """Keeps totals up to date for every minimum count that has been asked about since `focus`."""

    def __init__(self, depth: Py_ssize_t = 1) -> None:
        Store.__init__(self, depth)
        self.n_groups: Py_ssize_t = 1
        self.watched: list[Totals] = []

    def new_totals(self, min_count: float) -> Totals:
        return Totals(self, min_count)

    @cython.cfunc
    def totals(self, min_count: float) -> Totals:
        totals: Totals
        for totals in self.watched:
            if totals.min_count == min_count:
                return totals
        totals = self.new_totals(min_count)
        self.watched.append(totals)
        return totals

    def focus(self, min_count: float) -> None:
        self.watched = [self.totals(min_count)]

    def unfocus(self) -> None:
        self.watched = []

    def refresh(self) -> None:
        min_counts = [stale.min_count for stale in self.watched]
        self.watched = []  # frees the stale ones first
        self.watched = [self.new_totals(min_count) for min_count in min_counts]

    @cython.cfunc
    def learn(self, event: Event, c: Py_ssize_t, weight: float, scale: float) -> cython.int:
        self.admit(event)
        totals: Totals
        for totals in self.watched:
            totals.learn(self, event, c, weight, scale)
        column: Py_ssize_t = 1 + c * self.depth
        i: Py_ssize_t
        for i in range(event.size):
            row: p_double = self.cells + event.features[i].row * self.stride
            row[0] += weight
            row[column] += weight * scale * event.features[i].value
        return 0

    @cython.cfunc
    def unlearn(self, event: Event, c: Py_ssize_t, weight: float) -> cython.int:
        return self.subtract(event, c, weight, 1)

    @cython.cfunc
    def subtract(self, event: Event, c: Py_ssize_t, weight: float, scale: float) -> cython.int:
        """The mirror image of `learn`, for a caller that knows the scale it learned at."""
        largest: float = 0
        column: Py_ssize_t = 1 + c * self.depth
        i: Py_ssize_t
        for i in range(event.size):
            feature: cython.pointer[Feature] = event.features + i
            if feature.row < 0 or self.cells[feature.row * self.stride + column] == 0:
                continue
            row: p_double = self.cells + feature.row * self.stride
            self.tally(feature.row, -1)
            largest = max(largest, min(row[column], weight * scale * feature.value))
            row[0] = less(row[0], weight)
            row[column] = less(row[column], weight * scale * feature.value)
            self.settle(row)
            self.tally(feature.row, 1)
        if largest > 1e6 * scale:  # it has swallowed the last digits of the totals it was in
            self.refresh()
        return 0

    @cython.cfunc
    def learn_block(
        self,
        event: Event,
        block: Block,
        classes: cython.p_const_Py_ssize_t,
        weights: cython.p_const_double,
    ) -> cython.int:
        cells = cython.declare(p_double[WIDEST])
        i: Py_ssize_t
        j: Py_ssize_t
        for j in range(block.width):
            cells[j] = self.cells + event.features[j].row * self.stride
            add_occurrences(block.values + j * BLOCK, weights, block.size, cells[j])
        # Across the row, so that no sum has to wait for the one before it.
        for i in range(block.size):
            column: Py_ssize_t = 1 + classes[i]
            weight: float = weights[i]
            for j in range(block.width):
                cells[j][column] += weight * block.values[j * BLOCK + i]
        return 0

    @cython.cfunc
    def tally(self, row: Py_ssize_t, sign: float) -> cython.int:
        totals: Totals
        for totals in self.watched:
            if self.cells[row * self.stride] >= totals.threshold:
                totals.tally(self, row, sign)
        return 0

    def reweigh(self) -> None:
        totals: Totals
        for totals in self.watched:
            totals.reweigh(self)

    @cython.cfunc
    def combine(self, cell: p_double, other: cython.p_const_double) -> cython.int:
        cell[0] += other[0]
        return 0

    def widen(self, n_classes: Py_ssize_t) -> None:
        Store.widen(self, n_classes)
        for totals in self.watched:
            totals.fit(self)

    def rescale(self, factor: float) -> None:
        self.cell_array[: self.table.size] *= [1.0] + [factor] * (self.stride - 1)
        for totals in self.watched:
            totals.rescale(factor)

    def state(self) -> dict[str, Any]:
        return {**Store.state(self), "totals": [totals.state() for totals in self.watched]}

    def check(self, state: dict[str, Any], n_classes: Py_ssize_t) -> None:
        Store.check(self, state, n_classes)
        for min_count, sums in state["totals"]:
            if not (math.isfinite(min_count) and np.isfinite(sums).all()):
                raise ValueError("the totals are infinite or not numbers")

    def restore(self, state: dict[str, Any]) -> None:
        for min_count, sums in state["totals"][:64]:
            self.totals(min_count).restore(self, sums)
