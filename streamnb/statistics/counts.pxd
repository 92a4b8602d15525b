from streamnb.statistics.event cimport Event
from streamnb.statistics.store cimport Block, Store

cdef class Counts

cdef class Totals:
    cdef readonly double min_count, threshold
    cdef double* sums
    cdef object sum_array
    cdef Py_ssize_t height, width, stride  # of the part in use, and the array's own width

    cdef int tally(self, Counts counts, Py_ssize_t row, double sign)
    cdef int learn(self, Counts counts, Event event, Py_ssize_t c, double weight, double scale)
    cdef int reweigh(self, Counts counts)

cdef class Counts(Store):
    cdef list watched
    cdef Py_ssize_t* groups
    cdef Py_ssize_t n_groups

    cdef int learn(self, Event event, Py_ssize_t c, double weight, double scale)
    cdef int unlearn(self, Event event, Py_ssize_t c, double weight)
    cdef int subtract(self, Event event, Py_ssize_t c, double weight, double scale)
    cdef int learn_block(self, Event event, Block block, const Py_ssize_t* classes, const double* weights)
    cdef int tally(self, Py_ssize_t row, double sign)
    cdef int combine(self, double* cell, const double* other)
    cdef Totals totals(self, double min_count)
