"""A server that follows the workers' model, and writes labels and settings to their topics."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any

from streamnb.consumers.errors import Unavailable, WorkerError
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.clients.connection import Connection
from streamnb.consumers.kafka.clients.writer import CompactedWriter
from streamnb.consumers.kafka.options import WorkerOptions
from streamnb.consumers.kafka.sender import Sender
from streamnb.consumers.kafka.state.control import control_records
from streamnb.consumers.kafka.state.follower import Follower
from streamnb.consumers.kafka.state.recovery import recover, require_snapshot
from streamnb.consumers.kafka.state.replica import Replica
from streamnb.consumers.kafka.state.snapshot_index import Manifest
from streamnb.consumers.kafka.state.snapshots import SnapshotTopic
from streamnb.consumers.kafka.state.status import status_of
from streamnb.consumers.kafka.state.topics import Topics
from streamnb.consumers.kafka.state.watermarks import Watermarks
from streamnb.consumers.monitoring.monitor import Monitor
from streamnb.consumers.records.message import Message
from streamnb.consumers.server.backend import Refused
from streamnb.consumers.server.database import Database
from streamnb.consumers.server.window import Window

log = logging.getLogger(__name__)

# Predictions wait while a step is learned.
_STEP_LABELS = 500
# Long enough for a new leader to be chosen, and well within what a client waits.
_WRITE_SECONDS = 10.0
_COUNT_WORKERS_SECONDS = 2.0


class KafkaBackend:
    def __init__(
        self,
        connection: Connection,
        topics: Topics,
        options: WorkerOptions,
        monitor: Monitor,
        window: float | None = None,
    ) -> None:
        self._options, self._monitor = options, monitor
        self._database = Database(None, create=True)
        self.window = Window(self._database, window)
        self._cluster = cluster = Cluster(connection, topics.group)
        self._snapshots = SnapshotTopic(cluster, topics.snapshots)
        self._sender: Sender | None = None
        self.outage: str | None = None
        self._follow(*recover(cluster, self._snapshots, topics, options))
        self.model_name = self.replica.lineage.topics.name
        cluster.connection = connection.with_short_timeout()
        self._workers: int | None = None
        self._count_workers_at = 0.0
        self._watermarks = Watermarks.of(cluster, self._topics)

    def append(self, requests: Sequence[Sequence[Message]]) -> list[Refused | None]:
        with self._database.writing(), self._writing("labels"):
            self._sender = sender = self._sender or Sender(self._cluster.connection, self._topics)
            encoded = []
            for messages in map(self.window.as_corrections, requests):
                encoded.append(sender.encode(messages))
                self.window.note_labels(() if encoded[-1][1] else messages)
            sender.deliver([records for records, bad in encoded if not bad], _WRITE_SECONDS)
        return [Refused(*bad[0]) if bad else None for _, bad in encoded]

    def change_settings(self, changes: Mapping[str, Any]) -> None:
        with self._writing("settings"):
            with closing(CompactedWriter(self._cluster, self._topics.control)) as writer:
                writer.write(control_records(changes), _WRITE_SECONDS)
            self._follower.apply_settings()

    def refresh(self) -> bool:
        try:
            self._observe()
            if self._follower.is_outdated:
                self._switch_generation()
            is_behind = self._follower.step(self._watermarks, _STEP_LABELS) >= _STEP_LABELS
        except Unavailable as error:
            if not self.outage:
                log.warning("%s Answering from the model as it is, and taking no labels.", error)
            self.outage, self._monitor.kafka_available = str(error), False
            return False
        if self.outage:
            log.info("Following the workers again")
        self.outage, self._monitor.kafka_available = None, True
        return is_behind

    def status(self) -> dict[str, Any]:
        return status_of(self.replica, *self._snapshot, self._workers, self._watermarks)

    def close(self, is_sound: bool) -> None:
        self._drop_sender()
        self._cluster.close()
        self._database.close()

    @contextmanager
    def _writing(self, what: str) -> Iterator[None]:
        """A server that cannot write, or may not, can still predict."""
        try:
            yield
        except WorkerError as error:
            self._drop_sender()  # or it would deliver them long after the client was told
            raise Unavailable(f"{error} The {what} may or may not have been written.") from None

    def _follow(self, replica: Replica, manifest: Manifest) -> None:
        snapshot = manifest.taken, replica.served.model.n_learned
        follower = Follower(self._cluster, replica, self._snapshots)
        follower.catch_up()
        self._follower, self._topics, self._snapshot = follower, follower.topics, snapshot
        self.replica = replica

    def _observe(self) -> None:
        earlier, topics = self._watermarks, self._topics
        latest = Watermarks.of(self._cluster, topics)
        self._follower.observe(latest, earlier)
        if latest.ends.keys() != earlier.ends.keys():
            self._drop_sender()  # an id's partition depends on how many there are
        self._watermarks = latest
        self._monitor.lag = {topic: latest.lag(topic) for topic in topics.inputs}
        if time.monotonic() >= self._count_workers_at:
            self._workers = self._cluster.members(topics.group)
            self._count_workers_at = time.monotonic() + _COUNT_WORKERS_SECONDS

    def _switch_generation(self) -> None:
        """The old model answers until the new one has caught up."""
        snapshot = require_snapshot(self._cluster, self._snapshots, self._options.model)
        self._follow(snapshot.replica(self._topics), snapshot.manifest)
        self._drop_sender()  # the fields or the kind may have changed
        log.info("Switched to generation %d", snapshot.lineage.generation)

    def _drop_sender(self) -> None:
        if self._sender is not None:
            self._sender.close()
            self._sender = None
