"""Reads known ranges of offsets, outside the consumer group."""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping

from streamnb.consumers.errors import Unavailable
from streamnb.consumers.kafka.clients import client_for, discovery
from streamnb.consumers.kafka.clients.base import POLL_RECORDS, Partition, RecordBatch
from streamnb.consumers.kafka.clients.connection import Connection

_POLL = 0.02
# Seconds without progress after which the broker counts as unavailable.
_STALL_TIMEOUT = 10.0


class RangeReader:
    """`heartbeat` is called before each poll, and may raise to cut a long read short."""

    def __init__(self, connection: Connection, group: str, heartbeat: Callable[[], None]) -> None:
        self._connection = connection
        self._heartbeat = heartbeat
        self._consumer = client_for(connection).range_consumer(connection, group)

    def read(self, ranges: Mapping[Partition, range]) -> Iterator[RecordBatch]:
        """Every committed record in the ranges, in order within each partition.

        Nothing is ever skipped: if part of a range is gone, this raises OutOfRange.
        """
        unread = {partition: span for partition, span in ranges.items() if span}
        if unread:
            self._consumer.assign({partition: span.start for partition, span in unread.items()})
        progress_at = time.monotonic()
        while unread:
            self._heartbeat()
            # Asking for no more than is left keeps the rest of a fetch for the next read.
            left = sum(map(len, unread.values()))
            for batch in self._consumer.poll(_POLL, min(POLL_RECORDS, left)):
                stop = unread.get((batch.topic, batch.partition), range(0)).stop
                if wanted := batch[: bisect_left(batch.offsets, stop)]:
                    yield wanted
            # The last offsets may be transaction markers, which only the position passes.
            for partition, position in self._consumer.positions(unread).items():
                unread[partition] = range(position, unread[partition].stop)
                if not unread[partition]:
                    self._consumer.release(partition)
                    del unread[partition]
            if sum(map(len, unread.values())) < left or self._consumer.is_throttled():
                progress_at = time.monotonic()
            elif time.monotonic() - progress_at > self._stall_timeout():
                raise Unavailable(f"Kafka does not answer for the topic {next(iter(unread))[0]}.")

    def _stall_timeout(self) -> float:
        if not self._consumer.is_connected():
            return _STALL_TIMEOUT
        return max(_STALL_TIMEOUT, discovery.failover_timeout(self._connection))

    def close(self) -> None:
        self._consumer.close()
