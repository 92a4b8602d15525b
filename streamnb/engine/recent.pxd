cdef class RecentEvent:
    cdef object text
    cdef list items
    cdef Py_ssize_t size

    cdef int remember(self, object x) except -1
    cdef bint matches(self, object x) except -1
