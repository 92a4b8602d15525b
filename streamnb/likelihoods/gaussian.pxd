from streamnb.likelihoods.base cimport Smoothing
from streamnb.likelihoods.numeric cimport NumericLikelihood
from streamnb.likelihoods.panel cimport Panel
from streamnb.statistics.moments cimport Moments

cdef double LOG_SQRT_TAU

cdef double log_bell(double gap, double precision) noexcept

cdef class GaussianLikelihood(NumericLikelihood):
    cdef Moments moments
    cdef double shift, power
    cdef bint transformed

    cdef double transform(self, object name, double value)
    cdef bint sift(self, object name, double* values, Py_ssize_t size) except -1
    cdef bint fit(self, Py_ssize_t row, Smoothing smoothing, double* means, double* precisions) noexcept
    cdef bint same_under(self, double min_count, double other)
    cdef int score(self, Smoothing smoothing, double* out)
    cdef int score_panel(self, Smoothing smoothing, Panel panel, double* out, Py_ssize_t stride)
