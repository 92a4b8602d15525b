from streamnb.statistics.arrays cimport Workspace
from streamnb.statistics.classes cimport Classes
from streamnb.statistics.event cimport Event
from streamnb.statistics.store cimport Store

cdef struct Smoothing:
    double alpha, min_count

cdef double log_product(const double* factors, Py_ssize_t size) noexcept

cdef class Likelihood:
    cdef readonly Classes classes
    cdef readonly Store store
    cdef Event event
    cdef Workspace workspace
    cdef readonly bint by_column, ignores_zero
    cdef public bint smooth_unseen

    cdef int clear(self)
    cdef object unwrap(self, object x)
    cdef int parse(self, object x)
    cdef int check(self, object x)
    cdef int add(self, object name, object value)
    cdef void locate(self) noexcept
    cdef int score(self, Smoothing smoothing, double* out)
    cdef int score_again(self, Smoothing smoothing, double* out)
    cdef int baseline(self, Smoothing smoothing, double* out)
    cdef bint same_under(self, double min_count, double other)
    cdef int learn(self, Py_ssize_t c, double weight)
    cdef int unlearn(self, Py_ssize_t c, double weight)
    cpdef Py_ssize_t n_features(self)
    cpdef object shares(self, Smoothing smoothing)
