cdef extern from "sys/mman.h":
    int madvise(void* start, size_t size, int advice) noexcept
    int MADV_DONTNEED

cdef void* address(object array)
cdef double* doubles(object array)
cdef Py_ssize_t* indices(object array)
cdef void release(void* start, Py_ssize_t size) noexcept

cdef class Workspace:
    cdef object array
    cdef double* start
    cdef Py_ssize_t size

    cdef double* take(self, Py_ssize_t size)
