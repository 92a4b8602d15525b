"""The shape of each feature in each class, as a histogram of bounded size.

Only bins that hold something exist, so an outlier costs one bin, not the resolution. The bin width
is the least power of two at which the values fit. That does not depend on their order, and any two
sketches share a grid, so they merge.
"""

import cython
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import floor, frexp, isnan, ldexp
from cython.cimports.libc.string import memmove, memset
from cython.cimports.streamnb.statistics.event import Event
from cython.cimports.streamnb.statistics.moments import Moments
from cython.cimports.streamnb.statistics.sketch import MOST_BINS, Bin, Sketch
from cython.cimports.streamnb.statistics.store import BLOCK, Block, less

from streamnb.statistics.moments import MOMENT_FIELDS

FINEST = cython.declare(cython.double, 2.0**-660)  # 1e100 / FINEST is still finite
FADED = cython.declare(cython.double, 1e-6)  # share of the weight below which a bin is forgotten


@cython.cfunc
@cython.exceptval(check=False)
def bins_below(sketch: cython.pointer[cython.const[Sketch]], value: float) -> Py_ssize_t:
    low: Py_ssize_t = 0
    size: Py_ssize_t = cython.cast(Py_ssize_t, sketch.size)
    while size > 1:
        half: Py_ssize_t = size // 2
        low += half * (sketch.bins[low + half - 1].mean < value)
        size -= half
    return low + (size and sketch.bins[low].mean < value)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def together(a: float, b: float, width: float) -> cython.bint:
    return floor(a / width) == floor(b / width) if width else a == b


@cython.cfunc
@cython.exceptval(check=False)
def bin_of(sketch: cython.pointer[Sketch], value: float, place: Py_ssize_t) -> Py_ssize_t:
    """The bin that covers a value, given how many are below it; -1 if there is none."""
    if place < sketch.size and together(sketch.bins[place].mean, value, sketch.width):
        return place
    if place and together(sketch.bins[place - 1].mean, value, sketch.width):
        return place - 1
    return -1


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def join(target: cython.pointer[Bin], other: Bin) -> cython.void:
    target.weight += other.weight
    if target.weight > 0:
        moved: float = target.mean + (other.mean - target.mean) * (other.weight / target.weight)
        # Rounding must not carry the mean out of its bin.
        target.mean = min(max(moved, min(target.mean, other.mean)), max(target.mean, other.mean))


@cython.cfunc
@cython.exceptval(check=False)
def regroup(sketch: cython.pointer[Sketch], width: float, lightest: float) -> cython.void:
    """Joins the bins that share a step of that width, and drops those not over `lightest`."""
    size: Py_ssize_t = cython.cast(Py_ssize_t, sketch.size)
    kept: Py_ssize_t = 0
    i: Py_ssize_t
    for i in range(size):
        if not sketch.bins[i].weight > lightest:
            continue
        if kept and together(sketch.bins[kept - 1].mean, sketch.bins[i].mean, width):
            join(sketch.bins + kept - 1, sketch.bins[i])
        else:
            sketch.bins[kept] = sketch.bins[i]
            kept += 1
    memset(sketch.bins + kept, 0, (size - kept) * cython.sizeof(Bin))
    sketch.size, sketch.width = kept, width


@cython.cfunc
@cython.exceptval(check=False)
def coarsen(sketch: cython.pointer[Sketch]) -> cython.void:
    width: float = sketch.width
    if not width:
        closest: float = 1e101
        exponent: cython.int = 0
        i: Py_ssize_t
        for i in range(MOST_BINS):
            closest = min(closest, sketch.bins[i + 1].mean - sketch.bins[i].mean)
        frexp(max(closest, FINEST), cython.address(exponent))
        width = ldexp(1, exponent - 1)
    while sketch.size > MOST_BINS:
        width *= 2
        regroup(sketch, width, 0)


