"""Counts of (feature, category) pairs, grouped by feature."""

import cython
import numpy as np
from cython import Py_ssize_t, p_const_uchar
from cython.cimports.streamnb.statistics.arrays import indices
from cython.cimports.streamnb.statistics.counts import Counts
from cython.cimports.streamnb.statistics.event import Event, Feature
from cython.cimports.streamnb.statistics.keys import first_item_end
from cython.cimports.streamnb.statistics.store import ROW_BYTES
from cython.cimports.streamnb.statistics.table import FeatureTable

from streamnb.statistics.arrays import with_room

# The tuner keeps totals for three minimum counts. They are always counted, so that a setting
# makes no difference to a model's size.
TOTALS_COUNTED = cython.declare(Py_ssize_t, 3)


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
        self.number_groups(0)
        Counts.refresh(self)

    @cython.cfunc
    @cython.exceptval(check=False)
    def size_with(self, event: Event, n_classes: Py_ssize_t) -> Py_ssize_t:
        group_bytes: Py_ssize_t = ROW_BYTES + TOTALS_COUNTED * n_classes * self.cell_bytes
        size: Py_ssize_t = self.names.size * group_bytes + self.names.entries[self.names.size].start
        i: Py_ssize_t
        for i in range(0 if event is None else event.size):
            feature: cython.pointer[Feature] = event.features + i
            key: p_const_uchar = event.text + feature.start
            if feature.row < 0 and self.find_group(key, feature.length) < 0:
                size += group_bytes + first_item_end(key, feature.length)
        return size + Counts.size_with(self, event, n_classes)

    @cython.cfunc
    def admitted(self, first: Py_ssize_t) -> cython.int:
        n_groups: Py_ssize_t = self.n_groups
        if first < self.table.size:
            self.number_groups(first)
        if self.n_groups > n_groups:
            for totals in self.watched:
                totals.fit(self)
        return 0

    @cython.cfunc
    def number_groups(self, first: Py_ssize_t) -> cython.int:
        self.group_array = with_room(self.group_array, self.table.size, first)
        self.groups = indices(self.group_array)
        row: Py_ssize_t
        for row in range(first, self.table.size):
            start: Py_ssize_t = self.table.entries[row].start
            key: p_const_uchar = self.table.text + start
            length: Py_ssize_t = self.table.entries[row + 1].start - start
            self.groups[row] = self.names.intern(key, first_item_end(key, length))
        self.n_groups: Py_ssize_t = max(self.names.size, 1)
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def find_group(self, key: p_const_uchar, length: Py_ssize_t) -> Py_ssize_t:
        """The group of a pair that has no row; negative if its feature is unknown too."""
        return self.names.find(key, first_item_end(key, length))
