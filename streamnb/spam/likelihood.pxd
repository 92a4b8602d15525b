from streamnb.likelihoods.base cimport Smoothing
from streamnb.likelihoods.counting cimport CountLikelihood
from streamnb.spam.calibration cimport Calibration

cdef class Submission:
    cdef readonly object message
    cdef bytes report_id
    cdef readonly bint judged

cdef class SpamLikelihood(CountLikelihood):
    cdef readonly Calibration calibration
    cdef str authserv_id
    cdef bytes report_id
    cdef Py_ssize_t text_start, n_lengths, n_known, n_known_fields, passage_start, passage_stop
    cdef double divisor, handicap, last_score
    cdef double* votes
    cdef Smoothing last_smoothing

    cdef bint has_seen(self, double least) noexcept
    cdef int cast_votes(self, Smoothing smoothing)
    cdef double raw_score(self, Smoothing smoothing) except? -1
