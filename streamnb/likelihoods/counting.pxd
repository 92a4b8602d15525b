from streamnb.likelihoods.base cimport Smoothing
from streamnb.likelihoods.numeric cimport NumericLikelihood
from streamnb.likelihoods.panel cimport Panel
from streamnb.statistics.counts cimport Counts

cdef struct Active:
    Py_ssize_t size
    Py_ssize_t plain  # the first this many count once each, and a count of 2 stands twice
    double** cells  # each feature's counts, by class
    double* values  # of those after the plain ones
    double* factors  # scratch, as long as the others
    double* spare
    double unseen  # the sum of the other features' values

cdef double log_likelihood(const Active* words) noexcept
cdef double stored_alpha(Smoothing smoothing, double scale) noexcept

cdef class CountLikelihood(NumericLikelihood):
    cdef Counts counts
    cdef Active words
    cdef bint words_found
    cdef public double least_vocabulary

    cdef int parse(self, object x)
    cdef object checked(self, object x)
    cdef int add_text(self, str text)
    cdef bint sift(self, object name, double* values, Py_ssize_t size) except -1
    cdef int score_again(self, Smoothing smoothing, double* out)
    cdef Active* active(self, double threshold)
    cdef int score_panel(self, Smoothing smoothing, Panel panel, double* out, Py_ssize_t stride)
