"""Puts messages into the labels and events topics."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Self

import msgspec
from kafka.partitioner.default import murmur2

from streamnb.consumers.errors import WorkerError
from streamnb.consumers.kafka.clients import client_for
from streamnb.consumers.kafka.clients.base import Partition
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.clients.connection import Connection
from streamnb.consumers.kafka.clients.writer import RecordLimit, record_bytes
from streamnb.consumers.kafka.state.lineage import Wiring
from streamnb.consumers.kafka.state.recovery import find_wiring
from streamnb.consumers.kafka.state.topics import Topics, create_missing
from streamnb.consumers.records.formats.format import Encoded, Format
from streamnb.consumers.records.message import Message, Reason, Refusal, is_labelled, short_id
from streamnb.consumers.serving.inputs import without_attachments
from streamnb.kinds import KINDS, class_of

_FLUSH_TIMEOUT = 30.0

Records = dict[Partition, list[Encoded]]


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
            wiring = found[1] if found else Wiring(topics=topics)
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
        self._format, self._checked = Format(wiring.schema), set[str]()
        #: How the workers read their topics.
        self.schema = wiring.schema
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
            if isinstance(record := self._format.encode(message), Refusal):
                refusals.append((position, record))
                continue
            key, value, headers = record
            if key is None and message.id is not None:
                key = str(short_id(message.id)).encode()
            if record_bytes(key, value, headers or []) > self._limit.payload_bytes:
                detail = f"the topic takes messages of up to {self._limit.payload_bytes:,} bytes"
                refusals.append((position, Refusal(Reason.TOO_LARGE, detail)))
            else:
                records[self._partition(message, key)].append(Encoded(key, value, headers))
        return records, refusals

    def deliver(self, encoded: Sequence[Records], timeout: float = _FLUSH_TIMEOUT) -> None:
        parts = [part for records in encoded for part in records.items()]
        for topic in {topic for (topic, _), _ in parts} - self._checked:
            self._refuse_if_registered(topic)
        for partition, records in parts:
            self._producer.send(partition, *zip(*records, strict=True))
        self._producer.flush(timeout)
        for (topic, _), records in parts:
            self.sent[topic] += len(records)

    def close(self) -> None:
        self._producer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _refuse_if_registered(self, topic: str) -> None:
        if (registry := self._format.registry) and registry.has_subject(topic):
            raise WorkerError(
                f"{topic} has a schema in the registry, so its other readers could not read the "
                "JSON that streamnb writes. Write to it with that schema's serializer."
            )
        self._checked.add(topic)

    def _partition(self, message: Message, key: bytes | None) -> Partition:
        topic = self._topics.labels if is_labelled(message) else self._topics.events
        partitions = self._inputs[topic].partitions
        if len(partitions) == 1:
            return partitions[0]
        self._turn += 1
        # As Java's client and kafka-python choose, so that their corrections meet our messages.
        choice = self._turn if key is None else murmur2(key) & 0x7FFFFFFF
        return partitions[choice % len(partitions)]
