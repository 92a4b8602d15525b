from libc.stdint cimport uint32_t

from streamnb.statistics.event cimport Event

cdef int check_length(str text)
cdef int count_words(Event event, str text)
cdef str fold_in_context(str text)
cdef unsigned char* write_utf8(unsigned char* out, uint32_t code) noexcept
