"""Which records a topic accepts, and writing to a compacted one."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import repeat

from streamnb.consumers.kafka.clients import client_for
from streamnb.consumers.kafka.clients.base import MAX_SEND_BYTES, Headers
from streamnb.consumers.kafka.clients.cluster import Cluster

# Room for the framing of a batch and of one record, and for a short key.
_FRAMING_BYTES = 200
_HEADER_FRAMING_BYTES = 10
_WRITE_TIMEOUT = 60.0


@dataclass(frozen=True)
class RecordLimit:
    batch_bytes: int
    needs_key: bool

    @classmethod
    def of(cls, cluster: Cluster, topic: str) -> RecordLimit:
        config = cluster.config(topic)
        allowed = int(config.get("max.message.bytes", MAX_SEND_BYTES))
        return cls(min(allowed, MAX_SEND_BYTES), "compact" in config.get("cleanup.policy", ""))

    @property
    def payload_bytes(self) -> int:
        """For one record's key, value and headers together."""
        return self.batch_bytes - _FRAMING_BYTES


def record_bytes(key: bytes | None, value: bytes | None, headers: Headers) -> int:
    size = len(key or b"") + len(value or b"")
    for name, text in headers:
        size += len(name.encode()) + len(text or b"") + _HEADER_FRAMING_BYTES
    return size


class CompactedWriter:
    """Sets and deletes keys in a compacted topic with one partition."""

    def __init__(self, cluster: Cluster, topic: str) -> None:
        self.limit = RecordLimit.of(cluster, topic)
        self._topic = topic
        client = client_for(cluster.connection)
        self._producer = client.producer(cluster.connection, [topic], self.limit.batch_bytes)

    def write(self, records: Mapping[bytes, bytes | None], timeout: float = _WRITE_TIMEOUT) -> None:
        """Returns once Kafka has them all."""
        self._producer.send((self._topic, 0), records, records.values(), repeat(None))
        self._producer.flush(timeout)

    def close(self) -> None:
        self._producer.close()
