from streamnb.statistics.event cimport Event

cdef enum:
    BATCH = 48  # words written at once, and all that is read of a field

cdef struct Span:
    Py_ssize_t start, stem_end, end  # stem_end is 0 if the word has no stem
    bint quoted

ctypedef Span Spans[BATCH]

cdef struct Cursor:
    Py_ssize_t position, n_written  # in characters
    bint quoted  # whether the line is

cdef str plain_text(str text)
cdef str plain_field(str value)
cdef int add_text(Event event, str text)
cdef int add_field(Event event, str name, str value)
cdef int add_fact(Event event, str name, str value)
