from streamnb.statistics.event cimport Event, Feature
from streamnb.statistics.table cimport FeatureTable

cdef enum:
    ROW_BYTES = 64  # what a feature takes besides its key and its cells
    # Of a block, which must stay in the CPU's cache. With a power of two for its rows, all its
    # columns would compete for the same few lines.
    BLOCK = 520
    WIDEST = 32

cdef struct Block:  # part of a frame: an event's features, each with many values
    double* values  # feature j's start at j * BLOCK
    const Py_ssize_t* rows  # of a sparse column; else null, and the rows run on from `start`
    Py_ssize_t width, start, size

cdef double less(double amount, double taken) noexcept
cdef double threshold_for(double min_count) noexcept

cdef class Store:
    cdef readonly FeatureTable table
    cdef double* cells
    cdef readonly object cell_array
    cdef Py_ssize_t depth, stride, capacity, cell_bytes
    cdef readonly Py_ssize_t n_classes, n_dead

    cdef void locate(self, Event event) noexcept
    cdef Py_ssize_t size_with(self, Event event, Py_ssize_t n_classes) noexcept
    cdef int admit(self, Event event)
    cdef int admitted(self, Py_ssize_t first)
    cdef int learn(self, Event event, Py_ssize_t c, double weight, double scale)
    cdef int unlearn(self, Event event, Py_ssize_t c, double weight)
    cdef int learn_block(self, Event event, Block block, const Py_ssize_t* classes, const double* weights)
    cdef int tally(self, Py_ssize_t row, double sign)
    cdef int combine(self, double* cell, const double* other)
    cdef double typical(self, Py_ssize_t row, Py_ssize_t c) noexcept
    cdef bint is_sound(self, const double* cell) noexcept
    cdef bint has_weight(self, const double* row) noexcept
    cdef int settle(self, double* row)
