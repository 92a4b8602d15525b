"""What the worker needs from a Kafka client. Adapters raise only our own errors."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

from streamnb.consumers.errors import Unavailable
from streamnb.consumers.kafka.clients.connection import Connection
from streamnb.consumers.records.message import Headers as Headers

Partition = tuple[str, int]  # topic, number
Offsets = dict[Partition, int]

# More records a poll save no more CPU time.
POLL_RECORDS = 10_000
# Nor do larger batches in librdkafka.
BATCH_BYTES = 256 * 1024
# A poll ends with the record that takes it past this, however well the records were compressed.
POLL_BYTES = 8 * 1024 * 1024
# From one partition. Nothing is fetched ahead, so a quick reader needs few round trips.
LARGE_FETCH_BYTES = 4 * 1024 * 1024
# Kafka's default, and the most that we send at once whatever a topic allows.
MAX_SEND_BYTES = 1024 * 1024
# A batch that takes longer is handed back, and the outbox starts afresh with a new producer.
DELIVERY_TIMEOUT_MS = 30_000
REQUEST_TIMEOUT_MS = 15_000
# How soon the group notices added partitions.
METADATA_AGE_MS = 3000
# How soon a client finds a broker that has come back.
RECONNECT_BACKOFF_MAX_MS = 1000
# A range reader asks only for what exists; a long wait would hold up its next request.
READER_FETCH_WAIT_MS = 5
# Seconds for which a closing producer tries to abort. Otherwise the transaction times out.
ABORT_TIMEOUT = 2.0


def fetch_wait_ms(connection: Connection) -> int:
    """A real broker answers a waiting fetch when records arrive; the mock only when time is up."""
    return 10 if connection.mock else 100


class Oversized(bytes):
    """The start of a key, value or header that is too large to hold.

    `len` gives the size of the whole, so that every limit refuses it as it would the whole.
    """

    _size: int

    def __new__(cls, start: bytes, size: int) -> Self:
        self = super().__new__(cls, start)
        self._size = size
        return self

    def __len__(self) -> int:
        return self._size


class Unreadable(bytes):
    """An empty value, for a record that Kafka holds in a batch which cannot be decoded."""

    detail: str

    def __new__(cls, fault: str) -> Self:
        self = super().__new__(cls)
        self.detail = f"the record's batch is invalid: {fault}"
        return self


@dataclass(slots=True)
class RecordBatch:
    """One or more records of one partition and one leader epoch, column by column.

    A header's name has U+FFFD in place of what is not UTF-8.
    """

    topic: str
    partition: int
    offsets: Sequence[int]
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    headers: Sequence[Headers | None]
    timestamp: float  # of the first record that was polled, in seconds since the epoch
    timestamps: Sequence[int] = ()  # of each record, in milliseconds
    leader_epoch: int | None = None  # None where the broker gives none
    size: int = 0  # about how many bytes of memory it takes; a slice has its share

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, rows: slice) -> RecordBatch:
        offsets = self.offsets[rows]
        return RecordBatch(
            self.topic,
            self.partition,
            offsets,
            self.keys[rows],
            self.values[rows],
            self.headers[rows],
            self.timestamp,
            self.timestamps[rows],
            self.leader_epoch,
            self.size * len(offsets) // max(len(self), 1),
        )

    @property
    def start(self) -> int:
        return self.offsets[0]

    @property
    def stop(self) -> int:
        return self.offsets[-1] + 1

    @property
    def is_consecutive(self) -> bool:
        return self.stop - self.start == len(self)  # since offsets only rise


@dataclass(frozen=True)
class Membership:
    """How to take part in a consumer group."""

    group: str
    topics: list[str]
    session_timeout: float
    # Called during a poll, before partitions are taken away. What it returns is committed.
    on_revoke: Callable[[], Offsets]
    # Called with the whole of each new assignment, on the polling thread, by a poll that gives no
    # records. It may seek. If it raises, so does the poll, and the next poll calls it again.
    on_assign: Callable[[set[Partition]], None] = lambda partitions: None
    # Whether offsets are committed in transactions. Every assignment then begins with a `rewind`.
    is_transactional: bool = False

    @property
    def heartbeat_ms(self) -> int:
        # Members learn of a rebalance from a heartbeat, and all wait for the last of them.
        return round(min(0.5, self.session_timeout / 3) * 1000)


class Transactions(NamedTuple):
    """How a producer's transactions are known to Kafka."""

    id: str
    #: Seconds after which Kafka may abort one that is still open.
    timeout: float


class GroupOffsets(NamedTuple):
    """Offsets for a transaction, in the client's own types."""

    offsets: Any
    #: The member id and generation that the partitions were assigned to. Kafka refuses the
    #: offsets once the group has moved on, which fences a zombie.
    member: Any


class Consumer(Protocol):
    """Reads committed transactions only, and never commits by itself."""

    def poll(self, timeout: float, limit: int = POLL_RECORDS) -> list[RecordBatch]:
        """Up to `limit` records and about POLL_BYTES, as soon as any record has arrived, in one
        batch for each partition."""

    def positions(self, partitions: Iterable[Partition]) -> Offsets:
        """The next offset to read, past any transaction markers, where it is known."""

    def close(self) -> None: ...


class GroupConsumer(Consumer, Protocol):
    """Starts at the committed offset; with none, or none in range, at the earliest.

    If the log has been truncated it goes back to where the new records begin. It warns of both.
    """

    def is_joined(self) -> bool:
        """Whether it has an assignment, even an empty one, and hears from its coordinator."""

    def assignment(self) -> set[Partition]: ...

    def seek(self, partition: Partition, offset: int) -> None:
        """Nothing that was fetched before is given after. Ignored unless it is assigned."""

    def commit(self, offsets: Offsets) -> bool:
        """May finish in the background. False if the group is known to have moved on."""

    def for_transaction(self, offsets: Offsets) -> GroupOffsets: ...

    def rewind(self) -> None:
        """Go back to the committed offsets, once no open transaction holds any, and then call
        `on_assign` again. Until then polls give nothing."""


class RangeConsumer(Consumer, Protocol):
    """Belongs to no group and never skips: its poll raises OutOfRange instead."""

    def assign(self, offsets: Offsets) -> None: ...

    def release(self, partition: Partition) -> None: ...

    def is_connected(self) -> bool:
        """To any broker at all."""

    def is_throttled(self) -> bool:
        """Whether a broker has told it to wait, because of a quota."""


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


class TransactionalProducer(Producer, Protocol):
    """The first `send` begins a transaction, and `close` aborts it. After any error, close it."""

    def commit(self, offsets: GroupOffsets, timeout: float) -> None:
        """Call after `flush`. After Unavailable, only the group's offsets tell what became of the
        transaction."""


class Client(Protocol):
    """An adapter module."""

    def group_consumer(self, connection: Connection, membership: Membership) -> GroupConsumer: ...

    def range_consumer(self, connection: Connection, group: str) -> RangeConsumer: ...

    def producer(self, connection: Connection, topics: list[str], max_bytes: int) -> Producer:
        """Knows the topics' leaders, so that the first record does not wait for them.

        `max_bytes` is the largest batch of records that the topics accept.
        """

    def transactional_producer(
        self, connection: Connection, topics: list[str], max_bytes: int, transactions: Transactions
    ) -> TransactionalProducer:
        """Returns once any transaction that an earlier producer left under that id has ended."""


def cannot_begin_transactions(cause: object) -> Unavailable:
    return Unavailable(
        f"Kafka cannot begin transactions ({cause}). On fewer than three brokers, they need a "
        "lower transaction.state.log.replication.factor and transaction.state.log.min.isr."
    )
