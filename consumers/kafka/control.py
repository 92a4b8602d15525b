"""The control topic: one key for each setting, with its value as text."""

import contextlib
from collections.abc import Mapping
from itertools import repeat

from streamnb.consumers.kafka.clients import client_for
from streamnb.consumers.kafka.cluster import Cluster
from streamnb.consumers.kafka.limits import RecordLimit
from streamnb.consumers.kafka.reader import Reader

Overrides = dict[str, bytes | None]

_WRITE_TIMEOUT = 30.0
_MAX_NAME_LENGTH = 60


def read_overrides(cluster: Cluster, reader: Reader, topic: str) -> tuple[Overrides, int]:
    """The latest value of every key, and the offset up to which that holds.

    Compaction keeps the topic short, so it is read whole each time.
    """
    span = cluster.span((topic, 0))
    overrides: Overrides = {}
    for batch in reader.read({(topic, 0): span}):
        names = ((key or b"").decode(errors="replace")[:_MAX_NAME_LENGTH] for key in batch.keys)
        overrides.update(zip(names, batch.values, strict=True))
    return overrides, span.stop


def write_overrides(cluster: Cluster, topic: str, overrides: Mapping[str, bytes | None]) -> None:
    connection = cluster.connection
    limit = RecordLimit.of(cluster, topic)
    producer = client_for(connection).producer(connection, [topic], limit.batch_bytes)
    with contextlib.closing(producer):
        producer.send((topic, 0), map(str.encode, overrides), overrides.values(), repeat(None))
        producer.flush(_WRITE_TIMEOUT)
