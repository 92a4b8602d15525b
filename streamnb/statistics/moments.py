"""Welford's running mean and variance, with the third and fourth moments, by feature and class."""

import cython
import numpy as np
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import INFINITY, fabs, hypot
from cython.cimports.libc.string import memset
from cython.cimports.streamnb.statistics.arrays import Vectorized, doubles
from cython.cimports.streamnb.statistics.event import Event, Feature
from cython.cimports.streamnb.statistics.moments import MEDIANS, Moment, Samples
from cython.cimports.streamnb.statistics.store import BLOCK, Block, Store, less

MOMENT_FIELDS = ("weight", "mean", "m2", "m3", "m4", "mean_error", "m2_error")
ROUNDING = cython.declare(cython.double, 1e-14)  # some tens of steps' worth


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def pool(a: cython.pointer[Moment], b: Moment) -> cython.void:
    """Adds sample b to sample a, by Pébay's formulas. A negative weight takes a point out."""
    if a.weight == 0:
        a[0] = b
        return
    if a.m2 == 0 and b.m2 == 0 and fabs(b.mean - a.mean) <= a.mean_error + b.mean_error:
        # The same constant, but for what unlearning has done to its last digits.
        a.mean = b.mean = a.mean if a.mean_error < b.mean_error else b.mean
    weight: float = a.weight + b.weight
    theirs: float = b.weight / weight
    ours: float = a.weight / weight
    gap: float = b.mean - a.mean
    between: float = gap * gap * a.weight * theirs
    a.m4 += b.m4 + gap * (
        gap * between * (ours * ours - ours * theirs + theirs * theirs)
        + gap * 6 * (ours * ours * b.m2 + theirs * theirs * a.m2)
        + 4 * (ours * b.m3 - theirs * a.m3)
    )
    a.m3 += b.m3 + gap * (between * (ours - theirs) + 3 * (ours * b.m2 - theirs * a.m2))
    a.m2 += b.m2 + between
    a.mean += gap * theirs
    a.weight = weight
    a.mean_error = a.mean_error * ours + b.mean_error * theirs
    a.m2_error += b.m2_error


@cython.cfunc
@cython.exceptval(check=False)
def withdraw(moment: cython.pointer[Moment], value: float, weight: float) -> cython.void:
    """Takes a point out. What is left of a variance by rounding alone must not count as one."""
    left: float = less(moment.weight, weight)
    if left == 0:
        memset(moment, 0, cython.sizeof(Moment))
        return
    # Rounding errors are independent, so they add in squares. Added plainly they would outgrow
    # the variance of a window that slides for long.
    moment.mean_error = hypot(moment.mean_error, ROUNDING * max(fabs(value), fabs(moment.mean)))
    slip: float = ROUNDING * moment.m2 + 2 * weight * fabs(value - moment.mean) * moment.mean_error
    moment.m2_error = hypot(moment.m2_error, slip * moment.weight / left)
    pool(moment, Moment(-weight, value, 0, 0, 0, 0, 0))
    if not moment.m2 > moment.m2_error:
        moment.m2 = moment.m3 = moment.m4 = 0


@cython.cfunc
@cython.exceptval(check=False)
def select(values: p_double, size: Py_ssize_t, middle: Py_ssize_t) -> float:
    """The value that sorting would put at `middle`, by quickselect. Reorders the values."""
    low: Py_ssize_t = 0
    high: Py_ssize_t = size
    i: Py_ssize_t
    while True:
        pivot: float = values[middle]
        below: Py_ssize_t = low
        for i in range(low, high):
            values[i], values[below] = values[below], values[i]
            below += values[below] < pivot
        equal: Py_ssize_t = below
        for i in range(below, high):
            values[i], values[equal] = values[equal], values[i]
            equal += not values[equal] > pivot
        if below <= middle < equal:
            return pivot
        low, high = (low, below) if middle < below else (equal, high)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def select_near(values: p_double, size: Py_ssize_t, middle: Py_ssize_t, guess: float) -> float:
    """`select`, in one pass or two if the guess is right or next to right."""
    below: Py_ssize_t = 0
    above: Py_ssize_t = 0
    i: Py_ssize_t
    for i in range(size):
        below += values[i] < guess
        above += values[i] > guess
    if below <= middle < size - above:
        return guess
    if middle != below - 1 and middle != size - above:
        return select(values, size, middle)
    sign: float = -1 if middle < below else 1
    nearest: float = INFINITY
    for i in range(size):
        nearest = min(nearest, sign * values[i] if sign * values[i] > sign * guess else INFINITY)
    return sign * nearest


