"""What the spam filter stores of a token: for each class, a count and an adjustment."""

from typing import Any

import cython
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import INFINITY
from cython.cimports.streamnb.spam.counts import Update
from cython.cimports.streamnb.statistics.counts import Counts
from cython.cimports.streamnb.statistics.event import Event
from cython.cimports.streamnb.statistics.store import less


@cython.final
@cython.cclass
class SpamCounts(Counts):
    """A row is: events, ham's count and adjustment, spam's count and adjustment.

    Each class has an adjustment of its own, so that all are sums that only unlearning lowers.
    """

    def __init__(self) -> None:
        Counts.__init__(self, 2)

    def focus(self, min_count: float) -> None:
        """Learning always judges with no minimum count."""
        self.watched = [self.totals(each) for each in dict.fromkeys([0.0, min_count])]

    def frequencies(self, faded: bool) -> Any:
        """By counts, so that the words of one long message go before those of a short one."""
        return Counts.frequencies(self, True)

    @cython.cfunc
    def add(self, event: Event, c: Py_ssize_t, update: Update, scale: float) -> cython.int:
        if not update.count:
            return 0
        self.learn(event, c, update.weight, scale * (update.count / update.weight))
        i: Py_ssize_t
        for i in range(event.size):
            self.cells[event.features[i].row * self.stride + 2 + 2 * c] += update.adjustment * scale
        return 0

    @cython.cfunc
    def take_back(self, event: Event, c: Py_ssize_t, update: Update, scale: float) -> cython.int:
        """The mirror image of `add`."""
        if not update.count:
            return 0
        self.subtract(event, c, update.weight, scale * (update.count / update.weight))
        i: Py_ssize_t
        for i in range(event.size):
            if event.features[i].row >= 0:
                cell: p_double = self.cells + event.features[i].row * self.stride + 1 + 2 * c
                cell[1] = less(cell[1], update.adjustment * scale) if cell[0] else 0
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def likely_update(
        self, event: Event, first: Py_ssize_t, share: float, c: Py_ssize_t, weight: float
    ) -> Update:
        """What a message that is not remembered added: it shows in any token that only it had.

        It was counted if that share of its tokens, from `first` on, has a count in the class.
        """
        count: float = INFINITY
        adjustment: float = INFINITY
        n_counted: Py_ssize_t = 0
        i: Py_ssize_t
        for i in range(event.size):
            row: Py_ssize_t = event.features[i].row
            cell: p_double = self.cells + max(row, 0) * self.stride + 1 + 2 * c
            if row >= 0 and cell[0]:
                count, adjustment = min(count, cell[0]), min(adjustment, cell[1])
                n_counted += i >= first
        if count == INFINITY or n_counted < share * (event.size - first):
            return Update(weight, 0, 0)
        return Update(weight, min(count, weight), adjustment * min(weight / count, 1))

    @cython.cfunc
    def combine(self, cell: p_double, other: cython.p_const_double) -> cython.int:
        cell[0] += other[0]
        cell[1] += other[1]
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def is_sound(self, cell: cython.p_const_double) -> cython.bint:
        return Counts.is_sound(self, cell) and Counts.is_sound(self, cell + 1)
