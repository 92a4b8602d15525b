cdef enum:
    BINS = 96

cdef class Calibration:
    cdef readonly double slope, intercept, noise
    cdef double[2][BINS] counts
    cdef double[2] totals
    cdef long long n_observed, n_fitted

    cdef void observe(self, double score, Py_ssize_t c, double spam_share) noexcept
    cdef void forget(self, double score, Py_ssize_t c) noexcept
    cdef double trust(self, double score, Py_ssize_t c) noexcept
    cdef int settle(self, double spam_share)
    cdef void fit(self, double spam_share) noexcept
