"""The adapter for kafka-python."""

import contextlib
import time
from collections.abc import Iterable
from typing import Any

import kafka
from kafka import OffsetAndMetadata, TopicPartition, errors
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.structs import MemberState

from streamnb.consumers.errors import WorkerError
from streamnb.consumers.kafka.clients import base
from streamnb.consumers.kafka.clients.base import (
    GroupOffsets,
    Membership,
    Offsets,
    Partition,
    RecordBatch,
)
from streamnb.consumers.kafka.clients.connection import Connection
from streamnb.consumers.kafka.clients.kafka_python_fetcher import BatchFetcher, Paused
from streamnb.consumers.kafka.clients.kafka_python_net import common_config, translated
from streamnb.consumers.kafka.clients.kafka_python_producer import Producer, TransactionalProducer

_JOIN_POLL = 0.25
_JOIN_TIMEOUT = 2.0
_COMMIT_TIMEOUT_MS = 5000
_CLOSE_TIMEOUT_MS = 2000
# Room for the largest batch that a broker takes by default, which is 100 MiB.
_RESPONSE_BYTES = 128 * 1024 * 1024
# Seconds for which what is left of a fetch serves the next read. By then it may be truncated.
_FETCH_LIFETIME = 1.0
# Earlier brokers take a transaction's offsets from any member, and hide that some are pending.
_FENCING_VERSION = (2, 5)
_REWIND_TIMEOUT_MS = 1000


class _Consumer:
    def __init__(self, connection: Connection, **config: Any) -> None:
        with translated():
            self._consumer = consumer = kafka.KafkaConsumer(
                **common_config(connection),
                **config,
                enable_auto_commit=False,
                isolation_level="read_committed",
                fetch_max_bytes=base.POLL_BYTES,  # from each broker; one batch may be larger
                max_partition_fetch_bytes=base.LARGE_FETCH_BYTES,
                receive_message_max_bytes=_RESPONSE_BYTES,
                metadata_max_age_ms=base.METADATA_AGE_MS,
                metrics_enabled=False,
                retry_backoff_ms=20,  # also how long a poll sleeps while it has no connection
            )
        self._fetcher = BatchFetcher(consumer._client, consumer._subscription, **consumer.config)
        consumer._fetcher = self._fetcher

    def poll(self, timeout: float, limit: int = base.POLL_RECORDS) -> list[RecordBatch]:
        with translated():
            polled = self._consumer.poll(timeout * 1000, limit)
        return [batch for (batch,) in polled.values()]

    def positions(self, partitions: Iterable[Partition]) -> Offsets:
        return {each: at.offset for each in partitions if (at := self._fetcher.position(each))}

    def is_connected(self) -> bool:
        client = self._consumer._client
        return any(client.connected(broker.node_id) for broker in client.cluster.brokers())

    def close(self) -> None:
        with contextlib.suppress(errors.KafkaError):
            self._consumer.close(autocommit=False, timeout_ms=_CLOSE_TIMEOUT_MS)

    def _assign(self, partitions: Iterable[Partition]) -> None:
        self._consumer.assign([TopicPartition(*partition) for partition in partitions])


