"""The messages that a server has predicted lately, for labels that come with only an id."""

import logging
import time
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from typing import cast

from msgspec.structs import replace

from streamnb.consumers.errors import Unavailable
from streamnb.consumers.records.joined import id_text
from streamnb.consumers.records.message import Message, Reason, Refusal
from streamnb.consumers.server.database import FORMAT, Database, encoded
from streamnb.consumers.server.limits import MAX_BODY_BYTES

log = logging.getLogger(__name__)

MAX_UNWRITTEN_BYTES = 64 << 20
_ROW_BYTES = 200  # what a waiting message takes besides its id and its value
_EXPIRED_AT_ONCE = 20_000
_JOURNAL_SECONDS = 10.0
_LENGTH = "window"

_SCHEMA = (
    """CREATE TABLE IF NOT EXISTS predicted
    (id TEXT PRIMARY KEY, time REAL NOT NULL, value BLOB NOT NULL, is_labelled INTEGER NOT NULL)""",
    "CREATE INDEX IF NOT EXISTS predicted_by_time ON predicted (time)",
)
# A correction has to repeat what was learned, so a labelled message is never replaced. Nor is one
# whose id its sender chose, who could otherwise swap it before it is reported.
_KEEP = """INSERT INTO predicted VALUES (?, ?, ?, 0) ON CONFLICT (id) DO UPDATE
    SET time = excluded.time, value = iif(is_labelled, value, excluded.value) WHERE ?"""
_EXPIRE = f"""DELETE FROM predicted
    WHERE rowid IN (SELECT rowid FROM predicted WHERE time < ? LIMIT {_EXPIRED_AT_ONCE})"""


class Window:
    """`keep` is for the event loop and never waits. All else is for the backend's thread.

    Without `seconds` it is closed: it takes nothing, and lets what an earlier server kept expire.
    """

    def __init__(self, database: Database, seconds: float | None) -> None:
        self._database, self._execute = database, database.connection.execute
        self.is_open = seconds is not None
        if seconds is not None:
            with database.writing():
                for statement in _SCHEMA:
                    self._execute(statement)
                database.put_file(_LENGTH, [str(seconds).encode()])
        with database.reading():
            self._seconds = float(database.file(_LENGTH) or 0)
        self._unwritten: deque[tuple[str, float, bytes, bool]] = deque()
        # Each thread counts in a total of its own.
        self._bytes_in = self._bytes_out = 0
        self._is_dropping = self._is_in_journal = False
        self._journal_due_at = 0.0

    def keep(self, id: str, message: Message) -> None:
        """A message with no id of its own may be kept under one that its sender chose."""
        value = encoded(replace(message, label=None, replaces=None, joined=None))
        if self._bytes_in - self._bytes_out > MAX_UNWRITTEN_BYTES:
            if not self._is_dropping:
                log.warning("Not keeping messages for --window until the disk has caught up")
            self._is_dropping = True
            return
        self._is_dropping = False
        self._bytes_in += len(id) + len(value) + _ROW_BYTES
        self._unwritten.append((id, time.time(), value, message.id is not None))

    def maintain(self) -> None:
        """Writes the new messages, and erases those that have expired."""
        if not self._seconds:
            return
        try:
            self._expire()
            self.write()
        except Unavailable as error:
            log.debug("%s Will try again.", error)

    def completed(self, messages: Sequence[Message | Refusal]) -> list[Message | Refusal]:
        """With the predicted message in place of each that has only an id."""
        self.write()
        completed, size = list(messages), 0
        query = "SELECT value FROM predicted WHERE id = ? AND time >= ?"
        with self._database.reading():
            for place, feedback in enumerate(messages):
                if not (isinstance(feedback, Message) and has_only_id(feedback)):
                    continue
                asked = id_text(feedback.id), time.time() - self._seconds
                if not (row := self._execute(query, asked).fetchone()):
                    completed[place] = self._unknown()
                elif size > MAX_BODY_BYTES:
                    detail = f"the ids stand for over {MAX_BODY_BYTES:,} bytes of messages"
                    completed[place] = Refusal(Reason.TOO_LARGE, detail)
                else:
                    size += len(row[0])
                    event = _decoded(row[0])
                    weight = event.weight if feedback.weight is None else feedback.weight
                    late = replace(event, label=feedback.label, weight=weight, joined=True)
                    completed[place] = _after(event, replace(late, replaces=feedback.replaces))
        return completed

    def as_corrections(self, messages: Sequence[Message]) -> Sequence[Message]:
        """In the transaction that writes them, since another request may have come between.

        A label that is sent again replaces itself, and so counts once.
        """
        if not self.is_open:
            return messages
        latest: dict[str, Message] = {}
        corrected = []
        for message in messages:
            id = id_text(message.id)
            if id and message.joined and (earlier := latest.get(id) or self._labelled(id)):
                message = _after(earlier, message)
            latest[id] = message
            corrected.append(message)
        return corrected

    def note_labels(self, messages: Iterable[Message]) -> None:
        """In the transaction that writes them, so that a crash cannot part the two."""
        if self.is_open:
            self._database.connection.executemany(
                "UPDATE predicted SET value = ?, is_labelled = ? WHERE id = ?",
                (
                    (encoded(each), each.label is not None, id_text(each.id))
                    for each in messages
                    if each.id is not None
                ),
            )

    def _labelled(self, id: str) -> Message | None:
        query = "SELECT value FROM predicted WHERE id = ? AND is_labelled"
        row = self._execute(query, (id,)).fetchone()
        return row and _decoded(row[0])

    def _unknown(self) -> Refusal:
        return Refusal(
            Reason.UNKNOWN_ID,
            "this server holds no message with that id: it has predicted none, or longer ago "
            f"than its --window of {self._seconds:,.10g} seconds",
        )

    def write(self) -> None:
        if rows := list(self._unwritten.copy()):
            with self._database.writing():
                self._database.connection.executemany(_KEEP, rows)
            for id, _, value, _ in rows:
                self._unwritten.popleft()
                self._bytes_out += len(id) + len(value) + _ROW_BYTES

    def _expire(self) -> None:
        database, before = self._database, (time.time() - self._seconds,)
        with database.reading():
            has_expired = self._execute("SELECT 1 FROM predicted WHERE time < ?", before).fetchone()
        if has_expired:
            with database.writing():
                self._execute(_EXPIRE, before)
            self._is_in_journal = True
        if self._is_in_journal and time.monotonic() >= self._journal_due_at:
            self._is_in_journal = not database.empty_journal(waiting=False)
            self._journal_due_at = time.monotonic() + _JOURNAL_SECONDS


def erase_predicted(database: Database, ids: Collection[str]) -> None:
    if database.file(_LENGTH):
        rows = ((id_text(id),) for id in ids)
        database.connection.executemany("DELETE FROM predicted WHERE id = ?", rows)


def has_only_id(message: Message | Refusal) -> bool:
    if isinstance(message, Refusal) or message.id is None:
        return False
    return message.text is None and message.email is None and not message.features


def _after(earlier: Message, message: Message) -> Message:
    if earlier.label is None:
        return message
    return replace(earlier, label=message.label, replaces=earlier.label, joined=True)


def _decoded(value: bytes) -> Message:
    return cast(Message, FORMAT.decode([value])[0])
