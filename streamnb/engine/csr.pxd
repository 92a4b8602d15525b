from libc.stdint cimport int32_t

from streamnb.likelihoods.numeric cimport NumericLikelihood
from streamnb.statistics.arrays cimport Workspace

cdef class Rows:
    cdef NumericLikelihood likelihood
    cdef tuple arrays
    cdef Workspace workspace
    cdef Py_ssize_t height, width, n_values
    cdef Py_ssize_t* starts
    cdef int32_t* all_columns
    cdef void* all_values
    cdef bint has_integers
    cdef double* sifted
    cdef Py_ssize_t sifted_start, sifted_stop
    cdef int32_t* columns
    cdef double* values

    cdef Py_ssize_t read(self, Py_ssize_t row) except -1
    cdef int sift(self, Py_ssize_t start, Py_ssize_t size) except -1
    cdef bint has_repeats(self) except -1
