"""Exactly once: the answers since the last checkpoint and their offsets are one transaction.

A transaction that fails is never sent again, since it may have been committed after all, or its
partitions may have another owner by now. The consumer goes back to the group's offsets instead,
which tell both.
"""

import time
import uuid
from collections.abc import Callable
from typing import cast

from streamnb.consumers.errors import Unavailable
from streamnb.consumers.kafka.clients import client_for
from streamnb.consumers.kafka.clients.base import (
    GroupOffsets,
    Offsets,
    Partition,
    Producer,
    RecordBatch,
    TransactionalProducer,
    Transactions,
)
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.options import WorkerOptions
from streamnb.consumers.kafka.state.follower import Follower
from streamnb.consumers.kafka.state.snapshot_writer import SnapshotWriter
from streamnb.consumers.kafka.state.topics import Topics
from streamnb.consumers.kafka.worker.checkpoint import Checkpoint, Committer
from streamnb.consumers.kafka.worker.outbox import FLUSH_TIMEOUT, FULL_BYTES, Answers, Outbox
from streamnb.consumers.kafka.worker.retry import RETRY_PAUSE
from streamnb.consumers.records.message import Refusal

# Seconds for which an open transaction may hold up consumers, however long sessions are.
_LONGEST_TIMEOUT = 60.0
# A busy worker spends at most about this share of its time waiting for commits...
_COMMIT_SHARE = 0.05
# ...unless a transaction would then last more than this share of its timeout.
_TIMEOUT_SHARE = 0.1


class TransactionalOutbox(Outbox):
    """After a failure it drops whatever is published, until `restart`."""

    def __init__(self, cluster: Cluster, topics: Topics, options: WorkerOptions) -> None:
        # The group's generation fences zombies, so the id need not outlive the worker.
        timeout = min(options.session_timeout, _LONGEST_TIMEOUT)
        self.transactions = Transactions(f"{topics.group}-{uuid.uuid4().hex}", timeout)
        self._wait = max(timeout, FLUSH_TIMEOUT)
        self._full_bytes = FULL_BYTES
        #: Why the transaction was given up.
        self.failure: str | None = None
        super().__init__(cluster, topics, options)

    @property
    def is_full(self) -> bool:
        return self.failure is not None or self._bytes >= self._full_bytes

    def publish(self, batch: RecordBatch, answers: Answers) -> list[tuple[int, Refusal]]:
        return self._publish(batch, answers)

    def flush(self) -> None:
        if self._producer and self._bytes:
            try:
                self._producer.flush(self._wait)
            except Unavailable as error:
                self.abort(str(error))

    def commit(self, offsets: GroupOffsets) -> None:
        """Call after `flush`."""
        if self._producer:
            try:
                cast("TransactionalProducer", self._producer).commit(offsets, self._wait)
            except Unavailable as error:
                self.abort(str(error))
            else:
                self._full_bytes = min(max(self._full_bytes, 2 * self._bytes), FULL_BYTES)
                self._bytes = 0

    def abort(self, reason: str) -> None:
        self.failure = self.failure or reason
        self.close()

    def restart(self) -> None:
        """Transactions begin small again, in case the last was too large to end in time."""
        self._connect()
        self.failure, self._bytes, self._full_bytes = None, 0, 1

    def _new_producer(self, topics: list[str], max_bytes: int) -> Producer:
        connection = self._cluster.connection
        client = client_for(connection)
        return client.transactional_producer(connection, topics, max_bytes, self.transactions)


class TransactionalCheckpoint(Checkpoint):
    _outbox: TransactionalOutbox

    def __init__(
        self,
        outbox: TransactionalOutbox,
        follower: Follower,
        snapshots: SnapshotWriter,
        on_abort: Callable[[str], None],
    ) -> None:
        super().__init__(outbox, follower, snapshots)
        self._on_abort = on_abort
        # The model keeps the labels of an aborted transaction. These are where such may begin.
        self._unconfirmed: Offsets = {}

    @property
    def holds_answers_back(self) -> bool:
        return bool(self._uncommitted())

    def interval(self, last_took: float) -> float:
        longest = _TIMEOUT_SHARE * self._outbox.transactions.timeout
        return max(super().interval(last_took), min(last_took / _COMMIT_SHARE, longest))

    def assigned(self, committed: Offsets) -> None:
        self._committed, self._begun = dict(committed), set(committed)

    def learning(self, partition: Partition, start: int) -> None:
        self._unconfirmed.setdefault(partition, start)

    def answered_until(self, partition: Partition) -> int:
        return self._unconfirmed.get(partition, super().answered_until(partition))

    def hand_over(self, consumer: Committer) -> Offsets:
        if offsets := self._uncommitted():
            self._outbox.flush()
            self._outbox.commit(consumer.for_transaction(offsets))
        super().forget()
        return {}

    def forget(self) -> None:
        if self._uncommitted():
            self._outbox.abort("The consumer has been replaced.")
        super().forget()

    def _uncommitted(self) -> Offsets:
        return {p: at for p, at in self._answered.items() if at != self._committed.get(p)}

    def _commit_offsets(self, consumer: Committer, offsets: Offsets) -> bool:
        """All of them, even of a partition that is lost: Kafka must then refuse its answers."""
        if offsets:
            self._outbox.commit(consumer.for_transaction(offsets))
        if failure := self._outbox.failure:
            super().forget()
            self._on_abort(failure)
            time.sleep(RETRY_PAUSE)
            self._outbox.restart()
            consumer.rewind()
            return False
        self._committed |= offsets
        self._answered = {}
        self._confirm(self._committed)
        return True

    def _is_model_ahead(self) -> bool:
        if self._unconfirmed:  # another owner may have answered them
            self._confirm(self._follower.committed())
        return bool(self._unconfirmed)

    def _confirm(self, committed: Offsets) -> None:
        self._unconfirmed = {
            partition: start
            for partition, start in self._unconfirmed.items()
            if committed.get(partition, start) < self._follower.replica.mark(partition)
        }
