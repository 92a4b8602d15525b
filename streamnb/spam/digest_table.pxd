from libc.stdint cimport uint32_t

cdef enum:
    KEY_SIZE = 16

cdef struct Slot:
    uint32_t hash, row_after

cdef class DigestTable:
    cdef object row_array, slot_array
    cdef unsigned char* rows
    cdef Slot* slots
    cdef Py_ssize_t size, width, oldest, n_rows, capacity, mask

    cdef int rebuild(self)
    cdef Slot* slot_of(self, const unsigned char* key) noexcept
    cdef unsigned char* find(self, const unsigned char* key) noexcept
    cdef int put(self, const unsigned char* key, const void* value)
    cdef void drop(self, const unsigned char* key) noexcept
    cdef void keep_latest(self, Py_ssize_t most) noexcept
