from streamnb.likelihoods.base cimport Smoothing
from streamnb.likelihoods.counting cimport CountLikelihood
from streamnb.spam.calibration cimport Calibration
from streamnb.spam.counts cimport Update
from streamnb.spam.quotes cimport Quotes
from streamnb.spam.scoring cimport Score, Vote

cdef class SpamLikelihood(CountLikelihood):
    cdef readonly Calibration calibration
    cdef str authserv_id
    cdef bytes report_id
    cdef bint is_mail
    cdef object content
    cdef Py_ssize_t text_start, n_lengths
    cdef Quotes quotes
    cdef Score last_score
    cdef Smoothing last_smoothing
    cdef Update update

    cdef bytes name(self)
    cdef bint has_seen(self, double least) noexcept
    cdef Vote* cast_votes(self, Smoothing smoothing, double scale)
    cdef double score_at(self, Smoothing smoothing, double scale) except? -1
    cdef double raw_score(self, Smoothing smoothing) except? -1
