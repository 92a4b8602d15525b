"""What one partition of the join log amounts to: the events and the feedback that are held.

Applying entries reads no clock and no option, so every replay gives the same state and outcomes.
"""

import logging
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from streamnb.consumers.kafka.join import entries
from streamnb.consumers.kafka.join.entries import Cutoff, Event, Feedback, Forget, Rules, Timeout
from streamnb.consumers.records.message import label_name
from streamnb.consumers.serving.labels import spelling_key

log = logging.getLogger(__package__)

# An event's phase.
_UNLABELLED, _LABELLED, _ENDING = range(3)
# A row's wait counts from `since`. `origin` is null while the event is the only entry of its id,
# and otherwise the lowest offset that has a bearing on it.
_TABLES = """
CREATE TABLE IF NOT EXISTS events (
    offset INTEGER PRIMARY KEY, id BLOB NOT NULL UNIQUE, time INTEGER, since INTEGER,
    phase INTEGER DEFAULT 0, origin INTEGER, label BLOB, label_time INTEGER, entry BLOB
);
CREATE INDEX IF NOT EXISTS events_due ON events (phase, since);
CREATE INDEX IF NOT EXISTS events_origin ON events (origin) WHERE origin IS NOT NULL;
CREATE TABLE IF NOT EXISTS feedback (
    offset INTEGER PRIMARY KEY, id BLOB NOT NULL, time INTEGER, since INTEGER, entry BLOB
);
CREATE INDEX IF NOT EXISTS feedback_due ON feedback (since);
CREATE INDEX IF NOT EXISTS feedback_id ON feedback (id, time);
"""
# Up to a cutoff's time and offset, and below an offset. The + keeps SQLite on the index.
_DUE = "(since, offset) <= (?, ?) AND +offset < ?"
_UNLABELLED_DUE = f"phase = {_UNLABELLED} AND {_DUE}"
_LABELLED_DUE = f"phase = {_LABELLED} AND {_DUE}"
_INSERT_EVENT = "INSERT INTO events (offset, id, time, since, entry) VALUES (?, ?, ?, ?, ?)"
# Old releases of SQLite take 999 in one statement.
_VARIABLES = 990
# One timeout writes no more than about this, so that it fits in a transaction.
_TIMEOUT_BYTES = 2 * 1024 * 1024


class Labelled(NamedTuple):
    kind: Literal["feedback", "default", "correction"]
    id: bytes
    #: The event's entry, which a replay need not decode.
    entry: bytes
    label: Any
    replaces: Any = None


class Unmatched(NamedTuple):
    entry: bytes


class Repeated(NamedTuple):
    kind: Literal["event", "feedback"]
    number: int = 1


class Ended(NamedTuple):
    """Asks for a Forget entry."""

    id: bytes


Outcome = Labelled | Unmatched | Repeated | Ended


