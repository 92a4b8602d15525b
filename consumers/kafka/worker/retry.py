"""Retries while a server is away: as long as it takes, but not long after being told to stop."""

import logging
import math
import time
from collections.abc import Callable

from streamnb.consumers.errors import Unavailable
from streamnb.consumers.kafka.state.follower import CannotDecode
from streamnb.consumers.monitoring.monitor import Monitor

log = logging.getLogger(__name__)

# Seconds for which a worker that is stopping still waits for Kafka.
_GRACE = 5.0
RETRY_PAUSE = 0.2
_WARNING_INTERVAL = 30.0


class Interrupted(Exception):
    """The worker was told to stop, and what it was doing could not be finished in time."""


class Retrier:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self.stopping = False
        self._give_up_at = math.inf
        self._warned_at: dict[str, float] = {}  # by what to say when the failure is over

    def stop(self) -> None:
        self._give_up_at = min(self._give_up_at, time.monotonic() + _GRACE)
        self.stopping = True

    def heartbeat(self) -> None:
        """To be called often during anything that may take long."""
        self._monitor.beat()
        if time.monotonic() > self._give_up_at:
            raise Interrupted

    def call[Result](
        self, action: Callable[[], Result], after: type[Unavailable] = Unavailable
    ) -> Result:
        """Try until it works. Nothing else happens meanwhile, which keeps memory bounded."""
        while True:
            try:
                return action()
            except after as error:
                self.note_failure(error)
                self.heartbeat()
                time.sleep(RETRY_PAUSE)

    def note_failure(self, error: Unavailable) -> None:
        self._monitor.ready = False
        now = time.monotonic()
        is_kafka = not isinstance(error, CannotDecode)
        recovery = "Kafka is available again" if is_kafka else "Records can be decoded again"
        if now - self._warned_at.get(recovery, -math.inf) > _WARNING_INTERVAL:
            self._warned_at[recovery] = now
            log.warning("%s Waiting for it.", error)

    def note_success(self) -> None:
        while self._warned_at:
            log.info(self._warned_at.popitem()[0])