class GroupReader(_Consumer):
    """Reads a group's partitions from its committed offsets. Joining is left to a subclass."""

    def __init__(self, connection: Connection, membership: Membership, **config: Any) -> None:
        super().__init__(
            connection,
            group_id=membership.group,
            auto_offset_reset="earliest",
            fetch_max_wait_ms=base.fetch_wait_ms(connection),
            **config,
        )
        self._membership = membership
        self._coordinator = self._consumer._coordinator
        self._coordinator.refresh_committed_offsets_if_needed = self._seek_to_committed
        self._is_assigned = self._is_rewinding = False
        #: For `GroupOffsets`. The live one would fence nobody once the client has reset it.
        self._assigned_to: Any = None
        if membership.is_transactional and self._consumer.config["api_version"] < _FENCING_VERSION:
            super().close()
            raise WorkerError("--exactly-once needs Kafka 2.5 or later.")

    def poll(self, timeout: float, limit: int = base.POLL_RECORDS) -> list[RecordBatch]:
        if not self._fetcher.is_paused or self._is_rewinding:  # the group may rebalance meanwhile
            with contextlib.suppress(Paused):
                return super().poll(timeout, limit)
        if self._is_rewinding and not self._finish_rewind():
            return []
        self._membership.on_assign(self._consumer.assignment())
        self._fetcher.is_paused = False
        return []

    def assignment(self) -> set[Partition]:
        return self._consumer.assignment() if self._is_assigned else set()

    def seek(self, partition: Partition, offset: int) -> None:
        if partition in self._consumer.assignment():
            self._fetcher.discard(partition)
            self._consumer.seek(TopicPartition(*partition), offset)

    def rewind(self) -> None:
        if self._is_assigned:  # or else the next assignment will
            self._is_rewinding = self._fetcher.is_paused = True
            # A request that timed out is kept for the next call, however old its answer is by then.
            self._coordinator._offset_fetch_futures.clear()

    def note_assigned(self) -> None:
        self._is_assigned = self._fetcher.is_paused = True  # until `on_assign` has been called
        if self._membership.is_transactional:
            self.rewind()

    def note_revoked(self) -> Offsets:
        """Gives the offsets to commit."""
        self._is_assigned = self._is_rewinding = self._fetcher.is_paused = False
        return self._membership.on_revoke()

    def _unassign(self) -> None:
        self._consumer._subscription.unsubscribe()

    def _epoch_before(self, partition: Partition, offset: int) -> int:
        """Committed with an offset, it tells the next owner if the log has been truncated since."""
        position = self._fetcher.position(partition)
        return position.leader_epoch if position and position.offset == offset else -1

    def _finish_rewind(self) -> bool:
        """A read_committed consumer is not given offsets while a transaction holds newer ones."""
        partitions = self._consumer.assignment()
        with translated():
            try:
                committed = self._coordinator.fetch_committed_offsets(
                    partitions, _REWIND_TIMEOUT_MS
                )
            except errors.KafkaTimeoutError:
                return False
        for partition in partitions:
            self._fetcher.discard(partition)
            if partition in committed:
                self._consumer._subscription.seek(partition, committed[partition])
            else:
                self._consumer.seek_to_beginning(partition)
        self._is_rewinding = False
        return True

    def _seek_to_committed(self, timeout_ms: float | None) -> bool:
        """As kafka-python does it, but keeping the leader epochs."""
        subscription = self._consumer._subscription
        missing = set(subscription.missing_fetch_positions())
        try:
            committed = self._coordinator.fetch_committed_offsets(missing, timeout_ms)
        except errors.KafkaTimeoutError:
            return False
        for partition, position in committed.items():
            subscription.seek(partition, position)
        return True


class _Listener(kafka.AsyncConsumerRebalanceListener):
    """Runs on the I/O thread, while the thread that polls waits for it."""

    def __init__(self, consumer: Any, member: _GroupConsumer) -> None:
        self._consumer = consumer
        self._member = member

    async def on_partitions_revoked(self, revoked: Any) -> None:
        # If new metadata caused this join and a poll's timeout cuts it short, kafka-python 3.0
        # forgets that it was joining, and never reads or sends a heartbeat again.
        self._consumer._coordinator.request_rejoin()
        if offsets := self._member.note_revoked():
            with contextlib.suppress(errors.KafkaError):  # the next owner repeats some work
                await self._consumer.commit_async(self._member.to_commit(offsets))
        # kafka-python would keep its position in a partition that comes back, though another
        # member may have read on in a generation whose assignment this one never saw.
        self._consumer._subscription.assign_from_subscribed([])

    async def on_partitions_lost(self, lost: Any) -> None:
        self._member.note_revoked()

    async def on_partitions_assigned(self, assigned: Any) -> None:
        self._member.note_assigned()


