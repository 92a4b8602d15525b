"""Puts messages into the labels and events topics."""

import contextlib
import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from itertools import repeat
from typing import Any, Self

import msgspec
from kafka.partitioner.default import murmur2

from streamnb.consumers.fields import Fields
from streamnb.consumers.kafka.clients import client_for
from streamnb.consumers.kafka.clients.base import Partition
from streamnb.consumers.kafka.cluster import Cluster
from streamnb.consumers.kafka.connection import Connection
from streamnb.consumers.kafka.limits import RecordLimit
from streamnb.consumers.kafka.reader import Reader
from streamnb.consumers.kafka.recovery import load_snapshot
from streamnb.consumers.kafka.replica import is_labelled
from streamnb.consumers.kafka.topics import Topics, create_missing
from streamnb.consumers.messages import Message, Reason, Refusal

_FLUSH_TIMEOUT = 30.0


class Sender:
    """Sends a message with a label to the labels topic, and any other to the events topic.

    Messages are keyed by id, so that a correction follows what it corrects. Once a worker has
    run, they go to the topics and in the fields that it reads. Missing topics are created.
    """

    def __init__(
        self, connection: Connection, topics: Topics, partitions: int | None = None
    ) -> None:
        #: The kind of model that the workers serve; None before the first has started.
        self.kind: str | None = None
        fields = Fields()
        with contextlib.closing(Cluster(connection)) as cluster:
            with contextlib.closing(Reader(connection, topics.group)) as reader:
                loaded = load_snapshot(cluster, reader, topics.snapshots, None)
            if loaded:
                served, lineage, _ = loaded
                self.kind, topics, fields = served.model.kind, lineage.topics, lineage.fields
            create_missing(cluster, topics.specs(partitions))
            self._inputs = cluster.existing(topics.inputs)
            limits = [RecordLimit.of(cluster, name) for name in topics.inputs]
        #: How many messages Kafka has acknowledged, for each topic.
        self.sent = dict.fromkeys(topics.inputs, 0)
        self._topics = topics
        self._limit = min(limits, key=lambda limit: limit.batch_bytes)
        self._paths = {part: name.split(".") for part, name in dataclasses.asdict(fields).items()}
        client = client_for(connection)
        self._producer = client.producer(connection, topics.inputs, self._limit.batch_bytes)
        self._turn = 0

    def send(
        self, messages: Sequence[Message | Refusal], *, as_events: bool = False
    ) -> list[tuple[int, Refusal]]:
        """Returns once Kafka has the messages, with the position of each that was left out.

        `as_events` drops their labels. A refusal among them is passed on.
        """
        refusals = []
        records: defaultdict[Partition, list[tuple[bytes | None, bytes]]] = defaultdict(list)
        for position, message in enumerate(messages):
            if isinstance(message, Refusal):
                refusals.append((position, message))
                continue
            if as_events:
                message = msgspec.structs.replace(message, label=None)
            key = None if message.id is None else str(message.id).encode()
            value = self._encode(message)
            if len(key or b"") + len(value) > self._limit.payload_bytes:
                detail = f"the topic takes messages of up to {self._limit.payload_bytes:,} bytes"
                refusals.append((position, Refusal(Reason.TOO_LARGE, detail)))
            else:
                records[self._partition(message, key)].append((key, value))
        for partition, pairs in records.items():
            keys, values = zip(*pairs, strict=True)
            self._producer.send(partition, keys, values, repeat(None))
        self._producer.flush(_FLUSH_TIMEOUT)
        for (topic, _), pairs in records.items():
            self.sent[topic] += len(pairs)
        return refusals

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._producer.close()

    def _partition(self, message: Message, key: bytes | None) -> Partition:
        topic = self._topics.labels if is_labelled(message) else self._topics.events
        partitions = self._inputs[topic].partitions
        if len(partitions) == 1:
            return partitions[0]
        self._turn += 1
        # As Java's client and kafka-python choose, so that their corrections meet our messages.
        choice = self._turn if key is None else murmur2(key) & 0x7FFFFFFF
        return partitions[choice % len(partitions)]

    def _encode(self, message: Message) -> bytes:
        document: dict[str, Any] = {}
        for part, (*parents, name) in self._paths.items():
            value = getattr(message, part)
            if value is not None:
                place = document
                for parent in parents:
                    place = place.setdefault(parent, {})
                place[name] = value.decode("latin-1") if isinstance(value, bytes) else value
        return msgspec.json.encode(document)
