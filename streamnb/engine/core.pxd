from streamnb.engine.limits cimport Limits
from streamnb.engine.lock cimport Lock
from streamnb.engine.recent cimport RecentEvent
from streamnb.likelihoods.base cimport Likelihood, Smoothing
from streamnb.statistics.arrays cimport Workspace
from streamnb.statistics.classes cimport Classes

cdef void softmax(double* scores, Py_ssize_t size) noexcept
cdef double read_weight(object weight)

cdef class Engine

cdef class Observer:
    cdef int observe(self, Engine engine, Py_ssize_t c, double weight)

cdef class Engine:
    cdef readonly Likelihood likelihood
    cdef readonly Classes classes
    cdef readonly Lock lock
    cdef readonly list stores
    cdef readonly object prior
    cdef readonly Py_ssize_t max_features
    cdef readonly bint fading
    cdef public Smoothing smoothing
    cdef public Limits limits
    cdef dict observers
    cdef object prior_array
    cdef double* log_priors
    cdef Workspace workspace
    cdef RecentEvent recent
    cdef long long scored_turn, learned_turn

    cpdef Py_ssize_t n_classes_with(self, Py_ssize_t n_new_labels)
    cdef list emptied(self, Py_ssize_t c, double weight)
    cdef int read(self, object x)
    cdef void prior_scores(self, double* out) noexcept
    cdef int joint(self, Smoothing smoothing, double* out)
    cdef int check_limits(self, Py_ssize_t c, double weight)
    cdef int commit(self, object label, Py_ssize_t c, double weight)
    cdef int retract(self, Py_ssize_t c, double weight)
    cdef bint was_just_scored(self, object content)
    cdef double* scores_of(self, object x)
