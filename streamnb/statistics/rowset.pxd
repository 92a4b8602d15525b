from libc.stdint cimport uint32_t

cdef class RowSet:
    cdef uint32_t* rows
    cdef Py_ssize_t size, capacity
    cdef Py_ssize_t in_order  # the first this many are sorted
    cdef bint changed
    cdef object array

    cdef int add(self, Py_ssize_t row) except -1
    cdef void tidy(self, const double* cells, Py_ssize_t stride, Py_ssize_t column, double threshold, double cut) noexcept