class _GroupConsumer(GroupReader):
    def __init__(self, connection: Connection, membership: Membership) -> None:
        super().__init__(
            connection,
            membership,
            partition_assignment_strategy=[RoundRobinPartitionAssignor],
            session_timeout_ms=round(membership.session_timeout * 1000),
            heartbeat_interval_ms=membership.heartbeat_ms,
        )
        self._assigned_at = 0.0
        self._error: Exception | None = None
        self._consumer.subscribe(membership.topics, listener=_Listener(self._consumer, self))

    def poll(self, timeout: float, limit: int = base.POLL_RECORDS) -> list[RecordBatch]:
        batches = super().poll(timeout, limit)
        # A join that completes between two polls is thrown away, so leave no time between them.
        deadline = time.monotonic() + _JOIN_TIMEOUT
        while not batches and not self._is_stable() and time.monotonic() < deadline:
            batches = super().poll(_JOIN_POLL, limit)
        if self._error and not batches:
            error, self._error = self._error, None
            raise error
        return batches

    def note_revoked(self) -> Offsets:
        try:
            return super().note_revoked()
        except Exception as error:  # kafka-python would put an error of its own in its place
            self._error = error
            return {}

    def note_assigned(self) -> None:
        super().note_assigned()
        self._assigned_at, self._assigned_to = time.monotonic(), self._consumer.group_metadata()

    def _is_stable(self) -> bool:
        return self._is_assigned and self._consumer.group_metadata().state is MemberState.STABLE

    def is_joined(self) -> bool:
        # kafka-python stays "stable" for as long as it cannot find a coordinator.
        heard_at = max(self._coordinator.heartbeat.last_receive, self._assigned_at)
        return (
            self._is_stable()
            and self._consumer._client.connected(self._coordinator.coordinator_id)
            and time.monotonic() - heard_at < self._membership.session_timeout
        )

    def assignment(self) -> set[Partition]:
        return super().assignment() if self._is_stable() else set()

    def to_commit(self, offsets: Offsets) -> dict[Any, Any]:
        return {
            TopicPartition(*each): OffsetAndMetadata(at, "", self._epoch_before(each, at))
            for each, at in offsets.items()
        }

    def commit(self, offsets: Offsets) -> bool:
        with translated():
            try:
                self._consumer.commit(self.to_commit(offsets), timeout_ms=_COMMIT_TIMEOUT_MS)
            except errors.CommitFailedError, errors.RebalanceInProgressError:
                return False
        return True

    def for_transaction(self, offsets: Offsets) -> GroupOffsets:
        return GroupOffsets(self.to_commit(offsets), self._assigned_to)


class _RangeConsumer(_Consumer):
    def __init__(self, connection: Connection, group: str) -> None:
        super().__init__(
            connection,
            auto_offset_reset="none",
            fetch_max_wait_ms=base.READER_FETCH_WAIT_MS,
        )
        self._polled_at = time.monotonic()

    def poll(self, timeout: float, limit: int = base.POLL_RECORDS) -> list[RecordBatch]:
        self._polled_at = time.monotonic()
        return super().poll(timeout, limit)

    def assign(self, offsets: Offsets) -> None:
        if time.monotonic() - self._polled_at > _FETCH_LIFETIME:
            for partition in offsets:
                self._fetcher.discard(partition)
        self._assign(offsets)
        for partition, offset in offsets.items():
            self._consumer.seek(TopicPartition(*partition), offset)
        self._fetcher.forget_truncation()

    def release(self, partition: Partition) -> None:
        # The last may stay: nothing is fetched between polls, and its metadata is kept.
        if others := self._consumer.assignment() - {partition}:
            self._assign(others)

    def is_throttled(self) -> bool:
        client = self._consumer._client
        return any(client.throttle_delay(broker.node_id) for broker in client.cluster.brokers())


group_consumer, range_consumer = _GroupConsumer, _RangeConsumer
producer, transactional_producer = Producer, TransactionalProducer
