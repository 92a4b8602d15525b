"""Learns a long stretch of labels in the order in which they were written."""

import heapq
from collections.abc import Iterator
from operator import itemgetter

from streamnb.consumers.errors import OutOfRange
from streamnb.consumers.kafka.clients.base import POLL_RECORDS, Headers, Offsets, Partition
from streamnb.consumers.kafka.clients.writer import record_bytes
from streamnb.consumers.kafka.state.exclusions import OnProgress
from streamnb.consumers.kafka.state.follower import Follower

_BATCH_BYTES = 8 << 20
_Record = tuple[int, bytes | None, bytes | None, Headers | None]  # time, value, key, headers


def replay(follower: Follower, targets: Offsets, on_progress: OnProgress) -> None:
    """Learn from each mark up to its target.

    Partitions are merged by record time, as workers met them. Read one after the other, they would
    mislead whatever depends on order, such as a half-life.
    """
    replica = follower.replica
    behind = {each: stop for each, stop in targets.items() if stop > replica.mark(each)}
    total = sum(stop - replica.mark(each) for each, stop in behind.items())

    def report() -> None:
        left = sum(stop - replica.mark(each) for each, stop in behind.items())
        on_progress("Learning", total - left, total)

    if len(behind) > 1:
        streams = [_new_records(follower, each, stop) for each, stop in behind.items()]
        for records in _batches(heapq.merge(*streams, key=itemgetter(0))):
            replica.learn_values(*list(zip(*records, strict=True))[1:])
            report()
    follower.learn_until(behind, report)


def _new_records(follower: Follower, partition: Partition, stop: int) -> Iterator[_Record]:
    replica = follower.replica
    while (start := replica.mark(partition)) < stop:
        # One batch for each read, since the partitions take turns at the one reader.
        try:
            batch = next(follower.cluster.read({partition: range(start, stop)}), None)
        except OutOfRange:
            follower.check_log()  # says what is missing
            raise
        if not batch:
            return
        follower.check_epoch(batch)
        rows = replica.new_rows(batch)
        replica.move_past(batch)
        for first, after in rows:
            part = batch[first:after]
            yield from zip(part.timestamps, part.values, part.keys, part.headers, strict=True)


def _batches(records: Iterator[_Record]) -> Iterator[list[_Record]]:
    batch: list[_Record] = []
    size = 0
    for record in records:
        batch.append(record)
        _, value, key, headers = record
        size += (
            record_bytes(key, value, headers) if headers else len(value or b"") + len(key or b"")
        )
        if len(batch) == POLL_RECORDS or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
