from streamnb.likelihoods.base cimport Likelihood, Smoothing
from streamnb.likelihoods.panel cimport Panel

cdef double LARGEST

cdef bint is_missing(object value) except -1
cdef int refuse_magnitude(object name, double value)
cdef bint all_ordinary(const double* values, Py_ssize_t size, bint signed_too) noexcept

cdef class NumericLikelihood(Likelihood):
    cdef double plain_above  # `sift` leaves values from here to LARGEST as they are

    cdef bint sift(self, object name, double* values, Py_ssize_t size) except -1
    cdef int add(self, object name, object value)
    cdef int score_panel(self, Smoothing smoothing, Panel panel, double* out, Py_ssize_t stride)
    cdef int read_panel(self, Panel panel, list columns)
    cdef bint next_block(self, Panel panel) except -1
