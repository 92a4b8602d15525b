from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcmp

cdef extern from *:
    int trailing_zeros "__builtin_ctzll"(unsigned long long bits) noexcept

cdef enum:
    PADDING = 8  # keys are read 8 bytes at a time, so every buffer of keys ends in spare bytes
    UNSEEN = -1

cdef struct Feature:
    uint64_t head  # the key's first 8 bytes, which for most words is all of it
    Py_ssize_t start
    uint32_t length
    uint32_t hash
    Py_ssize_t row
    double value

cdef inline bint same_tails(const unsigned char* a, const unsigned char* b, Py_ssize_t length) noexcept:
    """Whether two keys of that length and with the same head are equal. Few need a call."""
    return length <= 8 or (
        memcmp(a + length - 8, b + length - 8, 8) == 0 and (length <= 16 or memcmp(a, b, length) == 0)
    )

cdef void describe(Feature* feature, const unsigned char* text, Py_ssize_t start, Py_ssize_t length) noexcept

cdef class Event:
    cdef Feature* features
    cdef Py_ssize_t size, capacity
    cdef Py_ssize_t limit  # on `size`; a power of two
    cdef unsigned char* text
    cdef Py_ssize_t used, room
    cdef Py_ssize_t* seen
    cdef Py_ssize_t seen_mask, serial
    cdef object feature_array, text_array, seen_array

    cdef int allocate(self)
    cdef int clear(self) except -1
    cdef void shorten(self, Py_ssize_t size) noexcept
    cdef int expect(self, Py_ssize_t more) except -1
    cdef unsigned char* reserve(self, Py_ssize_t more)
    cdef int append(self, Py_ssize_t start, double value) except -1
    cdef inline int count(self, Py_ssize_t start, Py_ssize_t length) except -1
    cdef int count_words(self, Py_ssize_t start) except -1
