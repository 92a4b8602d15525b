cdef class Limits:
    cdef list parts
    cdef double max_weight
    cdef Py_ssize_t max_bytes

    cdef int check(self, double weight, Py_ssize_t n_classes, Py_ssize_t n_classes_after)
    cdef Py_ssize_t size(self, Py_ssize_t n_classes, bint with_event)
