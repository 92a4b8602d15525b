"""Keeping an OAuth token fresh, for all the clients of a connection."""

import logging
import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from streamnb.consumers.errors import Unavailable, WorkerError

log = logging.getLogger(__package__)

_BEARER_TOKEN = re.compile(r"[\w.~+/-]+=*", re.ASCII)  # RFC 7628
# Seconds from the start of a fetch for which it may hold up a client's network thread.
_PATIENCE = 1.0
_RETRY_PAUSE = 0.5
# Seconds after which a fetch that hangs is left behind.
_ABANDON_AFTER = 60.0


@dataclass(frozen=True)
class Token:
    value: str = field(repr=False)
    refresh_at: float
    usable_until: float

    @classmethod
    def of(cls, value: str, expires_at: float) -> Token:
        if not _BEARER_TOKEN.fullmatch(value):
            raise WorkerError("The OAuth token is empty, or has characters that SASL forbids.")
        now = time.time()
        if not (lifetime := expires_at - now) > 0:
            raise Unavailable("The new OAuth token has already expired. Check the clock.")
        # The second half is for riding out an outage. A broker must get it before it expires.
        return cls(value, now + lifetime * 0.5, now + lifetime * 0.9)


class Tokens:
    """Fetches when asked, in a thread of its own, since callers have heartbeats to send."""

    def __init__(self, fetch: Callable[[], Token]) -> None:
        self._fetch = fetch
        self._lock = threading.Lock()
        self.latest: Token | None = None
        self._error: WorkerError | None = None
        self._has_warned = False
        self._finished = threading.Event()
        self._began = self._next_at = 0.0

    def get(self, timeout: float = 0.0) -> Token:
        """One that a broker will take. Unavailable if none came in time, WorkerError if refused."""
        deadline = time.monotonic() + timeout
        while True:
            if not self.latest or time.time() >= self.latest.refresh_at:
                self._start()
                self._finished.wait(max(0.0, self._began + _PATIENCE - time.monotonic()))
            error = self._error or Unavailable("No OAuth token has arrived in time.")
            if (token := self.latest) and time.time() < token.usable_until:
                return token
            if not isinstance(error, Unavailable) or time.monotonic() >= deadline:
                raise type(error)(*error.args)  # a new one, since threads share it
            time.sleep(0.05)

    def _start(self) -> None:
        with self._lock:
            if (now := time.monotonic()) >= self._next_at:
                self._began, self._next_at = now, now + _ABANDON_AFTER
                if not isinstance(self._error, Unavailable):
                    self._error = None  # an old refusal says nothing about this attempt
                self._finished.clear()
                threading.Thread(target=self._refresh, name="oauth", daemon=True).start()

    def _refresh(self) -> None:
        try:
            self.latest, self._error, self._has_warned = self._fetch(), None, False
        except WorkerError as error:
            self._error = error
            if self.latest and not self._has_warned:
                self._has_warned = True
                log.warning("%s Using the last token while it lasts.", error)
        finally:
            with self._lock:
                self._next_at = time.monotonic() + _RETRY_PAUSE
                self._finished.set()
