"""What the worker needs from a Kafka client. Adapters raise only our own errors."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from streamnb.consumers.kafka.clients.connection import Connection

Partition = tuple[str, int]  # topic, number
Offsets = dict[Partition, int]
Headers = list[tuple[str, bytes]]

# More records a poll save no more CPU time.
POLL_RECORDS = 5000
# Nor do larger batches.
BATCH_BYTES = 256 * 1024
# A batch that takes longer is handed back, and the outbox starts afresh with a new producer.
DELIVERY_TIMEOUT_MS = 30_000
REQUEST_TIMEOUT_MS = 15_000
# How soon the group notices added partitions.
METADATA_AGE_MS = 3000
# How soon a client finds a broker that has come back.
RECONNECT_BACKOFF_MAX_MS = 1000
# A range reader asks only for what exists; a long wait would hold up its next request.
READER_FETCH_WAIT_MS = 5


def fetch_wait_ms(connection: Connection) -> int:
    """A real broker answers a waiting fetch when records arrive; the mock only when time is up."""
    return 10 if connection.mock else 100


@dataclass(slots=True)
class RecordBatch:
    """One or more records of one partition, column by column."""

    topic: str
    partition: int
    offsets: Sequence[int]
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    headers: Sequence[Headers | None]
    timestamp: float  # of the first record, in seconds since the epoch

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, rows: slice) -> "RecordBatch":
        columns = self.offsets[rows], self.keys[rows], self.values[rows], self.headers[rows]
        return RecordBatch(self.topic, self.partition, *columns, self.timestamp)

    @property
    def start(self) -> int:
        return self.offsets[0]

    @property
    def stop(self) -> int:
        return self.offsets[-1] + 1

    @property
    def is_consecutive(self) -> bool:
        first = self.start
        return list(self.offsets) == list(range(first, first + len(self)))


@dataclass(frozen=True)
class Membership:
    """How to take part in a consumer group."""

    group: str
    topics: list[str]
    session_timeout: float
    # Called during a poll, before partitions are taken away. What it returns is committed.
    on_revoke: Callable[[], Offsets]

    @property
    def heartbeat_ms(self) -> int:
        # Members learn of a rebalance from a heartbeat, and all wait for the last of them.
        return round(min(0.5, self.session_timeout / 3) * 1000)


class Consumer(Protocol):
    """Reads committed transactions only, and never commits by itself."""

    def poll(self, timeout: float, limit: int = POLL_RECORDS) -> list[RecordBatch]:
        """Up to `limit` records, as soon as any has arrived, in one batch for each partition."""

    def positions(self, partitions: Iterable[Partition]) -> Offsets:
        """The next offset to read, past any transaction markers, where it is known."""

    def close(self) -> None: ...


class GroupConsumer(Consumer, Protocol):
    """Starts at the committed offset; with none, or none in range, at the earliest."""

    def assignment(self) -> set[Partition]: ...

    def seek(self, partition: Partition, offset: int) -> None: ...

    def commit(self, offsets: Offsets) -> bool:
        """May finish in the background. False if the group is known to have moved on."""


class RangeConsumer(Consumer, Protocol):
    """Belongs to no group and never skips: its poll raises OutOfRange instead."""

    def assign(self, offsets: Offsets) -> None: ...

    def release(self, partition: Partition) -> None: ...


class Producer(Protocol):
    def send(
        self,
        partition: Partition,
        keys: Iterable[bytes | None],
        values: Iterable[bytes | None],
        headers: Iterable[Headers | None],
    ) -> None:
        """Queue records. Any failure is kept for `flush`."""

    def flush(self, timeout: float) -> None:
        """Return only if every record sent has been acknowledged by all in-sync replicas."""

    def close(self) -> None: ...


class Client(Protocol):
    """An adapter module."""

    def group_consumer(self, connection: Connection, membership: Membership) -> GroupConsumer: ...

    def range_consumer(self, connection: Connection, group: str) -> RangeConsumer: ...

    def producer(self, connection: Connection, topics: list[str], max_bytes: int) -> Producer:
        """Knows the topics' leaders, so that the first record does not wait for them.

        `max_bytes` is the largest batch of records that the topics accept.
        """
