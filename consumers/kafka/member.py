"""A worker's place in the consumer group: what it is handed, and what it may commit."""

import contextlib
import logging

from streamnb.consumers.kafka.clients import client_for
from streamnb.consumers.kafka.clients.base import Batch, Membership, Offsets, Partition
from streamnb.consumers.kafka.connection import Connection
from streamnb.consumers.kafka.errors import WorkerError
from streamnb.consumers.kafka.outbox import Outbox
from streamnb.consumers.kafka.topics import Topics

log = logging.getLogger(__name__)


class Member:
    def __init__(
        self, connection: Connection, topics: Topics, session_timeout: float, outbox: Outbox
    ) -> None:
        self._outbox = outbox
        self._closed = False
        #: The partitions that were this worker's at the last commit.
        self.assignment: set[Partition] = set()
        # Both since the last rebalance.
        self._answered: Offsets = {}
        self._committed: Offsets = {}
        # Before its first batch, a partition's position may be just the client's guess.
        self._begun: set[Partition] = set()
        membership = Membership(topics.group, topics.inputs, session_timeout, self._hand_over)
        self._consumer = client_for(connection).group_consumer(connection, membership)

    def poll(self, timeout: float, limit: int) -> list[Batch]:
        """Every batch must be answered, or skipped, before the next `commit`."""
        return self._consumer.poll(timeout, limit)

    def has_answered(self, partition: Partition) -> bool:
        """Whether anything from the partition has been dealt with since it was assigned."""
        return partition in self._answered

    def answered(self, partition: Partition, stop: int) -> None:
        self._answered[partition] = stop
        self._begun.add(partition)

    def skip_to(self, partition: Partition, offset: int) -> None:
        self._consumer.seek(partition, offset)
        self.answered(partition, offset)

    def commit(self) -> bool:
        """Wait until Kafka has every answer, and only then commit. False if the group refuses."""
        self._outbox.flush()
        assignment = self._consumer.assignment()
        if assignment != self.assignment:
            self.assignment = assignment
            names = ", ".join(f"{topic}[{number}]" for topic, number in sorted(assignment))
            log.info("Partitions: %s", names or "none")
        # Positions also pass the transaction markers that follow the last record.
        reached = self._answered | self._consumer.positions(self._begun)
        offsets = {
            partition: offset
            for partition, offset in reached.items()
            if partition in assignment and offset != self._committed.get(partition)
        }
        if offsets and not self._consumer.commit(offsets):
            return False
        self._committed |= offsets
        return True

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._answered.clear()  # leaving the group must commit nothing that `commit` did not
            self._consumer.close()

    def _hand_over(self) -> Offsets:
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
