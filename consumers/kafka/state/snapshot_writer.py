"""Writes snapshots from another thread, so that predictions pause only for a copy of the model."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial

from streamnb import model_file
from streamnb.consumers.errors import Unavailable
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.clients.connection import Connection
from streamnb.consumers.kafka.state.lineage import Wiring
from streamnb.consumers.kafka.state.replica import Replica
from streamnb.consumers.kafka.state.snapshot_index import Manifest
from streamnb.consumers.kafka.state.snapshots import Committed, SnapshotTopic
from streamnb.consumers.kafka.state.topics import Topics

log = logging.getLogger(__name__)

# Seconds before a failed snapshot is tried again.
_RETRY_PAUSE = 5.0


def capture(replica: Replica) -> tuple[model_file.Capture, Manifest]:
    served, lineage = replica.served, replica.lineage
    wiring = Wiring(topics=lineage.topics, schema=lineage.schema)
    manifest = Manifest(
        progress=replica.progress, kind=served.model.kind, wiring=wiring, origin=lineage.origin
    )
    return served.capture(lineage.as_extra()), manifest


class SnapshotWriter:
    """`last` is the snapshot that the replica came from."""

    def __init__(
        self, connection: Connection, topics: Topics, interval: float, last: Manifest
    ) -> None:
        self._cluster = Cluster(connection, topics.group)
        self._topic = SnapshotTopic(self._cluster, topics.snapshots)
        self._interval = interval
        self.last = last
        self._committed, self._committed_at = Committed(), time.monotonic()
        self._retry_at = 0.0
        self._thread: threading.Thread | None = None
        self._error: Exception | None = None

    def is_behind(self, replica: Replica) -> bool:
        return replica.progress != self.last.progress

    def is_due(self, replica: Replica) -> bool:
        if not self.is_behind(replica) or time.monotonic() < self._retry_at:
            return False
        # What a tuner chooses depends on where in the labels it was turned on, and only a
        # snapshot records that.
        settings_changed = replica.control_end != self.last.progress[1]
        return settings_changed or time.time() - self.last.taken >= self._interval

    def start(self, replica: Replica) -> None:
        facts = replica.lineage.generation, replica.served.model.n_learned
        self._in_thread(partial(self._write, *capture(replica), *facts))

    def is_committed_due(self) -> bool:
        return time.monotonic() - self._committed_at >= self._interval

    def start_committed(self, committed: Committed) -> None:
        """Unless Kafka has those offsets already. No snapshot may be under way."""

        def write() -> None:
            self._topic.save_committed(committed)
            self._committed = committed

        self._committed_at = time.monotonic()
        if committed.offsets and committed != self._committed:
            self._in_thread(write)

    def wait(self, timeout: float) -> bool:
        """Wait for the snapshot that is being written, and say whether none is any more.

        Raises what went wrong with it, unless trying again may help.
        """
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
            self._cluster.close()

    def _in_thread(self, write: Callable[[], None]) -> None:
        def run() -> None:
            try:
                write()
            except Unavailable as error:
                self._retry_at = time.monotonic() + _RETRY_PAUSE
                log.warning("Could not save a snapshot, and will try again: %s", error)
            except Exception as error:
                self._error = error

        self._thread = threading.Thread(target=run, name="snapshot", daemon=True)
        self._thread.start()

    def _write(
        self, captured: model_file.Capture, manifest: Manifest, generation: int, learned: int
    ) -> None:
        pieces = model_file.pieces(captured)
        self._topic.save(pieces, manifest, generation)
        self.last = manifest
        log.info("Saved a snapshot of %d events in %d bytes", learned, sum(map(len, pieces)))
