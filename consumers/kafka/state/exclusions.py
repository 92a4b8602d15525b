"""From the labels that a user names, by offset, time or id, to ranges of offsets."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from streamnb.consumers.errors import WorkerError
from streamnb.consumers.kafka.clients.base import Partition, RecordBatch
from streamnb.consumers.kafka.state.offset_ranges import Ranges, union
from streamnb.consumers.records.columns import attributes, lengths, types
from streamnb.consumers.records.formats.format import Format
from streamnb.consumers.records.message import (
    MAX_ID_LENGTH,
    Refusal,
    is_labelled,
    label_name,
    short_id,
)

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
    name: str,
    spans: dict[Partition, range],
    read: Callable[[dict[Partition, range]], Iterator[RecordBatch]],
    format: Format,
    without: Exclusions,
    on_progress: OnProgress,
) -> tuple[dict[Partition, Ranges], set[str]]:
    """The records in a log's `spans` that `without` names, and the ids that none of them has."""
    found: dict[Partition, Ranges] = {partition: [] for partition in spans}
    by_number = {partition[1]: partition for partition in spans}
    for number, first, last in without.offsets:
        if number not in by_number:
            raise WorkerError(f"{name} has no partition {number}.")
        end = spans[by_number[number]].stop
        if first >= end:
            raise WorkerError(f"Partition {number} of {name} has no offset {first} yet.")
        found[by_number[number]].append((first, min(last + 1, end)))
    ids = set(without.ids)
    missing, periods = set(ids), [_milliseconds(*period) for period in without.times]
    unmatched = set(periods)

    def named(batch: RecordBatch) -> Iterator[int]:
        for period in periods:
            first, last = period
            for offset, time in zip(batch.offsets, batch.timestamps, strict=True):
                if first <= time <= last:
                    unmatched.discard(period)
                    yield offset
        messages = format.decode(batch.values, batch.keys, batch.headers) if ids else []
        if not may_have_any(messages, ids):
            return
        for offset, message in zip(batch.offsets, messages, strict=True):
            if isinstance(message, Refusal) or (whole := message.id) is None:
                continue
            if type(whole) is not str:
                whole = label_name(whole)
            # Predictions show a long id by its digest, so a user may know it by either.
            is_named = whole in ids or (len(whole) > MAX_ID_LENGTH and short_id(whole) in ids)
            if is_named and is_labelled(message):
                missing.difference_update((whole, short_id(whole)))
                yield offset

    if ids or periods:
        done, total = 0, sum(map(len, spans.values()))
        for batch in read(spans):
            found[batch.topic, batch.partition] += union((at, at + 1) for at in named(batch))
            on_progress("Searching", done := done + len(batch), total)
    if unmatched:
        raise WorkerError(f"{name} has no record from the time that --without-time names.")
    if ids and missing == ids:
        raise WorkerError(
            f"{name} has no label with {'that id' if len(ids) == 1 else 'those ids'}."
        )
    return {partition: union(ranges) for partition, ranges in found.items() if ranges}, missing


def may_have_any(messages: list[Any], wanted: set[Any]) -> bool:
    """A quick test of a whole batch's ids, which nearly always says no."""
    ids = attributes(messages, "id") if wanted else []
    is_spelled_otherwise = lengths(ids)[1] > MAX_ID_LENGTH or types(ids) & {float, bool}
    return bool(is_spelled_otherwise) or not wanted.isdisjoint(map(str, ids))


def _milliseconds(first: datetime | None, last: datetime | None) -> tuple[float, float]:
    return (
        round(first.timestamp() * 1000, 3) if first else -math.inf,
        round(last.timestamp() * 1000, 3) if last else math.inf,
    )
