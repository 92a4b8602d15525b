"""The order in which work becomes durable: answers, then offsets, then the snapshot."""

import contextlib
from collections.abc import Iterable
from typing import Protocol

from streamnb.consumers.errors import WorkerError
from streamnb.consumers.kafka.clients.base import GroupOffsets, Offsets, Partition
from streamnb.consumers.kafka.state.follower import Follower
from streamnb.consumers.kafka.state.snapshot_writer import SnapshotWriter
from streamnb.consumers.kafka.state.snapshots import Committed
from streamnb.consumers.kafka.worker.outbox import Outbox

LAST_SNAPSHOT_TIMEOUT = 20.0
# Other workers learn a label once it is committed, so commit often.
_INTERVAL = 0.25


class Committer(Protocol):
    """The part of a group's consumer that a checkpoint needs."""

    def assignment(self) -> set[Partition]: ...

    def positions(self, partitions: Iterable[Partition]) -> Offsets: ...

    def commit(self, offsets: Offsets) -> bool: ...

    def for_transaction(self, offsets: Offsets) -> GroupOffsets: ...

    def rewind(self) -> None: ...


class Checkpoint:
    """At least once: an answer stays in the outbox until Kafka has it, whatever the group does."""

    def __init__(self, outbox: Outbox, follower: Follower, snapshots: SnapshotWriter) -> None:
        self._outbox = outbox
        self._follower = follower
        self._snapshots = snapshots
        # How far each partition has been handed to the outbox since the last rebalance.
        self._answered: Offsets = {}
        self._committed: Offsets = {}
        # Before its first batch, a partition's position may be just the client's guess.
        self._begun: set[Partition] = set()

    @property
    def holds_answers_back(self) -> bool:
        """Whether some answers cannot be read until the next commit."""
        return False

    def interval(self, last_took: float) -> float:
        """Seconds until the next commit."""
        return _INTERVAL

    def assigned(self, committed: Offsets) -> None:
        """The consumer begins at these offsets, in those of its partitions that have one."""

    def learning(self, partition: Partition, start: int) -> None:
        """Labels from `start` on are about to be answered, and so learned."""

    def answered_until(self, partition: Partition) -> int:
        """Where to go on in a labels partition for which the group has no offset."""
        return self._follower.replica.mark(partition)

    def add(self, partition: Partition, stop: int) -> None:
        """Every polled batch must be added before the next `commit`."""
        self._answered[partition] = stop
        self._begun.add(partition)

    def commit(self, consumer: Committer, *, last: bool = False) -> None:
        """After Unavailable, call it again. `last` takes a snapshot whatever the interval."""
        # 1. Wait until Kafka has every answer.
        self._outbox.flush()

        # 2. Commit. Positions also pass the transaction markers that follow the last record.
        offsets = {
            partition: offset
            for partition, offset in (self._answered | consumer.positions(self._begun)).items()
            if offset != self._committed.get(partition)
        }
        if not self._commit_offsets(consumer, offsets):
            return

        # 3. One worker takes snapshots, and only here, where each learned label has its answer.
        replica, snapshots = self._follower.replica, self._snapshots
        is_owner = (self._follower.topics.labels, 0) in consumer.assignment()
        timeout = LAST_SNAPSHOT_TIMEOUT if last else 0
        if (last or (is_owner and snapshots.is_committed_due())) and snapshots.wait(timeout):
            snapshots.start_committed(self._event_offsets())
        is_due = snapshots.is_behind if last else snapshots.is_due
        if (
            is_owner
            and not self._follower.is_outdated
            and snapshots.wait(timeout)
            and is_due(replica)
            and not self._is_model_ahead()
        ):
            self._follower.check_log()
            snapshots.start(replica)

    def hand_over(self, consumer: Committer) -> Offsets:
        """What to commit before a rebalance, so that the next owner repeats nothing."""
        answered, self._answered = self._answered, {}
        offsets = {p: at for p, at in answered.items() if at > self._committed.get(p, -1)}
        self._committed = {}
        if offsets:
            # If this fails the answers stay in the outbox, and the next `commit` meets the cause.
            with contextlib.suppress(WorkerError):
                self._outbox.flush()
                return offsets
        return {}

    def forget(self) -> None:
        """The consumer is gone, and whoever gets its partitions starts at the last commit."""
        self._answered, self._committed, self._begun = {}, {}, set()

    def _commit_offsets(self, consumer: Committer, offsets: Offsets) -> bool:
        assignment = consumer.assignment()
        offsets = {each: offset for each, offset in offsets.items() if each in assignment}
        if offsets and not consumer.commit(offsets):
            return False
        self._committed |= offsets
        return True

    def _is_model_ahead(self) -> bool:
        """Whether it has learned labels that still have no answer after a commit."""
        return False

    def _event_offsets(self) -> Committed:
        cluster, topics = self._follower.cluster, self._follower.topics
        events = cluster.topic(topics.events)
        # Our own last commit may still be on its way.
        offsets = cluster.committed(topics.group, events.partitions) | self._committed
        return Committed.of(events, offsets)