@cython.cfunc
@cython.exceptval(check=False)
def insert(sketch: cython.pointer[Sketch], new: Bin) -> cython.void:
    place: Py_ssize_t = bins_below(sketch, new.mean)
    found: Py_ssize_t = bin_of(sketch, new.mean, place)
    if found >= 0:
        join(sketch.bins + found, new)
        return
    after: Py_ssize_t = cython.cast(Py_ssize_t, sketch.size) - place
    memmove(sketch.bins + place + 1, sketch.bins + place, after * cython.sizeof(Bin))
    sketch.bins[place] = new
    sketch.size += 1
    if sketch.size > MOST_BINS:
        coarsen(sketch)


@cython.cfunc
@cython.exceptval(check=False)
def remove(sketch: cython.pointer[Sketch], value: float, weight: float) -> cython.void:
    found: Py_ssize_t = bin_of(sketch, value, bins_below(sketch, value))
    if found < 0:
        return
    target: cython.pointer[Bin] = sketch.bins + found
    target.weight = less(target.weight, weight)
    if not target.weight:
        regroup(sketch, sketch.width, 0)
        return
    moved: float = target.mean + (target.mean - value) * (weight / target.weight)
    if together(moved, target.mean, sketch.width):
        target.mean = moved


@cython.final
@cython.cclass
class Sketches(Moments):
    def __init__(self, fading: bool) -> None:
        Moments.__init__(self, cython.sizeof(Sketch) // 8 - len(MOMENT_FIELDS))
        self.fading = fading

    @cython.cfunc
    def observe(self, cell: p_double, value: float, weight: float) -> cython.int:
        Moments.observe(self, cell, value, weight)
        sketch: cython.pointer[Sketch] = cython.cast(cython.pointer[Sketch], cell)
        if not sketch.moment.weight:
            memset(sketch, 0, cython.sizeof(Sketch))
        elif weight < 0:
            remove(sketch, value, -weight)
        else:
            if self.fading:
                # The values may have drawn together since the grid was chosen.
                finer: cython.bint = sketch.size < MOST_BINS // 4 and sketch.width > FINEST
                width: float = sketch.width / 2 if finer else sketch.width
                regroup(sketch, width, FADED * sketch.moment.weight)
            insert(sketch, Bin(value, weight))
        return 0

    @cython.cfunc
    def learn_block(
        self,
        event: Event,
        block: Block,
        classes: cython.p_const_Py_ssize_t,
        weights: cython.p_const_double,
    ) -> cython.int:
        i: Py_ssize_t
        j: Py_ssize_t
        for j in range(block.width):
            cells: p_double = self.cells + event.features[j].row * self.stride
            values: p_double = block.values + j * BLOCK
            for i in range(block.size):
                if not isnan(values[i]):
                    cells[0] += weights[i]
                    self.observe(cells + 1 + classes[i] * self.depth, values[i], weights[i])
        return 0

    @cython.cfunc
    def combine(self, cell: p_double, other: cython.p_const_double) -> cython.int:
        ours: cython.pointer[Sketch] = cython.cast(cython.pointer[Sketch], cell)
        theirs: cython.pointer[Sketch] = cython.cast(cython.pointer[Sketch], other)
        Moments.combine(self, cell, other)
        regroup(ours, max(ours.width, theirs.width), 0)
        i: Py_ssize_t
        for i in range(cython.cast(Py_ssize_t, theirs.size)):
            insert(ours, theirs.bins[i])
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def is_sound(self, cell: cython.p_const_double) -> cython.bint:
        sketch: cython.pointer[Sketch] = cython.cast(cython.pointer[Sketch], cell)
        if not (0 <= sketch.size <= MOST_BINS and 0 <= sketch.width <= 1e102):
            return False
        i: Py_ssize_t
        for i in range(cython.cast(Py_ssize_t, sketch.size)):
            if not (-1e101 < sketch.bins[i].mean < 1e101 and 0 <= sketch.bins[i].weight < 1e300):
                return False
        return Moments.is_sound(self, cell)

    def rescale(self, factor: float) -> None:
        Moments.rescale(self, factor)
        first_weight = len(MOMENT_FIELDS) + 3
        for start in range(1, 1 + self.n_classes * self.depth, self.depth):
            self.rows[:, start + first_weight : start + self.depth : 2] *= factor
