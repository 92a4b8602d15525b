from streamnb.spam.scoring cimport Score, Vote
from streamnb.statistics.arrays cimport Workspace
from streamnb.statistics.event cimport Event

cdef bint starts_quote(str text, Py_ssize_t position) noexcept
cdef void mark_quoted(Event event, Py_ssize_t first) noexcept

cdef class Quotes:
    cdef Workspace workspace
    cdef Py_ssize_t* own  # the places of the tokens that are not quoted
    cdef Py_ssize_t n_own  # 0 unless the message has both a quote and words of its own

    cdef int find(self, Event event, str text, list fields)
    cdef Score limited(self, Score whole, Vote* spare) noexcept
