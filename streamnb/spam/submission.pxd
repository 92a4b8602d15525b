cdef bint has_enough_ham(double ham, double spam) noexcept

cdef class Submission:
    cdef readonly object message
    cdef bytes report_id
    cdef double ham, spam
