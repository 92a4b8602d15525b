"""Counts of (feature, category) pairs, grouped by feature."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_const_uchar
from cython.cimports.streamnb.statistics.arrays import indices
from cython.cimports.streamnb.statistics.counts import Counts
from cython.cimports.streamnb.statistics.keys import first_item_end
from cython.cimports.streamnb.statistics.table import FeatureTable

from streamnb.statistics.arrays import with_room


@cython.final
@cython.cclass
class CategoryCounts(Counts):
    def __init__(self) -> None:
        Counts.__init__(self)
        self.refresh()

    def refresh(self) -> None:
        # Numbering the groups afresh also forgets the features whose rows have all gone.
        self.names: FeatureTable = FeatureTable()
        self.group_array = np.zeros(self.table.size + 8, np.intp)
        self.groups = indices(self.group_array)
        watched: list[Any] = self.watched  # type: ignore[has-type]
        self.watched = []
        self.n_groups = 1
        self.admitted(0)
        self.watched = watched
        Counts.refresh(self)

    @cython.cfunc
    def admitted(self, first: Py_ssize_t) -> cython.int:
        if first == self.table.size:
            return 0
        self.group_array = with_room(self.group_array, self.table.size)
        self.groups = indices(self.group_array)
        row: Py_ssize_t
        for row in range(first, self.table.size):
            start: Py_ssize_t = self.table.entries[row].start
            key: p_const_uchar = self.table.text + start
            length: Py_ssize_t = self.table.entries[row + 1].start - start
            self.groups[row] = self.names.intern(key, first_item_end(key, length))
        if self.names.size > self.n_groups:
            while self.names.size > self.n_groups:
                self.n_groups *= 2
            for totals in self.watched:
                totals.fit(self)
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def find_group(self, key: p_const_uchar, length: Py_ssize_t) -> Py_ssize_t:
        """The group of a pair that has no row; negative if its feature is unknown too."""
        return self.names.find(key, first_item_end(key, length))
