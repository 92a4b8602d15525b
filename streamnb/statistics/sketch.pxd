from streamnb.statistics.event cimport Event
from streamnb.statistics.moments cimport Moment, Moments
from streamnb.statistics.store cimport Block

cdef enum:
    MOST_BINS = 64

cdef struct Bin:
    double mean, weight

cdef struct Sketch:
    Moment moment
    double width  # zero while every distinct value has a bin of its own
    double size
    Bin bins[MOST_BINS + 1]  # in order; the spare one is used only while making room

cdef Py_ssize_t bins_below(const Sketch* sketch, double value) noexcept

cdef class Sketches(Moments):
    cdef bint fading

    cdef int observe(self, double* cell, double value, double weight)
    cdef int learn_block(self, Event event, Block block, const Py_ssize_t* classes, const double* weights)
    cdef bint is_sound(self, const double* cell) noexcept
    cdef int combine(self, double* cell, const double* other)
