"""A lock that costs next to nothing until two threads really meet."""

import time

import cython
from cython.cimports.streamnb.engine.lock import PyThread_get_thread_ident


@cython.final
@cython.cclass
class Lock:
    """Compiled code keeps the GIL between two statements, so a plain field is enough.

    It is needed at all because NumPy and users' objects can hand the GIL over in mid-event.
    """

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def acquire(self) -> cython.int:
        me: cython.ulong = PyThread_get_thread_ident()
        while self.owner:
            if self.owner == me:
                raise RuntimeError("the model was called again from inside one of its own calls")
            time.sleep(5e-5)
        self.owner: cython.ulong = me
        self.turn += 1  # type: ignore[attr-defined]
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def release(self) -> cython.void:
        self.owner = 0

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *exception: object) -> None:
        self.release()
