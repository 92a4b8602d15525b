"""The adapter for confluent-kafka, which keeps the membership of the group, commits and produces.

It does not fetch: librdkafka inflates all of a response before it hands over one record, and no
setting bounds that. Records come through kafka-python's fetcher and our decoder, which is as quick.
"""

import contextlib
import threading
from collections.abc import Iterable
from typing import Any

import confluent_kafka
import msgspec
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from streamnb.consumers.errors import Denied, SendFailed, Unavailable, WorkerError
from streamnb.consumers.kafka.clients import base, kafka_python
from streamnb.consumers.kafka.clients.base import (
    GroupOffsets,
    Headers,
    Membership,
    Offsets,
    Partition,
    RecordBatch,
    Transactions,
)
from streamnb.consumers.kafka.clients.confluent_net import (
    DENIED,
    common_config,
    fatal_errors,
    producer_config,
    translate,
    translated,
)
from streamnb.consumers.kafka.clients.connection import Connection

# With less, under load the producer's thread costs a quarter of the worker's CPU time.
_LINGER_MS = 5

# Only its statistics tell whether librdkafka is connected to the group's coordinator.
_STATISTICS_INTERVAL_MS = 1000
_CLOSE_TIMEOUT = 5.0
_GROUP_MOVED_ON = {
    KafkaError.UNKNOWN_MEMBER_ID,
    KafkaError.ILLEGAL_GENERATION,
    KafkaError.REBALANCE_IN_PROGRESS,
    KafkaError._ASSIGNMENT_LOST,
}
_TRANSACTION_DENIED = {*DENIED, KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED}


class _Group(msgspec.Struct):
    state: str = ""


class _Statistics(msgspec.Struct):
    cgrp: _Group = msgspec.field(default_factory=_Group)


class _GroupConsumer(kafka_python.GroupReader):
    """Commits in the background: a commit that waits never returns if the broker dies under it."""

    def __init__(self, connection: Connection, membership: Membership) -> None:
        super().__init__(connection, membership)
        config = {
            "group.id": membership.group,
            "enable.auto.commit": False,
            "partition.assignment.strategy": "roundrobin",
            "session.timeout.ms": round(membership.session_timeout * 1000),
            "heartbeat.interval.ms": membership.heartbeat_ms,
            "on_commit": self._note_commit,
            "statistics.interval.ms": _STATISTICS_INTERVAL_MS,
            "stats_cb": self._note_statistics,
        }
        self._offsets: dict[Partition, TopicPartition] = {}  # the latest since the last rebalance
        self._commit_failed = False
        self._has_coordinator = False
        self._is_closed = False
        self._error: WorkerError | None = None
        with contextlib.ExitStack() as on_failure, translated():
            on_failure.callback(super().close)
            self._member = confluent_kafka.Consumer(common_config(connection) | config)
            # Partitions that are lost count as revoked.
            self._member.subscribe(membership.topics, self._on_assign, self._on_revoke)
            on_failure.pop_all()

    def poll(self, timeout: float, limit: int = base.POLL_RECORDS) -> list[RecordBatch]:
        if self._commit_failed and self._offsets:
            self.commit({})
        with translated():
            event = self._member.poll(0)  # runs the callbacks
        if event is not None:
            raise translate(event.error())
        if self._error:
            error, self._error = self._error, None
            raise error
        return super().poll(timeout, limit)

    def is_joined(self) -> bool:
        return self._is_assigned and self._has_coordinator and self.is_connected()

    def commit(self, offsets: Offsets) -> bool:
        self._offsets |= self._to_commit(offsets)
        self._commit_failed = False
        with translated():
            self._member.commit(offsets=list(self._offsets.values()), asynchronous=True)
        return True

    def for_transaction(self, offsets: Offsets) -> GroupOffsets:
        return GroupOffsets(list(self._to_commit(offsets).values()), self._assigned_to)

    def close(self) -> None:
        def leave() -> None:
            with contextlib.suppress(KafkaException):
                self._member.close()

        # Leaving waits for the last commit, however long that takes.
        leaving = threading.Thread(target=leave, daemon=True)
        leaving.start()
        leaving.join(_CLOSE_TIMEOUT)
        self._is_closed = True  # callbacks that come later must not reach the caller
        super().close()

    def _to_commit(self, offsets: Offsets) -> dict[Partition, TopicPartition]:
        return {
            each: TopicPartition(*each, at, leader_epoch=self._epoch_before(each, at))
            for each, at in offsets.items()
        }

    def _on_assign(self, member: Any, partitions: list[Any]) -> None:
        if self._membership.is_transactional and not self._is_closed:
            self._assigned_to = member.consumer_group_metadata()
        member.assign([])  # so that librdkafka fetches nothing
        if self._is_closed:
            return
        self._assign([(each.topic, each.partition) for each in partitions])
        self._has_coordinator = True
        self.note_assigned()

    def _on_revoke(self, *_: Any) -> None:
        if self._is_closed:
            return
        try:
            if (offsets := self.note_revoked()) or self._offsets:
                with contextlib.suppress(WorkerError):  # the next owner repeats some work
                    self.commit(offsets)  # librdkafka finishes it before it rejoins
        finally:
            self._offsets = {}
            self._unassign()

    def _note_commit(self, error: Any, partitions: list[Any]) -> None:
        if error := error or next((each.error for each in partitions if each.error), None):
            self._commit_failed = True
            if error.code() not in _GROUP_MOVED_ON:
                self._error = translate(error)

    def _note_statistics(self, text: str) -> None:
        self._has_coordinator = msgspec.json.decode(text, type=_Statistics).cgrp.state == "up"


