from streamnb.statistics.counts cimport Counts
from streamnb.statistics.event cimport Event
from streamnb.statistics.table cimport FeatureTable

cdef class CategoryCounts(Counts):
    cdef FeatureTable names
    cdef object group_array

    cdef Py_ssize_t size_with(self, Event event, Py_ssize_t n_classes) noexcept
    cdef int admitted(self, Py_ssize_t first)
    cdef int number_groups(self, Py_ssize_t first)
    cdef Py_ssize_t find_group(self, const unsigned char* key, Py_ssize_t length) noexcept
