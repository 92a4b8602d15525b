"""Writes snapshots from another thread, so that predictions pause only for a copy of the model."""

import contextlib
import logging
import threading
import time

from streamnb import model_file
from streamnb.consumers.kafka.cluster import Cluster
from streamnb.consumers.kafka.connection import Connection
from streamnb.consumers.kafka.errors import Unavailable
from streamnb.consumers.kafka.reader import Reader
from streamnb.consumers.kafka.replica import Replica
from streamnb.consumers.kafka.snapshots import Manifest, Progress, SnapshotTopic
from streamnb.consumers.kafka.topics import Topics

log = logging.getLogger(__name__)

# Seconds before a failed snapshot is tried again.
_RETRY_PAUSE = 5.0


class Keeper:
    def __init__(
        self, connection: Connection, topics: Topics, interval: float, last: Manifest
    ) -> None:
        self._connection = connection
        self._topics = topics
        self._interval = interval
        self._last = last
        self._retry_at = 0.0
        self._topic: SnapshotTopic | None = None
        self._clients = contextlib.ExitStack()
        self._thread: threading.Thread | None = None
        self._error: Exception | None = None

    def is_behind(self, replica: Replica) -> bool:
        return replica.progress != self._last.progress

    def is_due(self, replica: Replica) -> bool:
        """Raises what went wrong with the last snapshot, unless trying again may help."""
        if not self.finish(0) or not self.is_behind(replica) or time.monotonic() < self._retry_at:
            return False
        # What a tuner chooses depends on where in the labels it was turned on, and only a
        # snapshot records that.
        settings_changed = replica.control_end != self._last.progress[1]
        return settings_changed or time.time() - self._last.taken >= self._interval

    def start(self, replica: Replica) -> None:
        work = replica.capture(), replica.progress, replica.served.model.n_learned
        self._thread = threading.Thread(target=self._write, args=work, name="keeper", daemon=True)
        self._thread.start()

    def finish(self, timeout: float) -> bool:
        """Wait for the snapshot that is being written, and say whether none is any more."""
        if self._thread:
            self._thread.join(timeout)
            if self._thread.is_alive():
                return False
            self._thread = None
        if self._error:
            raise self._error
        return True

    def close(self) -> None:
        if not (self._thread and self._thread.is_alive()):
            self._clients.close()

    def _write(self, capture: model_file.Capture, progress: Progress, learned: int) -> None:
        try:
            data = model_file.encode(capture)
            self._last = (self._topic or self._open()).save(data, progress)
            log.info("Saved a snapshot of %d events in %d bytes", learned, len(data))
        except Unavailable as error:
            self._retry_at = time.monotonic() + _RETRY_PAUSE
            log.warning("Could not save a snapshot, and will try again: %s", error)
        except Exception as error:
            self._error = error

    def _open(self) -> SnapshotTopic:
        reader = Reader(self._connection, self._topics.group)
        cluster = Cluster(self._connection)
        self._clients.callback(reader.close)
        self._clients.callback(cluster.close)
        self._topic = SnapshotTopic(cluster, reader, self._topics.snapshots)
        return self._topic
