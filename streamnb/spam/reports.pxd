from streamnb.spam.counts cimport Update
from streamnb.spam.digest_table cimport DigestTable
from streamnb.statistics.event cimport Event

cdef packed struct Report:  # as model files hold it
    unsigned char c
    long long n_learned  # how many events had been learned with it
    Update update

cdef bytes key_of(bytes report_id, Event event)

cdef class Reports:
    cdef DigestTable by_key
    cdef object unnamed
    cdef bint upgraded

    cdef bint find(self, bytes key, Report* report) except -1
    cdef int remember(self, bytes key, Report report)
    cdef int forget(self, bytes key)
    cdef int note_unnamed(self, bytes key, Report report)
    cdef bint pop_unnamed(self, bytes key, Report* report) except -1