@cython.cfunc
@cython.exceptval(check=False)
def take_moments(
    block: Block,
    classes: cython.p_const_Py_ssize_t,
    weights: cython.p_const_double,
    n_classes: Py_ssize_t,
    samples: cython.pointer[Samples],
) -> Vectorized:
    """Each class's moments by their definition, which needs no division for each value. The inner
    loops run across a row, whose features are independent."""
    of: cython.pointer[Samples]
    weight: float
    c: Py_ssize_t
    i: Py_ssize_t
    j: Py_ssize_t
    for c in range(n_classes):
        of = samples + c
        for j in range(block.width):
            of.weight[j] = of.mean[j] = of.m2[j] = of.m3[j] = of.m4[j] = 0
    # Summing gaps from one of the values, held in `mean`, keeps a constant exactly constant.
    for i in range(block.size):
        of, weight = samples + classes[i], weights[i]
        for j in range(block.width):
            value: float = block.values[j * BLOCK + i]
            origin: float = of.mean[j]
            origin = origin if of.weight[j] else value
            of.mean[j] = origin
            of.weight[j] += weight if value == value else 0.0
            of.m2[j] += weight * (value - origin) if value == value else 0.0
    for c in range(n_classes):
        of = samples + c
        for j in range(block.width):
            of.mean[j] += of.m2[j] / of.weight[j]
            of.m2[j] = 0
    for i in range(block.size):
        of, weight = samples + classes[i], weights[i]
        for j in range(block.width):
            gap: float = block.values[j * BLOCK + i] - of.mean[j]
            gap = gap if gap == gap else 0.0
            square: float = weight * gap * gap
            of.m2[j] += square
            of.m3[j] += square * gap
            of.m4[j] += square * gap * gap


