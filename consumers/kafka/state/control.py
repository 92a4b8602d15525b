"""The control topic: one key for each setting, with its value as text."""

from collections.abc import Mapping
from typing import Any

from streamnb.consumers.kafka.clients.cluster import Cluster

_MAX_NAME_LENGTH = 60


def read_overrides(cluster: Cluster, topic: str) -> tuple[dict[str, bytes | None], int]:
    """The latest value of every key, and the offset up to which that holds.

    Compaction keeps the topic short, so it is read whole each time.
    """
    span = cluster.span((topic, 0))
    overrides: dict[str, bytes | None] = {}
    for batch in cluster.read({(topic, 0): span}):
        names = ((key or b"").decode(errors="replace")[:_MAX_NAME_LENGTH] for key in batch.keys)
        overrides.update(zip(names, batch.values, strict=True))
    return overrides, span.stop


def control_records(settings: Mapping[str, Any]) -> dict[bytes, bytes | None]:
    return {name.encode(): None if v is None else str(v).encode() for name, v in settings.items()}
