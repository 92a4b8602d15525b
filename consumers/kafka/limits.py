"""Which records a topic accepts."""

from dataclasses import dataclass

from streamnb.consumers.kafka.clients.base import Headers
from streamnb.consumers.kafka.cluster import Cluster

# Kafka's default, and the most that we send at once whatever a topic allows.
_MAX_BYTES = 1024 * 1024
# Room for the framing of a batch and of one record, and for a short key.
_FRAMING_BYTES = 200
_HEADER_FRAMING_BYTES = 10


@dataclass(frozen=True)
class RecordLimit:
    batch_bytes: int
    needs_key: bool

    @classmethod
    def of(cls, cluster: Cluster, topic: str) -> "RecordLimit":
        config = cluster.config(topic)
        allowed = int(config.get("max.message.bytes", _MAX_BYTES))
        return cls(min(allowed, _MAX_BYTES), "compact" in config.get("cleanup.policy", ""))

    @property
    def payload_bytes(self) -> int:
        """For one record's key, value and headers together."""
        return self.batch_bytes - _FRAMING_BYTES


def record_bytes(key: bytes | None, value: bytes | None, headers: Headers) -> int:
    size = len(key or b"") + len(value or b"")
    for name, text in headers:
        size += len(name.encode()) + len(text) + _HEADER_FRAMING_BYTES
    return size
