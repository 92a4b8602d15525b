from streamnb.likelihoods.base cimport Likelihood, Smoothing

cdef enum:
    BLOCK = 2048  # values of a column handled at once, to stay in the CPU's cache

cdef struct Block:
    const double* values
    const Py_ssize_t* rows  # of a sparse column; else null, and the rows run on from `start`
    Py_ssize_t start, size

cdef double LARGEST

cdef bint is_missing(object value) except -1
cdef int refuse_magnitude(object name, double value)
cdef bint all_ordinary(const double* values, Py_ssize_t size, bint signed_too) noexcept

cdef class NumericLikelihood(Likelihood):
    cdef double plain_above  # `sift` leaves values from here to LARGEST as they are

    cdef bint sift(self, object name, double* values, Py_ssize_t size) except -1
    cdef int add(self, object name, object value)
    cdef int score_block(self, Smoothing smoothing, Block block, double* out, Py_ssize_t stride)
    cdef object read_column(self, object column)
    cdef Block read_block(self, object column, object array, Py_ssize_t start, double* values)
