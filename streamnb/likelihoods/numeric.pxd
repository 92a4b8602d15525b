from streamnb.likelihoods.base cimport Likelihood, Smoothing

cdef double LARGEST

cdef bint is_missing(object value)
cdef int refuse_magnitude(object name, double value)

cdef class NumericLikelihood(Likelihood):
    cdef int add(self, object name, object value)
    cdef Py_ssize_t sift(self, object name, const double* values, Py_ssize_t size, double* kept, Py_ssize_t* places)
    cdef int score_values(self, Smoothing smoothing, const double* values, const Py_ssize_t* places, Py_ssize_t size, double* out, Py_ssize_t n_events)
