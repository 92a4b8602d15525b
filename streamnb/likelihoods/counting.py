"""What the likelihoods over word counts share."""

from collections import Counter
from typing import Any

import cython
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import log
from cython.cimports.streamnb.likelihoods.base import Likelihood, Smoothing, log_product
from cython.cimports.streamnb.likelihoods.counting import Active
from cython.cimports.streamnb.likelihoods.numeric import (
    NumericLikelihood,
    all_ordinary,
    refuse_magnitude,
)
from cython.cimports.streamnb.likelihoods.panel import TOGETHER, Panel
from cython.cimports.streamnb.statistics.arrays import Vectorized, doubles
from cython.cimports.streamnb.statistics.classes import Classes
from cython.cimports.streamnb.statistics.counts import Counts
from cython.cimports.streamnb.statistics.event import Feature
from cython.cimports.streamnb.statistics.store import BLOCK, Block
from cython.cimports.streamnb.text.words import count_words, is_short

from streamnb.errors import EventTypeError, EventValueError, about_feature


@cython.cfunc
@cython.exceptval(check=False)
def stored_alpha(smoothing: Smoothing, scale: float) -> float:
    """Alpha in the units of the counts. Never zero, so that no class is ruled out for good."""
    return max(smoothing.alpha, 1e-10) * scale


@cython.cfunc
@cython.exceptval(check=False)
def log_likelihood(words: cython.pointer[cython.const[Active]]) -> float:
    """The sum of each feature's value times the logarithm of its factor."""
    total: float = log_product(words.factors, words.plain)
    i: Py_ssize_t
    for i in range(words.plain, words.size):
        total += words.values[i - words.plain] * log(words.factors[i])
    return total


@cython.cfunc
def counted(tokens: Any) -> Any:
    for token in tokens:
        if not isinstance(token, (str, tuple)):  # a row of numbers must not pass for tokens
            kind = type(token).__name__
            raise EventTypeError(f"a list of tokens holds str or tuples, not a {kind}")
    return Counter(tokens)


@cython.cfunc
@cython.exceptval(check=False)
def add_products(
    block: Block, units: p_double, n_classes: Py_ssize_t, out: p_double, stride: Py_ssize_t
) -> Vectorized:
    """Adds each value times units[feature, class]. A BLAS product would keep idle threads
    spinning, and its rounding depends on the processor."""
    few = cython.declare(cython.double[TOGETHER])
    c: Py_ssize_t
    i: Py_ssize_t
    k: Py_ssize_t
    j: Py_ssize_t = 0
    while j < block.width:
        values: p_double = block.values + j * BLOCK
        together: Py_ssize_t = TOGETHER if j + TOGETHER <= block.width else 1
        for c in range(n_classes):
            scores: p_double = out + c * stride
            for k in range(together):
                few[k] = units[(j + k) * n_classes + c]
            if together == 1:
                for i in range(block.size):
                    scores[block.rows[i] if block.rows else block.start + i] += few[0] * values[i]
                continue
            for i in range(block.size):
                score: float = scores[block.start + i]
                for k in range(TOGETHER):
                    score += few[k] * values[k * BLOCK + i]
                scores[block.start + i] = score
        j += together


@cython.cclass
class CountLikelihood(NumericLikelihood):
    """Takes a dict of counts, a list of tokens or text. Its score must be linear in each value.

    The vocabulary counts as at least `least_vocabulary` features, as if some had yet to occur.
    """

    def __init__(self, classes: Classes, counts: Counts, smooth_unseen: bool) -> None:
        Likelihood.__init__(self, classes, counts)
        self.counts: Counts = counts
        self.smooth_unseen = smooth_unseen
        self.by_column = self.ignores_zero = self.adds_values = True
        self.plain_above = 0

    @cython.cfunc
    def parse(self, x: Any) -> cython.int:
        if not isinstance(x, str):
            return Likelihood.parse(self, counted(x) if isinstance(x, list) else x)
        self.event.clear()
        return self.add_text(cython.cast(str, x))

    @cython.cfunc
    def checked(self, x: Any) -> Any:
        if not (isinstance(x, str) and is_short(self.event, cython.cast(str, x))):
            self.parse(x)
        return x

    @cython.cfunc
    def add_text(self, text: str) -> cython.int:
        return count_words(self.event, text)

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def sift(self, name: Any, values: p_double, size: Py_ssize_t) -> cython.bint:
        i: Py_ssize_t
        if not all_ordinary(values, size, False):
            for i in range(size):
                refuse_magnitude(name, values[i])
                if values[i] < 0:
                    raise EventValueError(about_feature(name, "is negative, and a count cannot be"))
                values[i] = values[i] if values[i] > 0 else 0
        return values[0] > 0

    @cython.cfunc
    def score_again(self, smoothing: Smoothing, out: p_double) -> cython.int:
        self.words_found = True
        try:
            return self.score(smoothing, out)
        finally:
            self.words_found = False

    @cython.cfunc
    def active(self, threshold: float) -> cython.pointer[Active]:
        """The event's features that have reached the minimum count.

        Which ones have, and how often they occur, cannot be predicted. So each is written to both
        lists, and the end of the right one moves on.
        """
        words: cython.pointer[Active] = cython.address(self.words)
        if self.words_found:
            return words
        size: Py_ssize_t = self.event.size
        room: Py_ssize_t = 2 * size + 2
        space: p_double = self.workspace.take(4 * room)
        cells: cython.pp_double = cython.cast(cython.pp_double, space)
        values: p_double = space + room
        later: cython.pp_double = cython.cast(cython.pp_double, space + 2 * room)
        features: cython.pointer[Feature] = self.event.features
        rows: p_double = self.counts.cells
        stride: Py_ssize_t = self.counts.stride
        plain: Py_ssize_t = 0
        weighted: Py_ssize_t = 0
        i: Py_ssize_t
        for i in range(size):
            value: float = features[i].value
            row: p_double = rows + max(features[i].row, 0) * stride
            known: Py_ssize_t = (features[i].row >= 0) & (row[0] >= threshold)
            repeats: Py_ssize_t = (value == 1) + 2 * (value == 2)
            cells[plain] = cells[plain + 1] = later[weighted] = row + 1
            values[weighted] = value
            plain += known * repeats
            weighted += known & (repeats == 0)
        for i in range(weighted):
            cells[plain + i] = later[i]
        words[0] = Active(
            plain + weighted, plain, cells, values, space + 2 * room, space + 3 * room, 0
        )
        if self.smooth_unseen:
            for i in range(size):
                if features[i].row < 0 or rows[features[i].row * stride] < threshold:
                    words.unseen += features[i].value
        return words

    @cython.cfunc
    def score_panel(
        self, smoothing: Smoothing, panel: Panel, out: p_double, stride: Py_ssize_t
    ) -> cython.int:
        unit_array = self.shares(smoothing, None)
        units: p_double = doubles(unit_array)
        while self.next_block(panel):
            add_products(panel.block, units, self.classes.size, out, stride)
        return 0
