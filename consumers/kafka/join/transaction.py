"""All that a joiner writes between two commits, as one Kafka transaction."""

import uuid
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from streamnb.consumers.kafka.clients import client_for
from streamnb.consumers.kafka.clients.base import GroupOffsets, Headers, Partition, Transactions
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.clients.writer import RecordLimit, record_bytes
from streamnb.consumers.kafka.join import entries
from streamnb.consumers.kafka.join.options import JoinTopics
from streamnb.consumers.kafka.join.progress import Checkpoint, Layout, checkpoint_record
from streamnb.consumers.kafka.join.state import Ended, Labelled, Outcome, Repeated
from streamnb.consumers.kafka.state.answers import error_record
from streamnb.consumers.records.joined import JoinedRecords
from streamnb.consumers.records.message import Reason, Refusal

# Seconds for which an open transaction may hold up consumers, however long sessions are.
_LONGEST_TIMEOUT = 60.0
_SHORTEST_WAIT = 5.0
_UNACKNOWLEDGED_BYTES = 8 * 1024 * 1024
_NO_EVENT = Refusal(Reason.NO_EVENT, "no event with its id came within the window")
_TOO_LARGE = Refusal(Reason.TOO_LARGE, "the event with its label is too large for the labels topic")

Record = tuple[bytes | None, bytes, Headers | None]


class Tally:
    """What a transaction holds, to be reported once it is committed."""

    def __init__(self) -> None:
        self.labels: Counter[str] = Counter()
        self.repeats: Counter[str] = Counter()
        self.refusals: Counter[Reason] = Counter()
        #: For each reason, where one such record is and what is wrong with it.
        self.examples: dict[Reason, tuple[tuple[str, int, int], str]] = {}


class TransactionWriter:
    """After Unavailable, close it: only the progress topic tells what became of a transaction."""

    def __init__(
        self,
        cluster: Cluster,
        topics: JoinTopics,
        layout: Layout,
        records: JoinedRecords,
        timeout: float,
    ) -> None:
        self._topics, self._layout, self._records = topics, layout, records
        limits = {name: RecordLimit.of(cluster, name) for name in topics.outputs}
        self._errors_need_keys = limits[topics.model.errors].needs_key
        smallest = min(limits.values(), key=lambda limit: limit.batch_bytes)
        #: For one record's key, value and headers.
        self.room = smallest.payload_bytes
        labels = cluster.topic(topics.model.labels).partitions
        self._labels = labels[: layout.labels_partitions]
        self._queued: dict[Partition, list[Record]] = defaultdict(list)
        self._bytes = 0
        self._tally = Tally()
        self.is_empty = True
        # The group's generation fences zombies, so the id need not outlive the joiner.
        timeout = min(timeout, _LONGEST_TIMEOUT)
        transactions = Transactions(f"{topics.group}-{uuid.uuid4().hex}", timeout)
        self._wait = max(timeout, _SHORTEST_WAIT)
        self._producer = client_for(cluster.connection).transactional_producer(
            cluster.connection, topics.outputs, smallest.batch_bytes, transactions
        )

    def forward(self, ids: Sequence[bytes], values: Sequence[bytes]) -> None:
        count = self._layout.log_partitions
        queues = [self._queued[self._topics.log, number] for number in range(count)]
        for id, value in zip(ids, values, strict=True):
            queues[zlib.crc32(id) % count].append((id, value, None))
        self._bytes += sum(map(len, values))

    def append(self, number: int, entry: entries.Entry, id: bytes | None = None) -> None:
        """To that partition of the join log."""
        self._queue((self._topics.log, number), (id, entries.encode(entry), None))

    def refuse(self, source: tuple[str, int, int], record: Any, refusal: Refusal) -> None:
        key, value, headers = record
        if key is None and self._errors_need_keys:
            key = b"%d/%d" % source[1:]
        written = error_record(source, key, value, headers, refusal, self.room)
        self._queue((self._topics.model.errors, 0), written)
        self._tally.refusals[refusal.reason] += 1
        self._tally.examples[refusal.reason] = source, refusal.detail

    def publish(self, number: int, outcomes: Iterable[Outcome]) -> None:
        """Those of one partition of the join log. They keep their order."""
        labels = self._labels[number % len(self._labels)]
        for outcome in outcomes:
            if isinstance(outcome, Labelled):
                self._publish_label(labels, outcome)
            elif isinstance(outcome, Repeated):
                self._tally.repeats[outcome.kind] += outcome.number
                self.is_empty = False
            elif isinstance(outcome, Ended):
                self.append(number, entries.Forget(), outcome.id)
            else:
                self._refuse_entry(entries.decode(outcome.entry), _NO_EVENT)

    def send(self) -> None:
        """Hands over what is queued, and waits if too much is on its way."""
        for partition, records in self._queued.items():
            if records:
                self.is_empty = False
                self._producer.send(partition, *zip(*records, strict=True))
        self._queued.clear()
        if self._bytes >= _UNACKNOWLEDGED_BYTES:
            self._flush()

    def commit(self, changed: Mapping[Partition, Checkpoint], offsets: GroupOffsets) -> Tally:
        for each in changed.items():
            self._queue((self._topics.progress, 0), (*checkpoint_record(*each), None))
        self.send()
        self._flush()
        self._producer.commit(offsets, self._wait)
        tally, self._tally, self.is_empty = self._tally, Tally(), True
        return tally

    def close(self) -> None:
        """Aborts what is not committed."""
        self._producer.close()

    def _publish_label(self, partition: Partition, outcome: Labelled) -> None:
        event, id = entries.decode(outcome.entry), outcome.id.decode()
        key, value, headers = self._records.labelled(
            event.key, event.value, event.headers, id, outcome.label, outcome.replaces
        )
        if record_bytes(key, value, headers or []) > self.room:
            self._refuse_entry(event, _TOO_LARGE)
        else:
            self._queue(partition, (key, value, headers))
            self._tally.labels[outcome.kind] += 1

    def _refuse_entry(self, entry: entries.Input, refusal: Refusal) -> None:
        source = entry.topic, entry.partition, entry.offset
        self.refuse(source, (entry.key, entry.value, entry.headers), refusal)

    def _queue(self, partition: Partition, record: Record) -> None:
        self._queued[partition].append(record)
        self._bytes += record_bytes(record[0], record[1], record[2] or [])
        if self._bytes >= _UNACKNOWLEDGED_BYTES:
            self.send()

    def _flush(self) -> None:
        self._producer.flush(self._wait)
        self._bytes = 0
