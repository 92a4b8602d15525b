"""kafka-python's producer with our encoder, so that it handles batches and never single records.

Leaders, retries, sequence numbers and transactions stay with kafka-python.
"""

import contextlib
import time
from collections.abc import Iterable, Iterator
from typing import Any

import kafka
from kafka import TopicPartition, errors
from kafka.producer.future import FutureRecordMetadata
from kafka.producer.producer_batch import ProducerBatch

from streamnb.consumers.errors import Denied, SendFailed, Unavailable
from streamnb.consumers.kafka.clients import base
from streamnb.consumers.kafka.clients.base import GroupOffsets, Headers, Partition, Transactions
from streamnb.consumers.kafka.clients.connection import Connection
from streamnb.consumers.kafka.clients.encoder import Encoder
from streamnb.consumers.kafka.clients.kafka_python_net import producer_config, translated

# A poll's answers come as whole batches, so waiting for more would only add to their latency.
_LINGER_MS = 0
# Seconds that a woken sender may need to get the GIL.
_WAKING = 0.005
# A transaction's first request is refused until the last one has ended, a few milliseconds later.
_TRANSACTION_BACKOFF_MS = 10


class _BatchProducer(kafka.KafkaProducer):
    def __init__(self, **config: Any) -> None:
        super().__init__(**config)
        #: Together they tell what became of every record. The sender's thread adds to them too.
        self.futures: list[Any] = []
        self._woken_for: Any = None
        accumulator, futures = self._accumulator, self.futures
        split = accumulator.split_and_reenqueue

        def split_with_futures(batch: Any) -> int:
            """Kafka found it too large. Only the futures of records follow them into its halves."""
            futures.extend(_futures(batch, batch.record_count))
            return split(batch)

        accumulator.split_and_reenqueue = split_with_futures

    def send_records(self, partition: Any, records: Iterator[Any]) -> None:
        """Adds to the partition's last batch while that waits, and then starts new ones."""
        if partition.partition not in self.partitions_for(partition.topic):
            raise errors.UnknownTopicOrPartitionError(partition)
        accumulator, now = self._accumulator, int(time.time() * 1000)
        record = next(records, None)
        with accumulator._tp_lock(partition):
            if accumulator._closed:
                raise errors.IllegalStateError("the producer is closed")
            waiting = accumulator._batches[partition]
            if waiting and isinstance(waiting[-1].records, Encoder):
                record = waiting[-1].records.extend(record, records, now)
            if record is None:
                return
            while record is not None:
                encoder = Encoder(self.config["compression_attrs"], self.config["batch_size"])
                record = encoder.extend(record, records, now)
                batch = ProducerBatch(partition, encoder)
                self.futures += _futures(batch, 1)
                accumulator._incomplete.add(batch)
                waiting.append(batch)
            is_full = len(waiting) > 1
        if is_full or not self._is_about_to_send(self._woken_for):
            self._woken_for = batch
            self._sender.wakeup()

    def _is_about_to_send(self, batch: Any) -> bool:
        """If so, the sender needs no waking: it will also find whatever else has come by then."""
        return bool(batch and batch.drained is None and time.monotonic() - batch.created < _WAKING)

    def flush(self, timeout: float | None = None) -> None:
        # It raises on a timeout, which would keep close() from ending its thread, and when a
        # batch is split. The futures tell all that matters.
        with contextlib.suppress(errors.KafkaError):
            super().flush(timeout)


def _futures(batch: Any, count: int) -> list[Any]:
    """Gives each of the batch's first `count` records a future, and returns those that are new."""
    rows = range(len(batch._record_futures), count)
    new = [FutureRecordMetadata(batch.produce_future, row, -1, None, -1, -1, -1) for row in rows]
    batch._record_futures += new
    return new


