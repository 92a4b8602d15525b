"""Lets a command that is told to stop remove the file that it was writing."""

import contextlib
import signal
import threading
from collections.abc import Iterator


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
