from libc.math cimport log

from streamnb.statistics.arrays cimport Workspace
from streamnb.statistics.classes cimport Classes
from streamnb.statistics.event cimport Event
from streamnb.statistics.store cimport Store

cdef struct Smoothing:
    double alpha, min_count

cdef struct Product:  # its logarithm is `logarithm + log(rest)`
    double logarithm, rest

cdef inline void multiply(Product* product, double factor) noexcept:
    """Multiplies while that is safe, as logarithms are slow."""
    cdef double longer = product.rest * factor
    if 1e-300 < longer < 1e300:
        product.rest = longer
    else:
        product.logarithm += log(product.rest)
        product.rest = factor

cdef double log_product(const double* factors, Py_ssize_t size) noexcept
cdef Product* empty_products(double* space, Py_ssize_t size) noexcept

cdef class Likelihood:
    cdef readonly Classes classes
    cdef readonly Store store
    cdef Event event
    cdef Workspace workspace
    cdef readonly bint by_column, ignores_zero
    cdef bint adds_values  # whether a value is a count, which weighs as that many occurrences
    cdef public bint smooth_unseen

    cdef int clear(self)
    cdef object unwrap(self, object x)
    cdef int parse(self, object x)
    cdef object checked(self, object x)
    cdef int add(self, object name, object value)
    cdef void locate(self) noexcept
    cdef int score(self, Smoothing smoothing, double* out)
    cdef int score_again(self, Smoothing smoothing, double* out)
    cdef int baseline(self, Smoothing smoothing, double* out)
    cdef bint same_under(self, double min_count, double other)
    cdef int learn(self, Py_ssize_t c, double weight)
    cdef int unlearn(self, Py_ssize_t c, double weight)
    cpdef Py_ssize_t n_features(self)
    cpdef object shares(self, Smoothing smoothing, object columns)
