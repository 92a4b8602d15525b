"""Predictions and error records on their way out. Each is kept until Kafka has acknowledged it."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, compress, pairwise, repeat
from typing import NamedTuple

from streamnb.consumers.errors import SendFailed
from streamnb.consumers.kafka.clients import client_for
from streamnb.consumers.kafka.clients.base import Headers, Producer, RecordBatch
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.clients.writer import RecordLimit, record_bytes
from streamnb.consumers.kafka.options import WorkerOptions
from streamnb.consumers.kafka.state.answers import copied_headers, error_record
from streamnb.consumers.kafka.state.topics import Topics
from streamnb.consumers.records.columns import lengths
from streamnb.consumers.records.message import Reason, Refusal

FLUSH_TIMEOUT = 5.0
# Inputs are kept too: a topic's limits may change, and turn an answer into an error record.
FULL_BYTES = 32 * 1024 * 1024
_ERROR_HEADERS_BYTES = 1024
_TOO_LARGE = Refusal(Reason.TOO_LARGE, "the prediction, with its key and headers, is too large")
_NO_KEY = Refusal(Reason.NO_KEY, "the predictions topic is compacted and needs a key")


class Answers(NamedTuple):
    """One prediction or one refusal for each record of a batch. Rows are positions in it."""

    rows: list[int]
    predictions: list[bytes]
    refusals: list[tuple[int, Refusal]]
    #: What each prediction is routed by; empty without routes.
    outcomes: list[str | None] = []  # noqa: RUF012

    def split(self, sizes: list[int]) -> Iterator[Answers]:
        """Those for each of several batches, whose rows were numbered through."""
        if len(sizes) == 1:
            yield self
            return
        for first, stop in pairwise(accumulate(sizes, initial=0)):
            own = slice(bisect_left(self.rows, first), bisect_left(self.rows, stop))
            rows = [row - first for row in self.rows[own]]
            refusals = [(row - first, why) for row, why in self.refusals if first <= row < stop]
            yield Answers(rows, self.predictions[own], refusals, self.outcomes[own])


class Outbox:
    def __init__(
        self, cluster: Cluster, topics: Topics, options: WorkerOptions | None = None
    ) -> None:
        options = options or WorkerOptions()
        self._cluster = cluster
        self._topics = topics
        self._kept_headers = frozenset(options.keep_headers)
        self._routes: dict[str, set[str]] = {}  # the outcomes for each topic
        for outcome, topic in options.routes:
            self._routes.setdefault(topic, set()).add(outcome)
        self._unacknowledged: list[tuple[RecordBatch, Answers]] = []
        self._bytes = 0
        self._producer: Producer | None = None
        self._connect()

    @property
    def has_routes(self) -> bool:
        return bool(self._routes)

    @property
    def is_full(self) -> bool:
        """Whether to flush before publishing the next poll, so that memory stays bounded."""
        return self._bytes >= FULL_BYTES

    def publish(self, batch: RecordBatch, answers: Answers) -> list[tuple[int, Refusal]]:
        """Gives the rows whose predictions Kafka would not take, and which became errors."""
        self._unacknowledged.append((batch, answers))
        return self._publish(batch, answers)

    def flush(self) -> None:
        """Returns once all that was published is safely in Kafka. After Unavailable, call again."""
        if not self._unacknowledged:
            return
        producer = self._producer or self._connect()
        try:
            producer.flush(FLUSH_TIMEOUT)
        except SendFailed:
            self.close()
            raise
        self._unacknowledged.clear()
        self._bytes = 0

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            producer.close()

    def _publish(self, batch: RecordBatch, answers: Answers) -> list[tuple[int, Refusal]]:
        self._bytes += batch.size + lengths(answers.predictions)[0]
        self._bytes += _ERROR_HEADERS_BYTES * len(answers.refusals)
        if not self._producer:
            return []
        return self._send(self._producer, batch, answers).refusals[len(answers.refusals) :]

    def _connect(self) -> Producer:
        """Starts a producer, and sends again whatever the last one may have lost."""
        names = [self._topics.predictions, self._topics.errors, *self._routes]
        found = self._cluster.existing(names)
        self._partitions = {name: found[name].partitions for name in names}
        self._limits = {name: RecordLimit.of(self._cluster, name) for name in names}
        largest = min(limit.batch_bytes for limit in self._limits.values())
        self._room = RecordLimit(largest, needs_key=False).payload_bytes
        self._producer = producer = self._new_producer(names, largest)
        for batch, answers in self._unacknowledged:
            self._send(producer, batch, answers)
        return producer

    def _new_producer(self, topics: list[str], max_bytes: int) -> Producer:
        connection = self._cluster.connection
        return client_for(connection).producer(connection, topics, max_bytes)

    def _send(self, producer: Producer, batch: RecordBatch, answers: Answers) -> Answers:
        rows, values, refusals, outcomes = answers
        keys = batch.keys if len(rows) == len(batch) else [batch.keys[row] for row in rows]
        headers = [self._headers(batch, row) for row in rows] if any(batch.headers) else None
        if self._may_be_refused(keys, values, headers):
            answers = self._divert_refused(batch, answers)
            if len(answers.rows) < len(rows):
                return self._send(producer, batch, answers)
        if values:
            partition = self._partition_for(self._topics.predictions, batch)
            producer.send(partition, keys, values, headers or repeat(None))
        for topic, wanted in self._routes.items():
            if chosen := list(compress(range(len(rows)), map(wanted.__contains__, outcomes))):
                copies = [values[each] for each in chosen]
                self._bytes += lengths(copies)[0]
                producer.send(
                    self._partition_for(topic, batch),
                    [self._key_for(topic, batch, rows[each], keys[each]) for each in chosen],
                    copies,
                    [headers[each] for each in chosen] if headers else repeat(None),
                )
        if refusals:
            records = [self._error_record(batch, row, refusal) for row, refusal in refusals]
            producer.send(
                self._partition_for(self._topics.errors, batch), *zip(*records, strict=True)
            )
        return answers

    def _headers(self, batch: RecordBatch, row: int) -> Headers:
        return copied_headers(batch.headers[row], self._kept_headers)

    def _key_for(self, topic: str, batch: RecordBatch, row: int, key: bytes | None) -> bytes | None:
        if key is None and self._limits[topic].needs_key:
            return b"%d/%d" % (batch.partition, batch.offsets[row])
        return key

    def _partition_for(self, topic: str, batch: RecordBatch) -> tuple[str, int]:
        """Following the input's partition keeps each key in order, whatever chose it."""
        partitions = self._partitions[topic]
        return partitions[batch.partition % len(partitions)]

    def _may_be_refused(
        self, keys: Sequence[bytes | None], values: Sequence[bytes], headers: list[Headers] | None
    ) -> bool:
        """A quick test for a whole batch, which nearly always says no."""
        largest = lengths(values)[1] + lengths(keys)[1]
        if headers:
            largest += max(record_bytes(None, None, each) for each in headers)
        needs_key = self._limits[self._topics.predictions].needs_key
        return largest > self._room or (needs_key and None in keys)

    def _divert_refused(self, batch: RecordBatch, answers: Answers) -> Answers:
        """A record that Kafka will never take would hold up the stream for ever."""
        kept = Answers([], [], list(answers.refusals), [])
        for position, (row, value) in enumerate(zip(*answers[:2], strict=True)):
            key = batch.keys[row]
            if key is None and self._limits[self._topics.predictions].needs_key:
                kept.refusals.append((row, _NO_KEY))
            elif record_bytes(key, value, self._headers(batch, row)) > self._room:
                kept.refusals.append((row, _TOO_LARGE))
            else:
                kept.rows.append(row)
                kept.predictions.append(value)
                kept.outcomes.extend(answers.outcomes[position : position + 1])
        return kept

    def _error_record(
        self, batch: RecordBatch, row: int, refusal: Refusal
    ) -> tuple[bytes | None, bytes, Headers]:
        source = batch.topic, batch.partition, batch.offsets[row]
        record = batch.keys[row], batch.values[row], batch.headers[row]
        key, value, headers = error_record(source, *record, refusal, self._room)
        return self._key_for(self._topics.errors, batch, row, key), value, headers
