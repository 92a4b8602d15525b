cdef void* address(object array)
cdef double* doubles(object array)
cdef Py_ssize_t* indices(object array)

cdef class Workspace:
    cdef object array
    cdef double* start
    cdef Py_ssize_t size

    cdef double* take(self, Py_ssize_t size)