@cython.cclass
class Moments(Store):
    def __init__(self, extra_depth: Py_ssize_t = 0) -> None:
        Store.__init__(self, len(MOMENT_FIELDS) + extra_depth)

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.exceptval(check=False)
    def moment(self, row: Py_ssize_t, c: Py_ssize_t) -> cython.pointer[Moment]:
        return cython.cast(
            cython.pointer[Moment], self.cells + row * self.stride + 1 + c * self.depth
        )

    @cython.cfunc
    def observe(self, cell: p_double, value: float, weight: float) -> cython.int:
        """Adds a point to a cell, or with a negative weight takes it out."""
        moment: cython.pointer[Moment] = cython.cast(cython.pointer[Moment], cell)
        if weight < 0:
            withdraw(moment, value, -weight)
        else:
            pool(moment, Moment(weight, value, 0, 0, 0, 0, 0))
        return 0

    @cython.cfunc
    def learn(self, event: Event, c: Py_ssize_t, weight: float, scale: float) -> cython.int:
        self.admit(event)
        i: Py_ssize_t
        for i in range(event.size):
            row: p_double = self.cells + event.features[i].row * self.stride
            row[0] += weight
            self.observe(row + 1 + c * self.depth, event.features[i].value, weight * scale)
        return 0

    @cython.cfunc
    def unlearn(self, event: Event, c: Py_ssize_t, weight: float) -> cython.int:
        i: Py_ssize_t
        for i in range(event.size):
            feature: cython.pointer[Feature] = event.features + i
            if feature.row >= 0 and self.moment(feature.row, c).weight > 0:
                row: p_double = self.cells + feature.row * self.stride
                row[0] = less(row[0], min(weight, self.moment(feature.row, c).weight))
                self.observe(row + 1 + c * self.depth, feature.value, -weight)
                self.settle(row)
        return 0

    @cython.cfunc
    def learn_block(
        self,
        event: Event,
        block: Block,
        classes: cython.p_const_Py_ssize_t,
        weights: cython.p_const_double,
    ) -> cython.int:
        space = np.empty((self.n_classes, cython.sizeof(Samples) // cython.sizeof(cython.double)))
        samples: cython.pointer[Samples] = cython.cast(cython.pointer[Samples], doubles(space))
        take_moments(block, classes, weights, self.n_classes, samples)
        c: Py_ssize_t
        j: Py_ssize_t
        for c in range(self.n_classes):
            of: cython.pointer[Samples] = samples + c
            for j in range(block.width):
                if of.weight[j]:
                    row: Py_ssize_t = event.features[j].row
                    self.cells[row * self.stride] += of.weight[j]
                    sample: Moment = Moment(
                        of.weight[j], of.mean[j], of.m2[j], of.m3[j], of.m4[j], 0, 0
                    )
                    pool(self.moment(row, c), sample)
        return 0

    @cython.cfunc
    def combine(self, cell: p_double, other: cython.p_const_double) -> cython.int:
        theirs: Moment = cython.cast(cython.pointer[Moment], other)[0]
        pool(cython.cast(cython.pointer[Moment], cell), theirs)
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def typical(self, row: Py_ssize_t, c: Py_ssize_t) -> float:
        return self.moment(row, c).mean if self.moment(row, c).weight else self.overall(row).mean

    @cython.cfunc
    @cython.exceptval(check=False)
    def is_sound(self, cell: cython.p_const_double) -> cython.bint:
        """The third and fourth powers of large values do overflow, and no score uses them."""
        moment: cython.pointer[Moment] = cython.cast(cython.pointer[Moment], cell)
        return (
            0 <= moment.weight < 1e120
            and fabs(moment.mean) < 1e150
            and 0 <= moment.m2 < 1e305
            and (moment.m2 <= 1e250 * moment.weight or not moment.weight)
            and fabs(moment.mean_error) + fabs(moment.m2_error) < INFINITY
        )

    def rescale(self, factor: float) -> None:
        for field in ("weight", "m2", "m3", "m4", "m2_error"):
            self.rows[:, 1 + MOMENT_FIELDS.index(field) :: self.depth] *= factor

    @cython.cfunc
    @cython.exceptval(check=False)
    def overall(self, row: Py_ssize_t) -> Moment:
        """A feature's moments over all classes."""
        total: Moment = Moment(0, 0, 0, 0, 0, 0, 0)
        c: Py_ssize_t
        for c in range(self.n_classes):
            if self.moment(row, c).weight > 0:
                pool(cython.address(total), self.moment(row, c)[0])
        return total

    @cython.cfunc
    @cython.exceptval(check=False)
    def fit(
        self, row: Py_ssize_t, alpha: float, means: p_double, precisions: p_double
    ) -> cython.bint:
        """Each class's mean and 1 / steadied variance. False if the feature has never varied."""
        n_classes: Py_ssize_t = self.n_classes
        moment: cython.pointer[Moment]
        variances: p_double = precisions  # as scratch
        varied: Py_ssize_t = 0
        lacking: cython.bint = False
        c: Py_ssize_t
        for c in range(n_classes):
            moment = self.moment(row, c)
            if not moment.weight > 0:
                lacking = True
            elif moment.m2 > 0:
                variances[varied] = moment.m2 / moment.weight
                varied += 1
        total: Moment = Moment(1, 0, 0, 0, 0, 0, 0)
        if lacking or not varied:
            total = self.overall(row)
            if not total.m2 > 0:
                return False
        reference: float  # the lower median
        if varied > 2:
            last: p_double = self.medians + row % MEDIANS
            reference = last[0] = select_near(variances, varied, (varied - 1) // 2, last[0])
        else:
            reference = (
                min(variances[0], variances[varied - 1]) if varied else total.m2 / total.weight
            )
        sharpest: float = min(1e9 / reference, 1e300)
        alpha = min(alpha, 1e100)
        for c in range(n_classes):
            moment = self.moment(row, c)
            means[c] = moment.mean
            precisions[c] = min((moment.weight + alpha) / (moment.m2 + alpha * reference), sharpest)
        for c in range(n_classes if lacking else 0):
            if not self.moment(row, c).weight > 0:
                means[c], precisions[c] = total.mean, min(total.weight / total.m2, sharpest)
        return True