class State:
    """It leaves committing to whoever owns the database."""

    def __init__(self, database: sqlite3.Connection) -> None:
        database.executescript(_TABLES)
        self._run, self._run_many = database.execute, database.executemany

    def apply(
        self, offsets: Sequence[int], keys: Sequence[bytes | None], values: Sequence[Any]
    ) -> Iterator[Outcome]:
        # Most events are alone under their id, and those are inserted together.
        alone = self._unknown([id for id, count in Counter(keys).items() if count == 1])
        rows = []
        for offset, id, value in zip(offsets, keys, values, strict=True):
            try:
                entry = entries.decode(value or b"")
            except ValueError, RecursionError:
                log.warning("Passing over offset %d of the join log: no joiner wrote it", offset)
                continue
            id = id or b""
            if type(entry) is Event:
                # An event of long ago has still to wait for the feedback that is written by now.
                since = max(entry.time, entry.read_at - entry.rules.window)
                if id in alone:
                    rows.append((offset, id, entry.time, since, value))
                else:
                    yield from self._add_event((offset, id, entry.time, since, value), entry.rules)
            elif type(entry) is Feedback:
                yield from self._add_feedback(offset, id, entry, value)
            elif type(entry) is Forget:
                self._run("DELETE FROM events WHERE id = ?", (id,))
                yield from self._give_up_feedback("id = ?", (id,))
            elif type(entry) is Timeout:
                self._run_many(_INSERT_EVENT, rows)
                rows.clear()
                yield from self._time_out(entry)
        self._run_many(_INSERT_EVENT, rows)

    def timeout(self, watermark: int, rules: Rules, below: int, limit: int) -> Timeout | None:
        """For at most `limit` rows of each queue, of those whose time is up by the watermark."""

        def cutoff(queue: str, wait: int, size: str = "length(entry)") -> Cutoff | None:
            query = f"SELECT since, offset, {size} FROM {queue} ORDER BY since, offset LIMIT ?"
            last, room = None, _TIMEOUT_BYTES
            for since, offset, used in self._run(query, (watermark - wait, -1, below, limit)):
                last, room = (since, offset), room - used
                if room < 0:
                    break
            return last

        cutoffs = (
            cutoff(f"events WHERE {_UNLABELLED_DUE}", rules.window),
            cutoff(f"events WHERE {_LABELLED_DUE}", rules.window + rules.correctable, "0"),
            cutoff(f"feedback WHERE {_DUE}", rules.window),
        )
        return Timeout(rules, below, *cutoffs) if any(cutoffs) else None

    def first_needed(self) -> int | None:
        """The offset from which a replay gives this state. None if nothing is held."""
        return self._run(
            """SELECT min(first) FROM (
                SELECT min(offset) AS first FROM events
                UNION ALL SELECT min(origin) FROM events WHERE origin IS NOT NULL
                UNION ALL SELECT min(offset) FROM feedback)"""
        ).fetchone()[0]

    def held(self) -> dict[str, int]:
        sources = {
            "unlabelled": f"events WHERE phase = {_UNLABELLED}",
            "labelled": f"events WHERE phase = {_LABELLED}",
            "feedback": "feedback",
        }
        return {
            kind: self._run(f"SELECT count(*) FROM {source}").fetchone()[0]
            for kind, source in sources.items()
        }

    def _unknown(self, ids: list[bytes | None]) -> set[bytes | None]:
        unknown = set(ids)
        tables = ["events"]
        if self._run("SELECT 1 FROM feedback LIMIT 1").fetchone():
            tables.append("feedback")
        for start in range(0, len(ids), _VARIABLES):
            part = ids[start : start + _VARIABLES]
            for table in tables:
                query = f"SELECT DISTINCT id FROM {table} WHERE id IN ({','.join('?' * len(part))})"
                unknown.difference_update(id for (id,) in self._run(query, part))
        return unknown

    def _note_entry(self, id: bytes) -> bool:
        """Says whether an event is held under the id, which is then no longer alone."""
        update = "UPDATE events SET origin = coalesce(origin, offset) WHERE id = ?"
        return self._run(update, (id,)).rowcount > 0

    def _add_event(self, row: tuple[Any, ...], rules: Rules) -> Iterator[Outcome]:
        if self._note_entry(id := row[1]):
            yield Repeated("event")
            return
        self._run(_INSERT_EVENT, row)
        origin = "SELECT min(offset) FROM feedback WHERE id = ?"
        self._run(f"UPDATE events SET origin = ({origin}) WHERE id = ?", (id, id))
        yield from self._match(id, rules)

    def _add_feedback(
        self, offset: int, id: bytes, entry: Feedback, value: bytes
    ) -> Iterator[Outcome]:
        row = offset, id, entry.time, entry.read_at, value
        self._run("INSERT INTO feedback VALUES (?, ?, ?, ?, ?)", row)
        if self._note_entry(id):
            yield from self._match(id, entry.rules)

    def _match(self, id: bytes, rules: Rules) -> Iterator[Outcome]:
        """Takes the feedback whose times suit the event's. The latest wins, whenever it came."""
        query = "SELECT time, label, label_time, entry FROM events WHERE id = ?"
        time, stored, label_time, event = self._run(query, (id,)).fetchone()
        feedback = "FROM feedback WHERE id = ? AND time BETWEEN ? AND ?"
        in_window = id, time - rules.window, time + rules.window
        in_time = id, time - rules.window, time + rules.window + rules.correctable
        # Past the window, feedback can only correct a label that the event has or will have.
        is_open = stored is not None or rules.default is not None
        if not (is_open or self._run(f"SELECT 1 {feedback}", in_window).fetchone()):
            return
        query = f"SELECT entry {feedback} ORDER BY time DESC, offset DESC LIMIT 1"
        if not (found := self._run(query, in_time).fetchone()):
            return
        latest = entries.decode(found[0])
        repeats = self._run(f"DELETE {feedback}", in_time).rowcount
        if label_time is None or latest.time >= label_time:
            old = None if stored is None else msgspec.msgpack.decode(stored)
            if old is None or _name(old, rules) != _name(latest.label, rules):
                stored, repeats = entries.encode(latest.label), repeats - 1
                kind: Any = "feedback" if old is None else "correction"
                yield Labelled(kind, id, event, latest.label, old)
            changes = f"phase = max(phase, {_LABELLED}), label = ?, label_time = ?"
            self._run(f"UPDATE events SET {changes} WHERE id = ?", (stored, latest.time, id))
        if repeats:
            yield Repeated("feedback", repeats)

    def _time_out(self, timeout: Timeout) -> Iterator[Outcome]:
        rules = timeout.rules
        if timeout.unlabelled:
            due = *timeout.unlabelled, timeout.below
            if rules.default is None:
                yield from self._drop_events(_UNLABELLED_DUE, due)
            else:
                yield from self._give_default(rules, due)
        if timeout.labelled:
            yield from self._drop_events(_LABELLED_DUE, (*timeout.labelled, timeout.below))
        if timeout.unmatched:
            yield from self._give_up_feedback(_DUE, (*timeout.unmatched, timeout.below))

    def _give_default(self, rules: Rules, due: tuple[int, ...]) -> Iterator[Outcome]:
        query = (
            f"SELECT id, entry, origin FROM events WHERE {_UNLABELLED_DUE} ORDER BY since, offset"
        )
        for id, event, origin in self._run(query, due).fetchall():
            # Feedback that was too late under other rules may suit now.
            if origin is not None and (outcomes := list(self._match(id, rules))):
                yield from outcomes
            else:
                yield Labelled("default", id, event, rules.default)
        update = f"UPDATE events SET phase = {_LABELLED}, label = ? WHERE {_UNLABELLED_DUE}"
        self._run(update, (entries.encode(rules.default), *due))

    def _drop_events(self, which: str, due: tuple[int, ...]) -> Iterator[Outcome]:
        self._run(f"DELETE FROM events WHERE {which} AND origin IS NULL", due)
        for (id,) in self._run(f"SELECT id FROM events WHERE {which}", due):
            yield Ended(id)
        self._run(f"UPDATE events SET phase = {_ENDING} WHERE {which}", due)

    def _give_up_feedback(self, which: str, values: tuple[Any, ...]) -> Iterator[Outcome]:
        for (entry,) in self._run(f"SELECT entry FROM feedback WHERE {which}", values):
            yield Unmatched(entry)
        self._run(f"DELETE FROM feedback WHERE {which}", values)


def _name(label: Any, rules: Rules) -> str:
    return label_name(label) if rules.is_case_sensitive else spelling_key(label_name(label))
