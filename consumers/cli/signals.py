"""Lets a command that is told to stop finish its work, or remove the file that it was writing."""

import contextlib
import gc
import signal
import sys
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamnb.consumers.kafka import Joiner, Worker


def run_until_signal(member: Worker | Joiner) -> None:
    """Gives it the whole process, until SIGTERM or SIGINT asks it to stop."""
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: member.stop())
    # Records in flight form no cycles, and looking for some would take a fifth of the time.
    gc.freeze()
    gc.set_threshold(20_000)
    # The clients' threads pass each message along, and by default each waits 5 ms for its turn.
    sys.setswitchinterval(0.001)
    member.run()


class _Terminated(BaseException):
    pass


@contextlib.contextmanager
def unwinding_on_signal() -> Iterator[None]:
    """SIGTERM and SIGHUP leave the block as an exception would, and then end the process."""
    numbers = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    received: list[int] = []

    def stop(number: int, _frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # another must not cut the clearing up short
            raise _Terminated

    try:
        for number in numbers:
            signal.signal(number, stop)
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
            # The first process of a container is not ended by a signal that it does not handle.
            raise SystemExit(128 + received[0])
