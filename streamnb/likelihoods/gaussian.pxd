from streamnb.likelihoods.base cimport Smoothing
from streamnb.likelihoods.numeric cimport NumericLikelihood
from streamnb.statistics.moments cimport Moments

cdef double LOG_SQRT_TAU

cdef double log_bell(double gap, double precision) noexcept

cdef class GaussianLikelihood(NumericLikelihood):
    cdef Moments moments
    cdef double shift, power
    cdef bint transformed

    cdef double transform(self, object name, double value)
    cdef Py_ssize_t sift(self, object name, const double* values, Py_ssize_t size, double* kept, Py_ssize_t* places)
    cdef bint fit(self, Py_ssize_t row, Smoothing smoothing, double* means, double* variances) noexcept
    cdef int score(self, Smoothing smoothing, double* out)
    cdef int score_values(self, Smoothing smoothing, const double* values, const Py_ssize_t* places, Py_ssize_t size, double* out, Py_ssize_t n_events)
