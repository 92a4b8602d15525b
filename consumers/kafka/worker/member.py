"""A worker's place in the consumer group: where it starts, what it missed, and whether it reads."""

import contextlib
import logging
import time
from collections.abc import Iterable, Iterator

from streamnb.consumers.errors import Unavailable
from streamnb.consumers.kafka.clients import client_for
from streamnb.consumers.kafka.clients.base import (
    GroupConsumer,
    GroupOffsets,
    Membership,
    Offsets,
    Partition,
    RecordBatch,
)
from streamnb.consumers.kafka.options import WorkerOptions
from streamnb.consumers.kafka.state.follower import Follower
from streamnb.consumers.kafka.state.watermarks import Watermarks
from streamnb.consumers.kafka.worker.checkpoint import Checkpoint
from streamnb.consumers.kafka.worker.reporter import Reporter

log = logging.getLogger(__name__)

# Seconds without a record, while some are waiting, after which a worker is not consuming.
_STALL_TIMEOUT = 10.0
# A longer time between two checks was spent waiting for Kafka, so it does not count.
_LONGEST_STEP = 3.0


class Member:
    def __init__(
        self, follower: Follower, checkpoint: Checkpoint, reporter: Reporter, options: WorkerOptions
    ) -> None:
        self._follower, self._checkpoint, self._reporter = follower, checkpoint, reporter
        self._cluster, self._topics = follower.cluster, follower.topics
        self._membership = Membership(
            self._topics.group,
            self._topics.inputs,
            options.session_timeout,
            lambda: checkpoint.hand_over(self),
            self._assign,
            options.exactly_once,
        )
        self._consumer: GroupConsumer | None = None
        # The offset that should come next in each partition, and the ranges that did not come.
        self._expected: Offsets = {}
        self._skipped: list[tuple[Partition, int, int]] = []
        # Seconds of empty polls while records wait, and of not consuming while Kafka answers.
        self._starved = self._failing = 0.0
        self._checked_at = time.monotonic()

    @property
    def consumer(self) -> GroupConsumer:
        if not self._consumer:
            connection = self._cluster.connection
            self._consumer = client_for(connection).group_consumer(connection, self._membership)
            self._starved = self._failing = 0.0
        return self._consumer

    def poll(self, timeout: float, limit: int) -> list[RecordBatch]:
        """After Unavailable, call it again."""
        began = time.monotonic()
        with self._watching():
            batches = self.consumer.poll(timeout, limit)
        self._starved = 0.0 if batches else self._starved + min(time.monotonic() - began, 1)
        for batch in batches:
            self._note_skipped((batch.topic, batch.partition), batch.start, batch.stop)
        return batches

    def report_expired(self) -> None:
        """Offsets are also skipped for transactions and compaction: only the log's start tells."""
        if self._skipped:
            starts = self._cluster.starts({partition for partition, _, _ in self._skipped})
            for partition, start, stop in self._skipped:
                if start < starts[partition]:
                    self._reporter.expired(partition, start, min(stop, starts[partition]))
            self._skipped.clear()

    def assignment(self) -> set[Partition]:
        return self.consumer.assignment()

    def positions(self, partitions: Iterable[Partition]) -> Offsets:
        return self.consumer.positions(partitions)

    def commit(self, offsets: Offsets) -> bool:
        self._note_positions(offsets)
        with self._watching():
            return self.consumer.commit(offsets)

    def for_transaction(self, offsets: Offsets) -> GroupOffsets:
        self._note_positions(offsets)
        return self.consumer.for_transaction(offsets)

    def rewind(self) -> None:
        self.consumer.rewind()

    def check_consuming(self, latest: Watermarks) -> bool:
        """Whether it is in the group, and gets the records that wait for it."""
        assignment = self.assignment()
        positions = latest.starts | latest.committed | self.positions(assignment)
        if all(positions.get(each, 0) >= latest.ends.get(each, 0) for each in assignment):
            self._starved = 0.0
        if self.consumer.is_joined() and self._starved < _STALL_TIMEOUT:
            self._failing, self._checked_at = 0.0, time.monotonic()
            return True
        self._note_failing()
        return False

    def close(self) -> None:
        self._checkpoint.forget()  # leaving must commit nothing that the checkpoint did not
        consumer, self._consumer = self._consumer, None
        if consumer:
            consumer.close()

    @contextlib.contextmanager
    def _watching(self) -> Iterator[None]:
        try:
            yield
        except Unavailable:
            self._cluster.topic(self._topics.labels)  # raises if Kafka itself is away
            self._note_failing()
            raise

    def _note_failing(self) -> None:
        """Replaces a consumer that has long failed although Kafka answers."""
        now = time.monotonic()
        self._failing += min(now - self._checked_at, _LONGEST_STEP)
        self._checked_at = now
        # A rebalance may rightly wait for as long as a dead member's session lasts.
        if self._failing > self._membership.session_timeout + _STALL_TIMEOUT:
            log.warning("The consumer reads nothing although Kafka answers. Starting a new one.")
            self.close()

    def _assign(self, partitions: set[Partition]) -> None:
        """Without a committed offset the client starts at the earliest, and would answer again
        all that the topic still holds."""
        self._expected, self._starved = {}, 0.0
        if not partitions:
            return
        committed = self._cluster.committed(self._topics.group, partitions)
        self._checkpoint.assigned(committed)
        starts = self._cluster.starts(partitions)
        remembered = self._remembered(partitions - committed.keys())
        for partition, offset in remembered.items():
            if offset > starts[partition]:
                self._resume_at(partition, offset)
        self._expected = committed | remembered
        for partition, offset in list(self._expected.items()):
            if partition[0] != self._topics.labels and offset < starts[partition]:
                self._note_skipped(partition, starts[partition], starts[partition])
                self._resume_at(partition, starts[partition])  # so that it is counted once

    def _resume_at(self, partition: Partition, offset: int) -> None:
        self.consumer.seek(partition, offset)
        self._checkpoint.add(partition, offset)

    def _remembered(self, partitions: set[Partition]) -> Offsets:
        """The labels before the group's start have been learned, so the marks cover that."""
        labels, events = self._topics.labels, self._topics.events
        offsets = {p: self._checkpoint.answered_until(p) for p in partitions if p[0] == labels}
        if others := partitions - offsets.keys():
            topic, snapshots = self._cluster.topic(events), self._follower.snapshots
            stored = snapshots.start_in(events, topic) | snapshots.committed.offsets_in(topic)
            if known := others & stored.keys():
                ends = self._cluster.ends(known)
                offsets |= {each: min(stored[each], ends[each]) for each in known}
        return offsets

    def _note_positions(self, offsets: Offsets) -> None:
        for partition, offset in offsets.items():  # a position can move with no record
            self._note_skipped(partition, offset, offset)

    def _note_skipped(self, partition: Partition, start: int, stop: int) -> None:
        # The marks look after labels.
        if (
            partition[0] != self._topics.labels
            and (expected := self._expected.get(partition, start)) < start
        ):
            self._skipped.append((partition, expected, start))
        self._expected[partition] = stop
