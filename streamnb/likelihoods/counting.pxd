from streamnb.likelihoods.base cimport Smoothing
from streamnb.likelihoods.numeric cimport NumericLikelihood
from streamnb.statistics.counts cimport Counts

cdef struct Active:
    Py_ssize_t size
    double** cells  # each feature's counts, by class
    double* values
    double* factors  # scratch, as long as the others
    double* spare
    double unseen  # the sum of the other features' values

cdef double stored_alpha(Smoothing smoothing, double scale) noexcept

cdef class CountLikelihood(NumericLikelihood):
    cdef Counts counts

    cdef int parse(self, object x)
    cdef int check(self, object x)
    cdef int add_text(self, str text)
    cdef Py_ssize_t sift(self, object name, const double* values, Py_ssize_t size, double* kept, Py_ssize_t* places)
    cdef Active active(self, double threshold)
    cdef int score_values(self, Smoothing smoothing, const double* values, const Py_ssize_t* places, Py_ssize_t size, double* out, Py_ssize_t n_events)
