from streamnb.statistics.classes cimport Classes
from streamnb.statistics.counts cimport Counts, Totals
from streamnb.statistics.event cimport Event
from streamnb.statistics.rowset cimport RowSet

cdef enum:
    TERMS = 12  # of the power series
    REMEMBERED = 8
    LANES = 8  # counts whose powers are taken side by side
    PENDING = 128  # changes that are gathered before they go into a series

cdef struct Memo:  # a class's latest results; most events change only one class
    double events
    Py_ssize_t size
    double alphas[REMEMBERED]
    double results[REMEMBERED]

cdef class AbsenceTotals(Totals):
    cdef Classes classes
    cdef list frequent
    cdef object start_cuts, memo_array
    cdef Memo* memos

    cdef int tally(self, Counts counts, Py_ssize_t row, double sign)
    cdef int learn(self, Counts counts, Event event, Py_ssize_t c, double weight, double scale)
    cdef int reweigh(self, Counts counts)
    cdef double* series(self, Py_ssize_t c) noexcept
    cdef inline int recount(self, Py_ssize_t row, Py_ssize_t c, double old, double new) except -1
    cdef RowSet frequent_rows(self, Counts counts, Py_ssize_t c)
    cdef int raise_cut(self, Counts counts, Py_ssize_t c)
    cdef double log_all_absent(self, Counts counts, Py_ssize_t c, double alpha) except? 1
    cdef double sum_absences(self, Counts counts, Py_ssize_t c, double alpha) except? 1
