cimport cython

from streamnb.statistics.event cimport Event
from streamnb.statistics.store cimport WIDEST, Block, Store

cdef enum:
    MEDIANS = 256

cdef struct Moment:
    double weight, mean, m2, m3, m4
    double mean_error, m2_error  # estimates of what unlearning has left behind by rounding

cdef struct Samples:  # one class's moments, for each feature of a block
    double weight[WIDEST]
    double mean[WIDEST]
    double m2[WIDEST]
    double m3[WIDEST]
    double m4[WIDEST]

cdef class Moments(Store):
    # The latest median variances, by row. They are only guesses, so rows may share a place.
    cdef double medians[MEDIANS]

    cdef int learn(self, Event event, Py_ssize_t c, double weight, double scale)
    cdef int unlearn(self, Event event, Py_ssize_t c, double weight)
    cdef int learn_block(self, Event event, Block block, const Py_ssize_t* classes, const double* weights)
    cdef int combine(self, double* cell, const double* other)
    cdef double typical(self, Py_ssize_t row, Py_ssize_t c) noexcept
    cdef bint is_sound(self, const double* cell) noexcept
    cdef int observe(self, double* cell, double value, double weight)
    cdef bint fit(self, Py_ssize_t row, double alpha, double* means, double* precisions) noexcept
    cdef Moment overall(self, Py_ssize_t row) noexcept
    @cython.final
    cdef inline Moment* moment(self, Py_ssize_t row, Py_ssize_t c) noexcept
