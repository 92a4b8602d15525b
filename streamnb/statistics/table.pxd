from libc.stdint cimport uint32_t, uint64_t

from streamnb.statistics.event cimport Event, Feature

cdef extern from *:
    void prefetch "__builtin_prefetch"(const void* place) noexcept

cdef struct Slot:
    uint32_t hash
    uint32_t row_after  # the row plus one; zero marks an empty slot

cdef struct Entry:
    uint64_t head
    Py_ssize_t start  # the key ends where the next entry's starts

cdef class FeatureTable:
    cdef readonly Py_ssize_t size
    cdef Py_ssize_t n_moves  # how often the keys have been given other rows
    cdef Slot* slots
    cdef Entry* entries
    cdef unsigned char* text
    cdef Py_ssize_t mask, capacity, room
    cdef object slot_array, entry_array, text_array

    cdef int expect(self, Py_ssize_t keys, Py_ssize_t length)
    cdef int rehash(self, Py_ssize_t slots)
    cdef inline Slot* slot_of(self, const Feature* feature, const unsigned char* text) noexcept
    cdef void locate(self, Event event, const double* cells, Py_ssize_t stride) noexcept
    cdef Py_ssize_t find(self, const unsigned char* key, Py_ssize_t length) noexcept
    cdef Py_ssize_t admit(self, const Feature* feature, const unsigned char* text) except -1
    cdef inline void occupy(self, Slot* slot, const Feature* feature, const unsigned char* text) noexcept
    cdef Py_ssize_t intern(self, const unsigned char* key, Py_ssize_t length) except -1
    cdef void keep(self, const unsigned char* wanted) noexcept
    cpdef object name(self, Py_ssize_t row)
