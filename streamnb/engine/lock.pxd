cdef extern from "pythread.h":
    unsigned long PyThread_get_thread_ident()

cdef class Lock:
    cdef unsigned long owner
    cdef long long turn
    cdef list waiting
    cdef object __weakref__

    cdef int acquire(self) except -1
    cdef int wait(self, unsigned long me) except -1
    cdef void release(self) noexcept
