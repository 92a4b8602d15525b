"""Reads known ranges of offsets, outside the consumer group."""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping

from streamnb.consumers.errors import Unavailable
from streamnb.consumers.kafka.clients import client_for
from streamnb.consumers.kafka.clients.base import POLL_RECORDS, Partition, RecordBatch
from streamnb.consumers.kafka.clients.connection import Connection

_POLL = 0.02
# Seconds without a record after which the broker counts as unavailable.
_STALL_TIMEOUT = 10.0


class RangeReader:
    """`heartbeat` is called before each poll, and may raise to cut a long read short."""

    def __init__(self, connection: Connection, group: str, heartbeat: Callable[[], None]) -> None:
        self._heartbeat = heartbeat
        self._consumer = client_for(connection).range_consumer(connection, group)

    def read(self, ranges: Mapping[Partition, range]) -> Iterator[RecordBatch]:
        """Every committed record in the ranges, in order within each partition.

        Nothing is ever skipped: if part of a range is gone, this raises OutOfRange.
        """
        stops = {partition: span.stop for partition, span in ranges.items() if span}
        if stops:
            self._consumer.assign({partition: ranges[partition].start for partition in stops})
        limit = min(POLL_RECORDS, sum(map(len, ranges.values())))
        deadline = time.monotonic() + _STALL_TIMEOUT
        while stops:
            self._heartbeat()
            batches = self._consumer.poll(_POLL, limit)
            if not batches and time.monotonic() > deadline:
                raise Unavailable(f"Kafka does not answer for the topic {next(iter(stops))[0]}.")
            for batch in batches:
                stop = stops.get((batch.topic, batch.partition), 0)
                if wanted := batch[: bisect_left(batch.offsets, stop)]:
                    yield wanted
                deadline = time.monotonic() + _STALL_TIMEOUT
            # The last offsets may be transaction markers, which only the position passes.
            for partition, position in self._consumer.positions(stops).items():
                if position >= stops[partition]:
                    self._consumer.release(partition)
                    del stops[partition]

    def close(self) -> None:
        self._consumer.close()