class Producer:
    def __init__(
        self, connection: Connection, topics: list[str], max_bytes: int, **config: Any
    ) -> None:
        with translated():
            config = producer_config(
                connection,
                **config,
                batch_size=max_bytes,  # each request costs as much as a thousand records
                max_request_size=max_bytes,
                linger_ms=_LINGER_MS,
                delivery_timeout_ms=base.DELIVERY_TIMEOUT_MS,
                max_block_ms=connection.timeout * 1000,
                metrics_enabled=False,
            )
            self._producer = _BatchProducer(**config)
        with contextlib.suppress(errors.KafkaError):  # a send will meet it again
            for topic in topics:
                self._producer.partitions_for(topic)
        self._failure: Exception | None = None

    def send(
        self,
        partition: Partition,
        keys: Iterable[bytes | None],
        values: Iterable[bytes | None],
        headers: Iterable[Headers | None],
    ) -> None:
        if self._failure:
            return
        records = zip(keys, values, headers, strict=False)
        try:
            self._producer.send_records(TopicPartition(*partition), records)
        except errors.KafkaError as error:
            self._failure = error

    def flush(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        self._producer.flush(timeout)
        # flush() returns normally when sends have failed: only the futures tell.
        for future in self._producer.futures:
            if not future.is_done:
                with contextlib.suppress(errors.KafkaError):
                    future.get(max(0.0, deadline - time.monotonic()))
                if not future.is_done:
                    raise Unavailable("Kafka has not acknowledged the records sent.")
            if future.exception:
                self._failure = future.exception
                break
        self._producer.futures.clear()
        if isinstance(self._failure, errors.AuthorizationError):
            raise Denied(self._failure)
        if self._failure:
            raise SendFailed(f"Kafka did not take the records sent ({self._failure}).")

    def close(self) -> None:
        self._producer.close(timeout=0)


class TransactionalProducer(Producer):
    """kafka-python's own calls to end a transaction wait for ever, so this uses what is behind."""

    def __init__(
        self, connection: Connection, topics: list[str], max_bytes: int, transactions: Transactions
    ) -> None:
        super().__init__(
            connection,
            topics,
            max_bytes,
            transactional_id=transactions.id,
            transaction_timeout_ms=round(transactions.timeout * 1000),
            retry_backoff_ms=_TRANSACTION_BACKOFF_MS,
        )
        self._manager, self._is_open = self._producer._transaction_manager, False
        try:
            self._producer.init_transactions()
        except errors.KafkaError as error:
            self.close()
            if isinstance(error, errors.AuthorizationError):
                raise Denied(f"Write on the transactional id {transactions.id}") from None
            raise base.cannot_begin_transactions(error) from None

    def send(self, partition: Partition, *args: Any, **kwargs: Any) -> None:
        self._begin()
        try:
            self._manager.maybe_add_partition_to_transaction(TopicPartition(*partition))
        except errors.KafkaError as error:
            self._failure = self._manager.last_error or error
        super().send(partition, *args, **kwargs)

    def flush(self, timeout: float) -> None:
        try:
            super().flush(timeout)
        except Unavailable:
            self._raise_if_denied()
            raise

    def commit(self, offsets: GroupOffsets, timeout: float) -> None:
        self._begin()
        try:
            self._wait(self._manager.send_offsets_to_transaction(*offsets), timeout)
            self._wait(self._manager.begin_commit(), timeout)
        except errors.KafkaError as error:
            self._raise_if_denied()
            raise SendFailed(f"Kafka did not confirm the transaction ({error}).") from None
        self._is_open = False

    def close(self) -> None:
        if self._is_open:
            with contextlib.suppress(errors.KafkaError):
                self._wait(self._manager.begin_abort(), base.ABORT_TIMEOUT)
        super().close()

    def _begin(self) -> None:
        if not self._is_open:
            self._is_open = True
            with contextlib.suppress(errors.KafkaError):  # the next call will meet it again
                self._producer.begin_transaction()

    def _wait(self, result: Any, timeout: float) -> None:
        self._producer._sender.wakeup()
        if not result.wait(timeout * 1000):
            raise errors.KafkaTimeoutError("no answer")

    def _raise_if_denied(self) -> None:
        """Calls after the first error only say that there has been one."""
        if isinstance(self._manager.last_error, errors.AuthorizationError):
            raise Denied(self._manager.last_error) from None
