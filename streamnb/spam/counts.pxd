from streamnb.statistics.counts cimport Counts
from streamnb.statistics.event cimport Event

cdef struct Update:  # what one report adds to each of its tokens
    double weight  # to the events that the token occurred in
    double count, adjustment  # to its cell of the report's class; with no count, nothing is added

cdef class SpamCounts(Counts):
    cdef int add(self, Event event, Py_ssize_t c, Update update, double scale)
    cdef int take_back(self, Event event, Py_ssize_t c, Update update, double scale)
    cdef Update likely_update(self, Event event, Py_ssize_t first, double share, Py_ssize_t c, double weight) noexcept
    cdef int combine(self, double* cell, const double* other)
    cdef bint is_sound(self, const double* cell) noexcept
