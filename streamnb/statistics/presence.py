"""The chance that all features are absent, without visiting the vocabulary.

In a class of N events, a feature present in n is absent with chance (D - n) / (D + alpha), where
D = N + alpha. So the sum of log(1 - n / D) over all features is needed. The few frequent ones,
above a cut near N / 12, are summed directly. For the others it is -sum((n / D)**k / k), and the
sums of n**k are kept up to date whatever alpha is.
"""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import INFINITY, log, log1p
from cython.cimports.streamnb.statistics.arrays import Vectorized, address
from cython.cimports.streamnb.statistics.classes import Classes
from cython.cimports.streamnb.statistics.counts import Counts, Totals
from cython.cimports.streamnb.statistics.event import Event
from cython.cimports.streamnb.statistics.presence import LANES, PENDING, REMEMBERED, TERMS, Memo
from cython.cimports.streamnb.statistics.rowset import RowSet

# Bounds on N / cut. At the least, the series errs by under 2e-12 for each word in a message.
LEAST_RATIO = cython.declare(cython.double, 8)
USUAL_RATIO = cython.declare(cython.double, 12)
GREATEST_RATIO = cython.declare(cython.double, 20)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def exchange(sums: p_double, step: Py_ssize_t, cut: float, old: float, new: float) -> cython.void:
    """Replaces one count's powers with another's, in a series whose terms are `step` apart."""
    leaving: float = old / cut if 0 < old <= cut else 0
    entering: float = new / cut if 0 < new <= cut else 0
    out: float = leaving
    into: float = entering
    k: Py_ssize_t
    for k in range(TERMS):
        sums[k * step] += into - out
        out *= leaving
        into *= entering


