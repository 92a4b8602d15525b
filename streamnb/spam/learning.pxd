from streamnb.spam.counts cimport Update

cdef class Learner:
    cdef Py_ssize_t run_class
    cdef double run_gradient

    cdef Update update_for(self, double score, Py_ssize_t size, Py_ssize_t c, double weight, double trust) noexcept
