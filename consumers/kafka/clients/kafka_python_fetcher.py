"""kafka-python's fetcher with our decoder, so that no record stops a poll or makes it large.

Sessions, leaders, retries and the validation of positions stay with kafka-python.
"""

import logging
import time
from collections import Counter
from typing import Any

from kafka import OffsetAndMetadata, errors
from kafka.consumer.fetcher import Fetcher

from streamnb.consumers.errors import WorkerError
from streamnb.consumers.kafka.clients.base import POLL_BYTES, Partition
from streamnb.consumers.kafka.clients.decoder import Decoder

log = logging.getLogger(__package__)

# A batch that was damaged on its way is whole the next time.
_CORRUPT_FETCHES = 3


class Paused(Exception):
    """Ends a poll at once, where kafka-python would wait out its timeout."""


class _PartitionRecords:
    """One partition's part of a fetch response. False once nothing is left of it."""

    def __init__(
        self, offset: int, partition: Any, records: Any, aborted_transactions: Any, **_: Any
    ) -> None:
        aborted = [(each.first_offset, each.producer_id) for each in aborted_transactions or ()]
        self.topic_partition = partition
        self.decoder = Decoder(partition, bytes(records._buffer), offset, aborted)
        self._is_drained = False

    def __bool__(self) -> bool:
        return not self._is_drained

    @property
    def next_fetch_offset(self) -> int:
        return self.decoder.next_offset

    def drain(self) -> None:
        self._is_drained = True


class _NetWithoutCycles:
    """A wait that times out leaves its traceback in a reference cycle, and with it the poll's
    records. On a slow connection that is nearly every poll, so all that was read would pile up."""

    def __init__(self, net: Any) -> None:
        self._net = net

    def run(self, *args: Any) -> Any:
        try:
            return self._net.run(*args)
        except errors.KafkaTimeoutError as error:
            raise error.with_traceback(None) from None


class BatchFetcher(Fetcher):
    """Makes a poll give, for each partition, a list that holds one RecordBatch."""

    PartitionRecords = _PartitionRecords

    def __init__(self, *args: Any, **config: Any) -> None:
        super().__init__(*args, **config)
        self._net = _NetWithoutCycles(self._manager._net)
        #: While set, a poll raises Paused instead of fetching.
        self.is_paused = False
        self._room = POLL_BYTES
        self._discarded_at: dict[Partition, float] = {}
        self._corrupt: Counter[tuple[Partition, int]] = Counter()

    def discard(self, partition: Partition) -> None:
        """Forget what has been fetched from a partition, and what is on its way."""

        async def discard() -> None:  # on the I/O thread, which adds to these
            self._discarded_at[partition] = time.monotonic()
            kept = [each for each in self._completed_fetches if each.topic_partition != partition]
            self._completed_fetches.clear()
            self._completed_fetches.extend(kept)

        self._manager.run(discard)
        if (current := self._next_partition_records) and current.topic_partition == partition:
            current.drain()

    def forget_truncation(self) -> None:
        """Drop an error about positions that have since been replaced."""
        self._cached_log_truncation = None

    def fetch_records(self, *args: Any, **kwargs: Any) -> tuple[dict[Any, Any], bool]:
        if self.is_paused:
            raise Paused
        return super().fetch_records(*args, **kwargs)

    def fetched_records(self, *args: Any, **kwargs: Any) -> tuple[dict[Any, Any], bool]:
        self._room = POLL_BYTES
        batches, has_more = super().fetched_records(*args, **kwargs)
        # A fetch for idle partitions alone would wait at the broker, and hold up the busy one.
        return batches, has_more or bool(self._next_partition_records)

    def _append(self, batches: Any, fetched: Any, limit: int, _update_offsets: bool) -> int:
        """Says how much of `limit` is used up: all of it, to end the poll."""
        partition, decoder = fetched.topic_partition, fetched.decoder
        if self._room <= 0 or partition in batches:
            return limit
        state, start = self._subscriptions.assignment.get(partition), decoder.next_offset
        if not state or not state.is_fetchable() or state.position.offset != start:
            fetched.drain()
            return 0
        batch = decoder.take(limit, self._room)
        if decoder.next_offset != start:
            state.position = OffsetAndMetadata(decoder.next_offset, "", decoder.leader_epoch)
            self._subscriptions.move_partition_to_end(partition)  # the others' turn comes first
        if decoder.is_exhausted:
            fetched.drain()
        if batch:
            batches[partition].append(batch)
            self._room -= batch.size
        elif decoder.is_corrupt:
            self._note_corrupt(partition, decoder.next_offset)
        return len(batch or ())

    def _note_corrupt(self, partition: Partition, offset: int) -> None:
        """Another replica may be whole, so passing over it would let workers learn differently."""
        self._corrupt[partition, offset] += 1
        if self._corrupt[partition, offset] >= _CORRUPT_FETCHES:
            raise WorkerError(
                f"The records at offset {offset} in partition {partition[1]} of {partition[0]} "
                "fail their checksum: the broker's copy is damaged. Make another replica the "
                "leader, or delete the records up to the end of that batch."
            )

    def _handle_fetch_response(
        self, node_id: int, offsets: dict[Any, int], sent_at: float, response: Any
    ) -> None:
        stale = {each for each in offsets if self._discarded_at.get(each, 0.0) >= sent_at}
        # A response for an offset that is not the position is ignored.
        offsets = offsets | dict.fromkeys(stale, -1)
        super()._handle_fetch_response(node_id, offsets, sent_at, response)

    # kafka-python moves a group's position in these two cases, and says so only at level INFO.

    def _parse_fetched_data(self, fetch: Any) -> Any:
        records = super()._parse_fetched_data(fetch)
        if fetch.partition_data.error_code == errors.OffsetOutOfRangeError.errno:
            self._warn_if_moved(fetch.topic_partition, fetch.fetched_offset)
        return records

    def _handle_offset_for_leader_epoch_response(self, response: Any, positions: Any) -> Any:
        held = {each: at for each, at in positions.items() if self.position(each) == at}
        truncations = super()._handle_offset_for_leader_epoch_response(response, positions)
        for partition, position in held.items():
            self._warn_if_moved(partition, position.offset)
        return truncations

    def position(self, partition: Partition) -> Any:
        """Its offset and leader epoch, or None."""
        state = self._subscriptions.assignment.get(partition)
        return state.position if state else None

    def _warn_if_moved(self, partition: Partition, offset: int) -> None:
        state = self._subscriptions.assignment.get(partition)
        if not state or offset < 0:
            return
        topic, number = partition
        if state.awaiting_reset:
            text = "Partition %d of %s does not hold offset %d: reading it from its start"
            log.warning(text, number, topic, offset)
        elif state.position and state.position.offset < offset:
            text = "Kafka has truncated partition %d of %s: going back from offset %d to %d"
            log.warning(text, number, topic, offset, state.position.offset)
