"""The last records of a topic, within a bound on their number and their bytes."""

from typing import NamedTuple

from streamnb.consumers.kafka.clients.base import Offsets, RecordBatch
from streamnb.consumers.kafka.clients.cluster import Cluster

_MOST_BYTES = 32 * 1024 * 1024
_FIRST_TRY = 16
_GROWTH = 16


class Recent(NamedTuple):
    batches: list[RecordBatch]
    #: Where the partitions ended.
    ends: Offsets
    #: No record that is newer than this, in milliseconds, was left out.
    since: int


def read_recent(cluster: Cluster, topic: str, most: int) -> Recent:
    """Up to `most` offsets of each partition. A short read first shows how large records are."""
    partitions = cluster.topic(topic).partitions
    starts, ends = cluster.starts(partitions), cluster.ends(partitions)
    count = min(most, _FIRST_TRY)
    while True:
        spans = {each: range(starts[each], ends[each])[-count:] for each in partitions}
        batches = list(cluster.read(spans))
        cut = {number for (_, number), span in spans.items() if span.start > starts[topic, number]}
        size = sum(batch.size for batch in batches)
        more = min(most, count * _GROWTH, count * _MOST_BYTES // max(size, 1))
        if not cut or more <= count:
            break
        count = more
    oldest = {batch.partition: batch.timestamps[0] for batch in reversed(batches)}
    return Recent(batches, ends, max((oldest.get(number, 0) for number in cut), default=0))
