from libc.stdint cimport uint32_t

from streamnb.statistics.event cimport Event

cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)

cdef enum:  # how a character is folded; zero until it has been met
    ALONE = 1
    TO_SEVERAL = 2
    MARK = 3  # with the character before it

cdef struct Spelling:
    unsigned char utf8[6]
    unsigned char length, folds

cdef bint is_short(Event event, str text) noexcept
cdef int count_words(Event event, str text) except -1
cdef str fold_in_context(str text)
cdef unsigned char* write_utf8(unsigned char* out, uint32_t code) noexcept
