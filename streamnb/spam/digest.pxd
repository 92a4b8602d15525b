from libc.stdint cimport uint64_t

cdef struct Digest:
    uint64_t low, high

cdef Digest siphash(Digest key, const unsigned char* data, Py_ssize_t size) noexcept
