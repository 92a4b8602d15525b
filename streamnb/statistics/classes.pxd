cdef class Classes:
    cdef readonly list labels
    cdef readonly dict index
    cdef readonly Py_ssize_t size
    cdef double* events
    cdef double* weights
    cdef object event_array, weight_array
    cdef readonly double scale
    cdef double growth
    cdef public long long n_learned

    cdef Py_ssize_t find(self, object label) except -1
    cdef void record(self, Py_ssize_t c, double weight) noexcept
