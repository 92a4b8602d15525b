"""Follows a model's predictions or errors, outside any group."""

import json
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing

from streamnb.consumers.errors import OutOfRange, Unavailable
from streamnb.consumers.kafka.clients.base import Offsets, RecordBatch
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.clients.connection import Connection
from streamnb.consumers.kafka.state.answers import read_error
from streamnb.consumers.kafka.state.recent import read_recent
from streamnb.consumers.kafka.state.recovery import find_wiring, no_model
from streamnb.consumers.kafka.state.topics import Topics

_PAUSE = 0.2
_SHOWN_BYTES = 1000


def follow_answers(
    connection: Connection, topics: Topics, *, errors: bool, last: int, say: Callable[[str], None]
) -> Generator[list[str]]:
    """Lines of JSON: the `last` records first, and then new ones for ever. While none come it
    gives empty lists, so that the caller can stop."""
    lines = _error_lines if errors else _prediction_lines
    with closing(Cluster(connection, topics.group)) as cluster:
        if not (found := find_wiring(cluster, topics.snapshots)):
            raise no_model(topics.snapshots)
        topic = found[1].topics.errors if errors else found[1].topics.predictions
        # Each record may be followed by the marker of its transaction.
        batches, positions, _ = read_recent(cluster, topic, 2 * last + 1)
        timed = [pair for b in batches for pair in zip(b.timestamps, lines(b), strict=True)]
        timed.sort(key=lambda pair: pair[0])
        yield [line for _, line in timed[max(len(timed) - last, 0) :]]
        is_away = False
        while True:
            try:
                yield from map(lines, _read_new(cluster, topic, positions))
                is_away = False
            except OutOfRange:
                pass  # retention has just moved the start, which the next read asks for
            except Unavailable as error:
                if not is_away:
                    say(f"{error} Waiting for it.")
                is_away = True
            yield []
            time.sleep(_PAUSE)


def _read_new(cluster: Cluster, topic: str, positions: Offsets) -> Iterator[RecordBatch]:
    partitions = cluster.topic(topic).partitions
    starts, ends = cluster.starts(partitions), cluster.ends(partitions)
    spans = {p: range(max(positions.get(p, 0), starts[p]), ends[p]) for p in partitions}
    for batch in cluster.read(spans):
        yield batch
        positions[topic, batch.partition] = batch.stop
    positions.update(ends)


def _prediction_lines(batch: RecordBatch) -> list[str]:
    return [(value or b"null").decode(errors="replace") for value in batch.values]


def _error_lines(batch: RecordBatch) -> list[str]:
    return [
        json.dumps(
            read_error(headers) | {"key": _text(key), "value": _text(value)}, ensure_ascii=False
        )
        for key, value, headers in zip(batch.keys, batch.values, batch.headers, strict=True)
    ]


def _text(raw: bytes | None) -> str | None:
    if raw is None:
        return None
    return raw[:_SHOWN_BYTES].decode(errors="backslashreplace") + "…" * (len(raw) > _SHOWN_BYTES)
