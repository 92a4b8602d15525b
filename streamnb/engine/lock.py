"""A fair lock that survives `fork`, and costs next to nothing until two threads really meet."""

import os
import time
import weakref
from typing import Any

import cython
from cython.cimports.streamnb.engine.lock import PyThread_get_thread_ident

POLL = 5e-5  # seconds
# A thread that has waited this many seconds is next. Handing over sooner would make two busy
# threads change places at every event.
LONGEST_WAIT = 1e-3

LOCKS = cython.declare(set, set())  # weak references to all of them
FORKING = cython.declare(list, [])  # the threads that are about to fork


@cython.final
@cython.cclass
class Lock:
    """Compiled code keeps the GIL between two statements, so a plain field is enough.

    It is needed at all because NumPy and users' objects can hand the GIL over in mid-event.
    """

    def __init__(self) -> None:
        self.waiting: list[tuple[int, float]] = []  # each thread, and when it is next
        LOCKS.add(weakref.ref(self, LOCKS.discard))

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def acquire(self) -> cython.int:
        me: cython.ulong = PyThread_get_thread_ident()
        if self.owner or FORKING:
            self.wait(me)
        self.owner: cython.ulong = me
        self.turn += 1  # type: ignore[attr-defined]
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def wait(self, me: cython.ulong) -> cython.int:
        """Returns when the lock is free, or has been handed to this thread."""
        if self.owner == me:
            raise RuntimeError("the model was called again from inside one of its own calls")
        place = me, time.monotonic() + LONGEST_WAIT
        self.waiting.append(place)
        try:
            while self.owner != me and (self.owner or is_held_back(me)):
                time.sleep(POLL)
        except BaseException:
            self.waiting.remove(place)
            if self.owner == me:
                self.release()
            raise
        self.waiting.remove(place)
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def release(self) -> cython.void:
        overdue: cython.bint = len(self.waiting) and time.monotonic() > self.waiting[0][1]
        self.owner = self.waiting[0][0] if overdue and not FORKING else 0

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *exception: object) -> None:
        self.release()


@cython.cfunc
def all_locks() -> list[Any]:
    return [lock for reference in list(LOCKS) if (lock := reference()) is not None]


@cython.cfunc
def owners() -> set[int]:
    return {cython.cast(Lock, lock).owner for lock in all_locks()} - {0}


@cython.cfunc
def is_held_back(thread: int) -> cython.bint:
    """A fork waits for every thread that holds a lock, so those must not wait for the fork."""
    return len(FORKING) and thread not in FORKING and thread not in owners()


def _before_fork() -> None:
    """Lets the calls under way end, and holds back new ones, so that no model is half changed."""
    me = PyThread_get_thread_ident()
    FORKING.append(me)
    while owners().difference(FORKING):
        time.sleep(POLL)


def _after_fork_in_parent() -> None:
    FORKING.remove(PyThread_get_thread_ident())


def _after_fork_in_child() -> None:
    FORKING.clear()
    lock: Lock
    for lock in all_locks():
        lock.waiting.clear()


os.register_at_fork(
    before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child
)
