"""The adapter for confluent-kafka."""

import contextlib
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import filterfalse, groupby
from typing import Any

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from streamnb.consumers.errors import Denied, SendFailed, Unavailable, WorkerError
from streamnb.consumers.kafka.clients import base
from streamnb.consumers.kafka.clients.base import (
    Headers,
    Membership,
    Offsets,
    Partition,
    RecordBatch,
)
from streamnb.consumers.kafka.clients.confluent_net import (
    DENIED,
    common_config,
    translate,
    translated,
)
from streamnb.consumers.kafka.clients.connection import Connection

Message: Any = confluent_kafka.Message

# With less, under load the producer's thread costs a quarter of the worker's CPU time.
_LINGER_MS = 5

_CLOSE_TIMEOUT = 5.0
_GROUP_MOVED_ON = {
    KafkaError.UNKNOWN_MEMBER_ID,
    KafkaError.ILLEGAL_GENERATION,
    KafkaError.REBALANCE_IN_PROGRESS,
    KafkaError._ASSIGNMENT_LOST,
}


def _topic_partitions(offsets: Offsets) -> list[TopicPartition]:
    return [TopicPartition(*partition, offset) for partition, offset in offsets.items()]


def _batches(messages: list[Any]) -> Iterator[RecordBatch]:
    by_partition: defaultdict[Partition, list[Any]] = defaultdict(list)
    for topic, of_topic in groupby(messages, Message.topic):
        for number, run in groupby(of_topic, Message.partition):
            by_partition[topic, number] += run
    columns = Message.offset, Message.key, Message.value, Message.headers
    for partition, rows in by_partition.items():
        offsets, keys, values, headers = (list(map(column, rows)) for column in columns)
        yield RecordBatch(*partition, offsets, keys, values, headers, rows[0].timestamp()[1] / 1000)


class _Consumer:
    def __init__(self, connection: Connection, config: dict[str, Any]) -> None:
        defaults = {
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "isolation.level": "read_committed",
            "enable.partition.eof": True,
            "check.crcs": True,
            "queued.max.messages.kbytes": 16 * 1024,
            "fetch.queue.backoff.ms": 10,  # by default a full queue stops fetching for a second
            "fetch.error.backoff.ms": 100,
        }
        with translated():
            self._consumer = confluent_kafka.Consumer(common_config(connection) | defaults | config)
        self._error: WorkerError | None = None
        # librdkafka's own positions are reset some time after a new assignment, not with it.
        self._positions: Offsets = {}

    def poll(self, timeout: float, limit: int = base.POLL_RECORDS) -> list[RecordBatch]:
        if self._error:
            error, self._error = self._error, None
            raise error
        # consume() waits until it has as many as it was asked for, so wait only for the first.
        with translated():
            messages = self._consumer.consume(limit, 0)
            messages = messages or self._consumer.consume(1, timeout)
        if events := list(filter(Message.error, messages)):
            messages = list(filterfalse(Message.error, messages))
        batches = list(_batches(messages))
        for batch in batches:
            self._positions[batch.topic, batch.partition] = batch.stop
        for event in events:
            if event.error().code() == KafkaError._PARTITION_EOF:
                partition = event.topic(), event.partition()
                self._positions[partition] = max(event.offset(), self._positions.get(partition, 0))
            else:  # raised by the next poll, so that the records that came with it are not dropped
                self._error = translate(event.error())
        return batches

    def positions(self, partitions: Iterable[Partition]) -> Offsets:
        return {each: self._positions[each] for each in partitions if each in self._positions}

    def close(self) -> None:
        with contextlib.suppress(KafkaException):
            self._consumer.close()


