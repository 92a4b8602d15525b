"""From the labels that a user names, by offset, time or id, to ranges of offsets."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from streamnb.consumers.errors import WorkerError
from streamnb.consumers.kafka.clients.base import Partition, RecordBatch
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.state.lineage import Wiring
from streamnb.consumers.kafka.state.offset_ranges import Ranges, union
from streamnb.consumers.records.message import Message, is_labelled, label_name

#: Is told what is being done, and how many records of how many it has got through.
OnProgress = Callable[[str, int, int], None]


@dataclass(frozen=True, kw_only=True)
class Exclusions:
    """Labels to leave out. Both ends of a range are included, and a time may be None."""

    #: (partition, first offset, last offset)
    offsets: Sequence[tuple[int, int, int]] = ()
    times: Sequence[tuple[datetime | None, datetime | None]] = ()
    ids: Collection[str] = ()


def locate(
    cluster: Cluster, wiring: Wiring, without: Exclusions, on_progress: OnProgress
) -> tuple[dict[Partition, Ranges], set[str]]:
    """The records that the topic has so far and `without` names, and the ids that none has."""
    name = wiring.topics.labels
    partitions = cluster.topic(name).partitions
    starts, ends = cluster.starts(partitions), cluster.ends(partitions)
    found: dict[Partition, Ranges] = {partition: [] for partition in partitions}
    for number, first, last in without.offsets:
        if (name, number) not in ends:
            raise WorkerError(f"{name} has no partition {number}.")
        end = ends[name, number]
        if first >= end:
            raise WorkerError(f"Partition {number} of {name} has no offset {first} yet.")
        found[name, number].append((first, min(last + 1, end)))
    ids = set(without.ids)
    missing, periods = set(ids), [_milliseconds(*period) for period in without.times]
    unmatched = set(periods)
    decode = wiring.format().decode

    def named(batch: RecordBatch) -> Iterator[int]:
        for period in periods:
            first, last = period
            for offset, time in zip(batch.offsets, batch.timestamps, strict=True):
                if first <= time <= last:
                    unmatched.discard(period)
                    yield offset
        messages = decode(batch.values) if ids else []
        for offset, message in zip(batch.offsets, messages, strict=False):
            known = isinstance(message, Message) and is_labelled(message) and message.id is not None
            if known and (message_id := label_name(message.id)) in ids:  # type: ignore[union-attr]
                missing.discard(message_id)
                yield offset

    if ids or periods:
        spans = {each: range(starts[each], ends[each]) for each in partitions}
        done, total = 0, sum(map(len, spans.values()))
        for batch in cluster.read(spans):
            found[name, batch.partition] += union((at, at + 1) for at in named(batch))
            on_progress("Searching", done := done + len(batch), total)
    if unmatched:
        raise WorkerError(f"{name} has no record from the time that --without-time names.")
    if ids and missing == ids:
        raise WorkerError(
            f"{name} has no label with {'that id' if len(ids) == 1 else 'those ids'}."
        )
    return {partition: union(ranges) for partition, ranges in found.items() if ranges}, missing


def _milliseconds(first: datetime | None, last: datetime | None) -> tuple[float, float]:
    return (
        round(first.timestamp() * 1000, 3) if first else -math.inf,
        round(last.timestamp() * 1000, 3) if last else math.inf,
    )