@cython.cfunc
@cython.exceptval(check=False)
def raise_counts(series: p_double, counts: p_double, size: Py_ssize_t, by: float) -> Vectorized:
    """`exchange` for many counts that grow by the same amount. Overwrites a few after them."""
    sum_array = cython.declare(cython.double[TERMS][LANES])
    sums: p_double = cython.cast(p_double, sum_array)
    cut: float = series[0]
    i: Py_ssize_t
    k: Py_ssize_t
    lane: Py_ssize_t
    for k in range(TERMS):
        for lane in range(LANES):
            sums[k * LANES + lane] = 0
    for lane in range(LANES):
        counts[size + lane] = INFINITY
    for i in range((size + LANES - 1) // LANES):
        for lane in range(LANES):
            count: float = counts[i * LANES + lane]
            exchange(sums + lane, LANES, cut, count, count + by)
    for k in range(TERMS):
        total: float = 0
        for lane in range(LANES):
            total += sums[k * LANES + lane]
        series[1 + k] += total


@cython.final
@cython.cclass
class AbsenceTotals(Totals):
    """`sums` has the number of active features in its first row. Then comes a row for each
    class: its cut, and the sums of (n / cut)**k over the features at or below the cut.
    """

    def __init__(self, counts: Counts, min_count: float, classes: Classes, cuts: Any) -> None:
        self.classes: Classes = classes
        self.frequent: list[RowSet] = []
        self.start_cuts = cuts
        Totals.__init__(self, counts, min_count)

    def fit(self, counts: Counts) -> None:
        self.resize(1 + counts.n_classes, 1 + TERMS, 1 + TERMS)
        c: Py_ssize_t
        for c in range(len(self.frequent), counts.n_classes):
            self.frequent.append(RowSet())
            cuts = self.start_cuts
            self.series(c)[0] = self.classes.weights[c] / USUAL_RATIO if cuts is None else cuts[c]
        self.start_cuts = None
        self.memo_array = np.zeros((counts.n_classes, cython.sizeof(Memo)), np.uint8)
        self.memos = cython.cast(cython.pointer[Memo], address(self.memo_array))

    def rescale(self, factor: float) -> None:
        self.in_use[1:, 0] *= factor
        self.memo_array[:] = 0

    def restore(self, counts: Counts, sums: Any) -> None:
        if sums.shape != self.in_use.shape:
            return
        cuts = sums[1:, 0]
        if ((cuts >= 0) & (cuts <= self.classes.weight_array)).all():
            self.__init__(counts, self.min_count, self.classes, cuts)  # type: ignore[misc]
            agreed = (abs(sums[1:] - self.in_use[1:]) <= 1e-6 * (1 + abs(self.in_use[1:]))).all(1)
            self.in_use[1:][agreed] = sums[1:][agreed]

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def series(self, c: Py_ssize_t) -> p_double:
        return self.sums + (1 + c) * (1 + TERMS)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1, check=False)
    def recount(self, row: Py_ssize_t, c: Py_ssize_t, old: float, new: float) -> cython.int:
        """An active feature's count in a class goes from `old` to `new`."""
        series: p_double = self.series(c)
        cut: float = series[0]
        self.memos[c].size = 0
        if (old > cut) != (new > cut):
            members: RowSet = self.frequent[c]
            members.changed = True
            if new > cut:
                members.add(row)
        exchange(series + 1, 1, cut, old, new)
        return 0

    @cython.cfunc
    def tally(self, counts: Counts, row: Py_ssize_t, sign: float) -> cython.int:
        self.sums[0] += sign
        c: Py_ssize_t
        for c in range(counts.n_classes):
            count: float = counts.cells[row * counts.stride + 1 + c]
            if count > 0:
                self.recount(row, c, count if sign < 0 else 0, count if sign > 0 else 0)
        return 0

    @cython.cfunc
    def learn(
        self, counts: Counts, event: Event, c: Py_ssize_t, weight: float, scale: float
    ) -> cython.int:
        self.raise_cut(counts, c)
        self.memos[c].size = 0
        series: p_double = self.series(c)
        cut: float = series[0]
        pending = cython.declare(cython.double[PENDING])
        n_pending: Py_ssize_t = 0
        i: Py_ssize_t
        for i in range(event.size):
            row: Py_ssize_t = event.features[i].row
            cells: p_double = counts.cells + row * counts.stride
            if cells[0] + weight < self.threshold:
                continue
            if self.min_count:
                if cells[0] < self.threshold:
                    self.tally(counts, row, 1)
            else:  # new features cannot be predicted, and have no counts to tally
                self.sums[0] += cells[0] == 0
            count: float = cells[1 + c]
            if (count > cut) != (count + weight * scale > cut):
                cython.cast(RowSet, self.frequent[c]).add(row)
            pending[n_pending] = count
            n_pending += count <= cut
            if n_pending == PENDING - LANES:
                raise_counts(series, pending, n_pending, weight * scale)
                n_pending = 0
        raise_counts(series, pending, n_pending, weight * scale)
        return 0

    @cython.cfunc
    def frequent_rows(self, counts: Counts, c: Py_ssize_t) -> RowSet:
        """In a fixed order, which gives the same last bits after a reload."""
        members: RowSet = self.frequent[c]
        members.tidy(counts.cells, counts.stride, 1 + c, self.threshold, self.series(c)[0])
        return members

    @cython.cfunc
    def raise_cut(self, counts: Counts, c: Py_ssize_t) -> cython.int:
        series: p_double = self.series(c)
        if not self.classes.weights[c] > GREATEST_RATIO * series[0]:
            return 0
        candidates: RowSet = self.frequent_rows(counts, c)
        self.frequent[c] = RowSet()
        cut: float = self.classes.weights[c] / USUAL_RATIO
        power: float = 1
        k: Py_ssize_t
        for k in range(1, 1 + TERMS):
            power *= series[0] / cut
            series[k] *= power
        series[0] = cut
        self.memos[c].size = 0
        for k in range(candidates.size):
            row: Py_ssize_t = candidates.rows[k]
            self.recount(row, c, 0, counts.cells[row * counts.stride + 1 + c])
        return 0

    @cython.cfunc
    def reweigh(self, counts: Counts) -> cython.int:
        c: Py_ssize_t
        for c in range(counts.n_classes):
            if self.classes.weights[c] < LEAST_RATIO * self.series(c)[0]:
                self.__init__(counts, self.min_count, self.classes, None)  # type: ignore[misc]
            self.raise_cut(counts, c)
            self.frequent_rows(counts, c)  # unlearning lists the rows that it visits again
        return 0

    @cython.cfunc
    @cython.exceptval(1, check=True)
    def log_all_absent(self, counts: Counts, c: Py_ssize_t, alpha: float) -> float:
        events: float = self.classes.weights[c]
        memo: cython.pointer[Memo] = self.memos + c
        if memo.events != events or memo.size == REMEMBERED:
            memo.events, memo.size = events, 0
        i: Py_ssize_t = 0
        while i < memo.size and memo.alphas[i] != alpha:
            i += 1
        if i == memo.size:
            memo.alphas[i], memo.results[i] = alpha, self.sum_absences(counts, c, alpha)
            memo.size += 1
        return memo.results[i] + self.sums[0] * log1p(-alpha / (events + 2 * alpha))

    @cython.cfunc
    @cython.exceptval(1, check=True)
    def sum_absences(self, counts: Counts, c: Py_ssize_t, alpha: float) -> float:
        """The sum of log(1 - n / D)."""
        events: float = self.classes.weights[c]
        inverse: float = 1 / (events + alpha)
        series: p_double = self.series(c)
        total: float = 0
        i: Py_ssize_t
        for i in range(TERMS, 0, -1):
            total = (total - series[i] * (1.0 / i)) * (series[0] * inverse)
        members: RowSet = self.frequent_rows(counts, c)
        product: float = 1
        for i in range(members.size):
            present: float = counts.cells[members.rows[i] * counts.stride + 1 + c]
            product *= (max(events - present, 0) + alpha) * inverse
            if product < 1e-200:
                total += log(product)
                product = 1
        return total + log(product)


@cython.final
@cython.cclass
class PresenceCounts(Counts):
    """In how many events of each class each feature was present."""

    classes: Classes

    def __init__(self, classes: Classes) -> None:
        Counts.__init__(self)
        self.classes = classes
        self.cell_bytes += 4  # any feature may be among a class's frequent ones

    def new_totals(self, min_count: float) -> Totals:
        return AbsenceTotals(self, min_count, self.classes, None)