class _Producer:
    def __init__(
        self, connection: Connection, topics: list[str], max_bytes: int, **overrides: Any
    ) -> None:
        config = {
            "enable.idempotence": True,
            "batch.size": min(base.BATCH_BYTES, max_bytes),
            "message.max.bytes": max(max_bytes, 1000),  # the least that it allows
            "linger.ms": _LINGER_MS,
            "delivery.timeout.ms": base.DELIVERY_TIMEOUT_MS,
            "queue.buffering.max.messages": 0,  # no limit: callers flush often
            "delivery.report.only.error": True,
            "on_delivery": self._note_failure,
            **overrides,
        }
        with translated():
            self._producer = confluent_kafka.Producer(producer_config(connection, config))
        with contextlib.suppress(KafkaException):  # a send will meet it again
            for topic in topics:
                self._producer.list_topics(topic, connection.timeout)
        self._failure: Any = None

    def _note_failure(self, error: Any, _message: Any) -> None:
        self._failure = self._failure or error

    def send(
        self,
        partition: Partition,
        keys: Iterable[bytes | None],
        values: Iterable[bytes | None],
        headers: Iterable[Headers | None],
    ) -> None:
        topic, number = partition
        produce: Any = self._producer.produce
        try:
            for key, value, own_headers in zip(keys, values, headers, strict=False):
                if own_headers:
                    produce(topic, value, key, number, headers=own_headers)
                else:
                    produce(topic, value, key, number)
        except KafkaException as error:
            self._failure = error.args[0]
        except BufferError:
            self._failure = KafkaError(KafkaError._QUEUE_FULL)

    def flush(self, timeout: float) -> None:
        try:
            with fatal_errors():
                waiting = self._producer.flush(timeout)
        except KafkaException as error:  # the producer cannot be used any more
            self._failure = error.args[0]
        if self._failure and self._failure.code() in DENIED:
            raise Denied(self._failure.str())
        if self._failure:
            raise SendFailed(f"Kafka did not take the records sent ({self._failure.str()}).")
        if waiting:
            raise Unavailable("Kafka has not acknowledged the records sent.")

    def close(self) -> None:
        with contextlib.suppress(KafkaException), fatal_errors():
            self._producer.purge()
            self._producer.flush(0)
        del self._producer  # its callback refers to self, and would keep its threads alive


class _TransactionalProducer(_Producer):
    def __init__(
        self, connection: Connection, topics: list[str], max_bytes: int, transactions: Transactions
    ) -> None:
        # librdkafka refuses to wait for anything longer than a transaction may last.
        timeouts = "transaction.timeout.ms", "delivery.timeout.ms", "socket.timeout.ms"
        config: dict[str, Any] = dict.fromkeys(timeouts, round(transactions.timeout * 1000))
        config["transactional.id"] = transactions.id
        super().__init__(connection, topics, max_bytes, **config)
        self._is_open = False
        try:
            self._producer.init_transactions(connection.timeout)
        except KafkaException as error:
            self.close()
            if error.args[0].code() in _TRANSACTION_DENIED:
                raise Denied(f"Write on the transactional id {transactions.id}") from None
            raise base.cannot_begin_transactions(error.args[0].str()) from None

    def send(self, *args: Any, **kwargs: Any) -> None:
        self._begin()
        super().send(*args, **kwargs)

    def flush(self, timeout: float) -> None:
        try:
            super().flush(timeout)
        except SendFailed:
            # Later records only say that there has been an error. Any transactional call names it.
            try:
                self._producer.begin_transaction()
            except KafkaException as error:
                if error.args[0].code() != KafkaError._STATE:
                    raise _transaction_error(error) from None
            raise

    def commit(self, offsets: GroupOffsets, timeout: float) -> None:
        self._begin()
        try:
            with fatal_errors():
                self._producer.send_offsets_to_transaction(*offsets, timeout)
                self._producer.commit_transaction(timeout)
        except KafkaException as error:
            raise _transaction_error(error) from None
        self._is_open = False

    def close(self) -> None:
        if self._is_open:
            with contextlib.suppress(KafkaException), fatal_errors():
                self._producer.abort_transaction(base.ABORT_TIMEOUT)
        super().close()

    def _begin(self) -> None:
        if not self._is_open:
            self._is_open = True
            with contextlib.suppress(KafkaException):  # the next call will meet it again
                self._producer.begin_transaction()


def _transaction_error(error: KafkaException) -> WorkerError:
    cause = error.args[0]
    if cause.code() in _TRANSACTION_DENIED:
        return Denied(cause.str())
    return SendFailed(f"Kafka did not confirm the transaction ({cause.str()}).")


group_consumer, range_consumer, producer = _GroupConsumer, kafka_python.range_consumer, _Producer
transactional_producer = _TransactionalProducer