class _GroupConsumer(_Consumer):
    """Commits in the background: a commit that waits never returns if the broker dies under it."""

    def __init__(self, connection: Connection, membership: Membership) -> None:
        config = {
            "group.id": membership.group,
            "auto.offset.reset": "earliest",
            "partition.assignment.strategy": "roundrobin",
            "session.timeout.ms": round(membership.session_timeout * 1000),
            "heartbeat.interval.ms": membership.heartbeat_ms,
            "fetch.wait.max.ms": base.fetch_wait_ms(connection),
            "on_commit": self._note_commit,
        }
        super().__init__(connection, config)
        self._offsets: Offsets = {}  # the latest since the last rebalance
        self._commit_failed = False

        def revoked(*_: Any) -> None:
            self._positions.clear()
            if offsets := self._offsets | membership.on_revoke():
                with contextlib.suppress(WorkerError):  # the next owner repeats some work
                    self.commit(offsets)  # librdkafka finishes it before it rejoins
            self._offsets = {}

        self._consumer.subscribe(membership.topics, on_revoke=revoked)  # also when they are lost

    def assignment(self) -> set[Partition]:
        with translated():
            return {(each.topic, each.partition) for each in self._consumer.assignment()}

    def seek(self, partition: Partition, offset: int) -> None:
        with translated():
            self._consumer.seek(TopicPartition(*partition, offset))
        self._positions[partition] = offset

    def commit(self, offsets: Offsets) -> bool:
        self._offsets |= offsets
        self._commit_failed = False
        with translated():
            self._consumer.commit(offsets=_topic_partitions(self._offsets), asynchronous=True)
        return True

    def poll(self, timeout: float, limit: int = base.POLL_RECORDS) -> list[RecordBatch]:
        if self._commit_failed and self._offsets:
            self.commit({})
        return super().poll(timeout, limit)

    def close(self) -> None:
        # Closing waits for the last commit, however long that takes.
        closing = threading.Thread(target=super().close, daemon=True)
        closing.start()
        closing.join(_CLOSE_TIMEOUT)

    def _note_commit(self, error: Any, partitions: list[Any]) -> None:
        if error := error or next((each.error for each in partitions if each.error), None):
            self._commit_failed = True
            if error.code() not in _GROUP_MOVED_ON:
                self._error = translate(error)


class _RangeConsumer(_Consumer):
    def __init__(self, connection: Connection, group: str) -> None:
        config = {
            "group.id": group,  # never joined, but librdkafka needs one that the ACLs allow
            "auto.offset.reset": "error",
            "fetch.wait.max.ms": base.READER_FETCH_WAIT_MS,
        }
        super().__init__(connection, config)
        self._timeout = connection.with_short_timeout().timeout
        self._known: set[Partition] = set()

    def assign(self, offsets: Offsets) -> None:
        self._error = None
        self._positions = dict(offsets)
        with translated():
            self._consumer.assign(_topic_partitions(offsets))
            # Left alone, librdkafka takes up to a second to look for a new partition's leader.
            for topic in {topic for topic, _ in offsets.keys() - self._known}:
                self._consumer.list_topics(topic, self._timeout)
        self._known.update(offsets)

    def release(self, partition: Partition) -> None:
        with translated():
            self._consumer.incremental_unassign([TopicPartition(*partition)])


class _Producer:
    def __init__(self, connection: Connection, topics: list[str], max_bytes: int) -> None:
        config = {
            "enable.idempotence": True,
            "batch.size": min(base.BATCH_BYTES, max_bytes),
            "message.max.bytes": max(max_bytes, 1000),  # the least that it allows
            "linger.ms": _LINGER_MS,
            "delivery.timeout.ms": base.DELIVERY_TIMEOUT_MS,
            "queue.buffering.max.messages": 0,  # no limit: callers flush often
            "delivery.report.only.error": True,
            "on_delivery": self._note_failure,
        }
        with translated():
            self._producer = confluent_kafka.Producer(common_config(connection) | config)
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
        with contextlib.suppress(KafkaException):
            self._producer.purge()
            self._producer.flush(0)
        del self._producer  # its callback refers to self, and would keep its threads alive


group_consumer, range_consumer, producer = _GroupConsumer, _RangeConsumer, _Producer
