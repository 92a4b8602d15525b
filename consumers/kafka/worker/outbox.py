"""Predictions and error records on their way out. Each is kept until Kafka has acknowledged it."""

from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

from streamnb.consumers.errors import SendFailed
from streamnb.consumers.kafka.clients import client_for
from streamnb.consumers.kafka.clients.base import Headers, Producer, RecordBatch, Unreadable
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.clients.writer import RecordLimit, record_bytes
from streamnb.consumers.kafka.state.topics import Topics
from streamnb.consumers.records.message import Reason, Refusal

# W3C Trace Context and Baggage, Zipkin, Jaeger, Datadog, Sentry, AWS X-Ray, and request ids.
TRACING_HEADERS = (
    "traceparent",
    "tracestate",
    "baggage",
    "b3",
    "x-b3-",
    "uber-trace-id",
    "uberctx-",
    "x-datadog-",
    "sentry-trace",
    "x-amzn-trace-id",
    "x-request-id",
    "x-correlation-id",
    "correlation",
)
_FLUSH_TIMEOUT = 5.0
# Inputs are kept too: a topic's limits may change, and turn an answer into an error record.
_FULL_BYTES = 32 * 1024 * 1024
_ERROR_HEADERS_BYTES = 1024
_TOO_LARGE = Refusal(Reason.TOO_LARGE, "the prediction, with its key and headers, is too large")
_NO_KEY = Refusal(Reason.NO_KEY, "the predictions topic is compacted and needs a key")


class Answers(NamedTuple):
    """One prediction or one refusal for each record of a batch. Rows are positions in it."""

    rows: list[int]
    predictions: list[bytes]
    refusals: list[tuple[int, Refusal]]


class Outbox:
    def __init__(self, cluster: Cluster, topics: Topics) -> None:
        self._cluster = cluster
        self._topics = topics
        self._unacknowledged: list[tuple[RecordBatch, Answers]] = []
        self._bytes = 0
        self._producer: Producer | None = None
        self._connect()

    @property
    def is_full(self) -> bool:
        """Whether to flush before publishing the next poll, so that memory stays bounded."""
        return self._bytes >= _FULL_BYTES

    def publish(self, batch: RecordBatch, answers: Answers) -> list[tuple[int, Refusal]]:
        """Gives the rows whose predictions Kafka would not take, and which became errors."""
        self._unacknowledged.append((batch, answers))
        self._bytes += batch.size + sum(map(len, answers.predictions))
        self._bytes += _ERROR_HEADERS_BYTES * len(answers.refusals)
        if not self._producer:
            return []
        return self._send(self._producer, batch, answers).refusals[len(answers.refusals) :]

    def flush(self) -> None:
        """Returns once all that was published is safely in Kafka. After Unavailable, call again."""
        if not self._unacknowledged:
            return
        producer = self._producer or self._connect()
        try:
            producer.flush(_FLUSH_TIMEOUT)
        except SendFailed:
            self.close()
            raise
        self._unacknowledged.clear()
        self._bytes = 0

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            producer.close()

    def _connect(self) -> Producer:
        """Starts a producer, and sends again whatever the last one may have lost."""
        names = [self._topics.predictions, self._topics.errors]
        found = self._cluster.existing(names)
        self._partitions = {name: found[name].partitions for name in names}
        self._limits = {name: RecordLimit.of(self._cluster, name) for name in names}
        connection = self._cluster.connection
        largest = min(limit.batch_bytes for limit in self._limits.values())
        self._room = RecordLimit(largest, needs_key=False).payload_bytes
        self._producer = producer = client_for(connection).producer(connection, names, largest)
        for batch, answers in self._unacknowledged:
            self._send(producer, batch, answers)
        return producer

    def _send(self, producer: Producer, batch: RecordBatch, answers: Answers) -> Answers:
        rows, values, refusals = answers
        keys = batch.keys if len(rows) == len(batch) else [batch.keys[row] for row in rows]
        traced = any(batch.headers)
        headers = [_tracing(batch.headers[row]) for row in rows] if traced else None
        if self._may_be_refused(keys, values, headers):
            answers = self._divert_refused(batch, answers)
            if len(answers.rows) < len(rows):
                return self._send(producer, batch, answers)
        if values:
            partition = self._partition_for(self._topics.predictions, batch)
            producer.send(partition, keys, values, headers or repeat(None))
        if refusals:
            records = [self._error_record(batch, row, refusal) for row, refusal in refusals]
            producer.send(
                self._partition_for(self._topics.errors, batch), *zip(*records, strict=True)
            )
        return answers

    def _partition_for(self, topic: str, batch: RecordBatch) -> tuple[str, int]:
        """Following the input's partition keeps each key in order, whatever chose it."""
        partitions = self._partitions[topic]
        return partitions[batch.partition % len(partitions)]

    def _may_be_refused(
        self, keys: Sequence[bytes | None], values: Sequence[bytes], headers: list[Headers] | None
    ) -> bool:
        """A quick test for a whole batch, which nearly always says no."""
        largest = max(map(len, values), default=0) + max(map(len, filter(None, keys)), default=0)
        if headers:
            largest += max(record_bytes(None, None, each) for each in headers)
        needs_key = self._limits[self._topics.predictions].needs_key
        return largest > self._room or (needs_key and None in keys)

    def _divert_refused(self, batch: RecordBatch, answers: Answers) -> Answers:
        """A record that Kafka will never take would hold up the stream for ever."""
        rows, values, refusals = [], [], list(answers.refusals)
        for row, value in zip(answers.rows, answers.predictions, strict=True):
            key = batch.keys[row]
            if key is None and self._limits[self._topics.predictions].needs_key:
                refusals.append((row, _NO_KEY))
            elif record_bytes(key, value, _tracing(batch.headers[row])) > self._room:
                refusals.append((row, _TOO_LARGE))
            else:
                rows.append(row)
                values.append(value)
        return Answers(rows, values, refusals)

    def _error_record(
        self, batch: RecordBatch, row: int, refusal: Refusal
    ) -> tuple[bytes | None, bytes, Headers]:
        key, value, traces = batch.keys[row], batch.values[row], _tracing(batch.headers[row])
        detail = value.detail if isinstance(value, Unreadable) else refusal.detail
        value = value or b""
        said = {
            "reason": refusal.reason.value,
            "detail": detail[: self._room // 16],  # it may quote the message
            "source_topic": batch.topic,
            "source_partition": batch.partition,
            "source_offset": batch.offsets[row],
        }
        own: Headers = [(name, str(text).encode(errors="replace")) for name, text in said.items()]
        if record_bytes(key, value, own + traces) > self._room:
            own.append(("truncated", b"true"))
            if record_bytes(key, None, traces) > self._room // 2:
                key, traces = None, []
            value = value[: max(0, self._room - record_bytes(key, None, own + traces))]
        if key is None and self._limits[self._topics.errors].needs_key:
            key = b"%d/%d" % (batch.partition, batch.offsets[row])
        return key, value, own + traces


def _tracing(headers: Headers | None) -> Headers:
    return [
        (name, value)
        for name, value in headers or ()
        if value is not None and name.lower().startswith(TRACING_HEADERS)
    ]
