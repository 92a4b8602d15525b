"""Learns a long stretch of labels in the order in which they were written."""

import heapq
from collections.abc import Iterator
from operator import itemgetter

from streamnb.consumers.errors import OutOfRange
from streamnb.consumers.kafka.clients.base import POLL_RECORDS, Offsets, Partition
from streamnb.consumers.kafka.state.exclusions import OnProgress
from streamnb.consumers.kafka.state.follower import Follower

_BATCH_BYTES = 8 << 20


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
        streams = [_new_values(follower, each, stop) for each, stop in behind.items()]
        for values in _batches(map(itemgetter(1), heapq.merge(*streams, key=itemgetter(0)))):
            replica.learn_values(values)
            report()
    follower.learn_until(behind, report)


def _new_values(
    follower: Follower, partition: Partition, stop: int
) -> Iterator[tuple[int, bytes | None]]:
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
            yield from zip(batch.timestamps[first:after], batch.values[first:after], strict=True)


def _batches(values: Iterator[bytes | None]) -> Iterator[list[bytes | None]]:
    batch: list[bytes | None] = []
    size = 0
    for value in values:
        batch.append(value)
        size += len(value or b"")
        if len(batch) == POLL_RECORDS or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch
