"""Puts messages into the labels and events topics."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from itertools import repeat
from typing import Self

import msgspec
from kafka.partitioner.default import murmur2

from streamnb.consumers.kafka.clients import client_for
from streamnb.consumers.kafka.clients.base import Partition
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.clients.connection import Connection
from streamnb.consumers.kafka.clients.writer import RecordLimit
from streamnb.consumers.kafka.state.lineage import Wiring
from streamnb.consumers.kafka.state.recovery import find_wiring
from streamnb.consumers.kafka.state.topics import Topics, create_missing
from streamnb.consumers.records.message import Message, Reason, Refusal, is_labelled, short_id
from streamnb.consumers.records.schema import Fields
from streamnb.consumers.serving.inputs import without_attachments
from streamnb.kinds import KINDS, class_of

_FLUSH_TIMEOUT = 30.0

Records = dict[Partition, list[tuple[bytes | None, bytes]]]  # keys and values


class Sender:
    """Sends a message with a label to the labels topic, and any other to the events topic.

    Messages are keyed by id, so that a correction follows what it corrects. Once a worker has
    run, they go to the topics and in the fields that it reads. Missing topics are created.
    Unless the workers serve another model than the spam filter, e-mail goes without the
    attachment bodies that the filter does not read.
    """

    def __init__(
        self, connection: Connection, topics: Topics, partitions: int | None = None
    ) -> None:
        with contextlib.closing(Cluster(connection, topics.group)) as cluster:
            found = find_wiring(cluster, topics.snapshots)
            wiring = found[1] if found else Wiring(topics=topics, fields=Fields())
            topics = wiring.topics
            create_missing(cluster, topics.specs(partitions))
            self._inputs = cluster.existing(topics.inputs)
            limits = [RecordLimit.of(cluster, name) for name in topics.inputs]
        #: The kind of model that the workers serve; None before the first has started.
        self.kind = found[0] if found else None
        #: How many messages Kafka has acknowledged, for each topic.
        self.sent = dict.fromkeys(topics.inputs, 0)
        self._for_mail_filter = self.kind is None or (
            self.kind in KINDS and class_of(self.kind).reads == "mail"
        )
        self._topics = topics
        self._limit = min(limits, key=lambda limit: limit.batch_bytes)
        self._encode = wiring.format().encode
        client = client_for(connection)
        self._producer = client.producer(connection, topics.inputs, self._limit.batch_bytes)
        self._turn = 0

    def send(
        self, messages: Sequence[Message | Refusal], *, as_events: bool = False
    ) -> list[tuple[int, Refusal]]:
        """Returns once Kafka has the messages, with the position of each that was left out.

        `as_events` drops their labels. A refusal among them is passed on.
        """
        records, refusals = self.encode(messages, as_events)
        self.deliver([records])
        return refusals

    def encode(
        self, messages: Sequence[Message | Refusal], as_events: bool = False
    ) -> tuple[Records, list[tuple[int, Refusal]]]:
        refusals = []
        records: Records = defaultdict(list)
        for position, message in enumerate(messages):
            if isinstance(message, Refusal):
                refusals.append((position, message))
                continue
            if as_events:
                message = msgspec.structs.replace(message, label=None)
            if self._for_mail_filter:
                message = without_attachments(message)
            key = None if message.id is None else str(short_id(message.id)).encode()
            value = self._encode(message)
            if len(key or b"") + len(value) > self._limit.payload_bytes:
                detail = f"the topic takes messages of up to {self._limit.payload_bytes:,} bytes"
                refusals.append((position, Refusal(Reason.TOO_LARGE, detail)))
            else:
                records[self._partition(message, key)].append((key, value))
        return records, refusals

    def deliver(self, encoded: Sequence[Records], timeout: float = _FLUSH_TIMEOUT) -> None:
        parts = [part for records in encoded for part in records.items()]
        for partition, pairs in parts:
            keys, values = zip(*pairs, strict=True)
            self._producer.send(partition, keys, values, repeat(None))
        self._producer.flush(timeout)
        for (topic, _), pairs in parts:
            self.sent[topic] += len(pairs)

    def close(self) -> None:
        self._producer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _partition(self, message: Message, key: bytes | None) -> Partition:
        topic = self._topics.labels if is_labelled(message) else self._topics.events
        partitions = self._inputs[topic].partitions
        if len(partitions) == 1:
            return partitions[0]
        self._turn += 1
        # As Java's client and kafka-python choose, so that their corrections meet our messages.
        choice = self._turn if key is None else murmur2(key) & 0x7FFFFFFF
        return partitions[choice % len(partitions)]
