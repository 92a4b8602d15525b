cdef extern from "pythread.h":
    unsigned long PyThread_get_thread_ident()

cdef class Lock:
    cdef unsigned long owner
    cdef long long turn

    cdef int acquire(self) except -1
    cdef void release(self) noexcept
