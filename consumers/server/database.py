"""The store's tables. Any number of processes may have it open, and each change is atomic."""

import contextlib
import os
import sqlite3
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

from streamnb.consumers.errors import Unavailable, UserError
from streamnb.consumers.kafka.clients.base import POLL_BYTES, POLL_RECORDS, Partition, RecordBatch
from streamnb.consumers.kafka.state.offset_ranges import Ranges
from streamnb.consumers.records.formats.format import Encoded, Format
from streamnb.consumers.records.message import Message

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"snb!")
# Another process holds the file while it writes a snapshot.
_BUSY_SECONDS = 20.0
_PART_BYTES = 4 << 20

#: Labels are kept in the usual fields whichever a request used, so that those can change. JSON
#: may make a message longer than its request was.
FORMAT = Format(max_bytes=sys.maxsize)

_TABLES = (
    # `time` is in milliseconds. An erased label keeps its offset, and has no value.
    "CREATE TABLE labels (offset INTEGER PRIMARY KEY, time INTEGER NOT NULL, value BLOB)",
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE snapshot (generation INTEGER NOT NULL, kind TEXT NOT NULL, taken REAL NOT NULL)",
    # The model files of the snapshot and of the origin, in parts.
    "CREATE TABLE files (name TEXT, part INTEGER, bytes BLOB NOT NULL, PRIMARY KEY (name, part))",
)


def encoded(message: Message) -> bytes:
    return cast(Encoded, FORMAT.encode(message)).value


class SnapshotInfo(NamedTuple):
    generation: int
    kind: str
    taken: float


class Database:
    """Its methods are for use inside `reading` or `writing`."""

    def __init__(self, path: Path | None, *, create: bool = False) -> None:
        """Without a path, SQLite keeps it in a file that has no name and goes with the process."""
        self.path = path or "in the temporary folder"
        if path and create and not path.exists():
            # It holds users' messages, so only its owner may read it.
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        if path and not path.is_file():
            raise UserError(f"There is no store at {path}. `streamnb serve` creates one.")
        name = path.absolute() if path else ""
        with self._translating_errors():
            self.connection = sqlite3.connect(
                name, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
        try:
            with self._translating_errors():
                self._prepare(create)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.connection.close()

    def reading(self) -> contextlib.AbstractContextManager[None]:
        return self._transaction("DEFERRED")

    def writing(self) -> contextlib.AbstractContextManager[None]:
        """All is on the disk when the block ends, or nothing is and Unavailable is raised."""
        return self._transaction("IMMEDIATE")

    def end(self) -> int:
        """The offset of the next label."""
        return self._value("SELECT coalesce(max(offset) + 1, 0) FROM labels")

    def append(self, values: Sequence[bytes]) -> int:
        """Gives the offset of the first."""
        first, now = self.end(), time.time_ns() // 1_000_000
        rows = ((offset, now, value) for offset, value in enumerate(values, first))
        self.connection.executemany("INSERT INTO labels VALUES (?, ?, ?)", rows)
        return first

    def read(self, spans: Mapping[Partition, range]) -> Iterator[RecordBatch]:
        """As `Cluster.read`, for the one partition that a store has."""
        query = "SELECT offset, time, value FROM labels WHERE offset >= ? AND offset < ? ORDER BY 1"
        for partition, span in spans.items():
            rows, size = [], 0
            for row in self.connection.execute(query, (span.start, span.stop)):
                rows.append(row)
                size += len(row[2] or b"")
                if len(rows) == POLL_RECORDS or size > POLL_BYTES or row[0] + 1 == span.stop:
                    offsets, times, values = zip(*rows, strict=True)
                    yield RecordBatch(*partition, offsets, (), values, (), times[0] / 1000, times)
                    rows, size = [], 0

    def erase(self, ranges: Ranges) -> None:
        statement = "UPDATE labels SET value = NULL WHERE offset >= ? AND offset < ?"
        self.connection.executemany(statement, ranges)

    def empty_journal(self, *, waiting: bool = True) -> bool:
        """Outside a transaction. Until it succeeds, the journal may hold what has been erased."""
        with self._translating_errors():
            self._value(f"PRAGMA busy_timeout = {waiting * _BUSY_SECONDS * 1000:.0f}")
            try:
                return not self._value("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                self._value(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000:.0f}")

    def settings(self) -> dict[str, str]:
        return dict(self.connection.execute("SELECT name, value FROM settings"))

    def change_settings(self, changes: Mapping[str, Any]) -> None:
        for name, value in changes.items():
            self.connection.execute("DELETE FROM settings WHERE name = ?", (name,))
            if value is not None:
                self.connection.execute("INSERT INTO settings VALUES (?, ?)", (name, str(value)))

    def snapshot_info(self) -> SnapshotInfo | None:
        row = self.connection.execute("SELECT generation, kind, taken FROM snapshot").fetchone()
        return row and SnapshotInfo(*row)

    def put_snapshot(self, info: SnapshotInfo, pieces: Iterable[bytes]) -> None:
        self.connection.execute("DELETE FROM snapshot")
        self.connection.execute("INSERT INTO snapshot VALUES (?, ?, ?)", info)
        self.put_file("snapshot", pieces)

    def file(self, name: str) -> bytearray:
        data, query = bytearray(), "SELECT bytes FROM files WHERE name = ? ORDER BY part"
        for (part,) in self.connection.execute(query, (name,)):
            data += part
        return data

    def put_file(self, name: str, pieces: Iterable[bytes]) -> None:
        parts = (
            memoryview(piece)[start : start + _PART_BYTES]
            for piece in pieces
            for start in range(0, len(piece), _PART_BYTES)
        )
        self.connection.execute("DELETE FROM files WHERE name = ?", (name,))
        rows = ((name, number, part) for number, part in enumerate(parts))
        self.connection.executemany("INSERT INTO files VALUES (?, ?, ?)", rows)

    def _prepare(self, create: bool) -> None:
        """Changes nothing in a file that is not a store."""
        is_new = create and not self._value("SELECT count(*) FROM sqlite_schema")
        if not is_new and self._value("PRAGMA application_id") != _APPLICATION_ID:
            raise UserError(f"{self.path} is not a streamnb store.")
        if self._value("PRAGMA user_version") > FORMAT_VERSION:
            raise UserError(f"A newer streamnb has written {self.path}: upgrade streamnb.")
        pragmas = ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON")
        for pragma in *pragmas, "secure_delete = ON", f"journal_size_limit = {16 * _PART_BYTES}":
            self.connection.execute(f"PRAGMA {pragma}")
        if is_new:
            marks = f"application_id = {_APPLICATION_ID}", f"user_version = {FORMAT_VERSION}"
            with self.writing():
                for statement in *_TABLES, *(f"PRAGMA {mark}" for mark in marks):
                    self.connection.execute(statement)

    def _value(self, query: str) -> Any:
        return self.connection.execute(query).fetchone()[0]

    @contextlib.contextmanager
    def _transaction(self, mode: str) -> Iterator[None]:
        with self._translating_errors():
            self.connection.execute(f"BEGIN {mode}")
            with self.connection:
                yield

    @contextlib.contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise Unavailable(f"Cannot use the store {self.path}: {error}.") from None
        except sqlite3.DatabaseError as error:
            raise UserError(f"{self.path} is damaged, or not a streamnb store: {error}.") from None
