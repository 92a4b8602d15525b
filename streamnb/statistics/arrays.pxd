cdef extern from "sys/mman.h":
    int madvise(void* start, size_t size, int advice) noexcept
    int MADV_DONTNEED

cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12 && !defined(__clang__)
    #define VECTORIZED __attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
    #else
    #define VECTORIZED
    #endif
    """
    # Stands for `void` as the result of a module's private function. That is then compiled for
    # each width of vector, and the loader picks the widest that the processor has.
    ctypedef void Vectorized "VECTORIZED void"

cdef void* address(object array)
cdef double* doubles(object array)
cdef Py_ssize_t* indices(object array)
cdef void release(void* start, Py_ssize_t size) noexcept

cdef class Workspace:
    cdef object array
    cdef double* start
    cdef Py_ssize_t size

    cdef double* take(self, Py_ssize_t size)
