from streamnb.statistics.store cimport WIDEST, Block

cdef enum:
    TOGETHER = 4  # columns that are scored in one pass, which spares reading and writing the scores

cdef class Panel:
    cdef Block block
    cdef list names, arrays
    cdef object value_array
    cdef void* sources[WIDEST]
    cdef int kinds[WIDEST]
    cdef const Py_ssize_t* rows
    cdef Py_ssize_t length

    cdef int hold(self, list columns)
    cdef bint advance(self) except -1
