cdef extern from "pythread.h":
    unsigned long PyThread_get_thread_ident()

cdef class Lock:
    cdef unsigned long owner

    cdef int acquire(self)
    cdef void release(self) noexcept
