from streamnb.statistics.classes cimport Classes
from streamnb.statistics.counts cimport Counts, Totals
from streamnb.statistics.event cimport Event

cdef class AbsenceTotals(Totals):
    cdef Classes classes
    cdef list frequent, in_order
    cdef object start_cuts

    cdef int tally(self, Counts counts, Py_ssize_t row, double sign)
    cdef int learn(self, Counts counts, Event event, Py_ssize_t c, double weight, double scale)
    cdef int reweigh(self, Counts counts)
    cdef double* series(self, Py_ssize_t c) noexcept
    cdef int recount(self, Py_ssize_t row, Py_ssize_t c, double old, double new)
    cdef int raise_cut(self, Counts counts, Py_ssize_t c)
    cdef double log_all_absent(self, Counts counts, Py_ssize_t c, double alpha)
