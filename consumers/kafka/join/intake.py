"""From records of the events and feedback topics to entries of the join log."""

import sys
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from streamnb.consumers.errors import WorkerError
from streamnb.consumers.kafka.clients.base import RecordBatch
from streamnb.consumers.kafka.clients.writer import record_bytes
from streamnb.consumers.kafka.join.entries import Event, Feedback, Rules, encode
from streamnb.consumers.kafka.join.options import JoinOptions
from streamnb.consumers.kafka.state.follower import decoding
from streamnb.consumers.kafka.state.recovery import Snapshot
from streamnb.consumers.records.formats.format import Format
from streamnb.consumers.records.joined import JoinedRecords, id_text
from streamnb.consumers.records.message import Message, Reason, Refusal, is_labelled
from streamnb.consumers.records.schema import PARTS, Schema, is_metadata
from streamnb.consumers.serving.labels import Labels

_NO_ID = Refusal(Reason.NO_ID, "the feedback has no id; name its field with --feedback-id-field")
# For a label and the one that it replaces, so that an event which is taken can be corrected too.
_LABEL_BYTES = 4096


class Entries(NamedTuple):
    ids: list[bytes]
    values: list[bytes]
    #: By row of the batch.
    refusals: list[tuple[int, Refusal]]


class Intake:
    """Reads records as the model in `snapshot` does, if there is one.

    It refuses the labels that the model would, since a correction names the label before it.
    """

    def __init__(self, options: JoinOptions, snapshot: Snapshot | None) -> None:
        schema = (snapshot.lineage.schema if snapshot else Schema()).changed_by(options.schema)
        self.records = JoinedRecords(schema)
        self._feedback = Format(_feedback_schema(schema, options.feedback_schema))
        classes = snapshot.lineage.classes if snapshot else None
        self._labels = Labels(sys.maxsize, classes, snapshot and snapshot.served.model.read_label)
        self._labels.follow(snapshot.served.model.classes_ if snapshot else [])
        self._feedback_label = self._checked(options.feedback_label, "--feedback-label")
        self.rules = Rules(
            round(options.window * 1000),
            round(options.correctable * 1000),
            self._checked(options.default_label, "--default-label"),
            bool(classes),
        )

    def events(self, batch: RecordBatch, room: int) -> Entries:
        with decoding():
            ids = self.records.ids(batch.values, batch.keys, batch.headers)
        return self._entries(batch, ids, None, room)

    def feedback(self, batch: RecordBatch, room: int) -> Entries:
        with decoding():
            messages = self._feedback.decode(batch.values, batch.keys, batch.headers)
        labels = self._labels.read(list(map(self._label_of, messages)), optional=False)
        ids: list[str | Refusal] = []
        for message, label in zip(messages, labels, strict=True):
            id = message if isinstance(message, Refusal) else id_text(message.id) or _NO_ID
            ids.append(label if isinstance(label, Refusal) and isinstance(id, str) else id)
        return self._entries(batch, ids, labels, room)

    def _label_of(self, feedback: Message | Refusal) -> Any:
        """Only the text format gives a text, which is the whole value."""
        if isinstance(feedback, Refusal):
            return None
        return feedback.label if is_labelled(feedback) else feedback.text or self._feedback_label

    def _entries(
        self, batch: RecordBatch, ids: Sequence[str | Refusal], labels: list[Any] | None, room: int
    ) -> Entries:
        found, now = Entries([], [], []), int(time.time() * 1000)
        room -= min(_LABEL_BYTES, room // 4)
        shared = now, self.rules, batch.topic, batch.partition
        columns: Any = batch.timestamps, batch.offsets, batch.keys, batch.values, batch.headers
        for row, (id, at, offset, key, value, headers) in enumerate(
            zip(ids, *columns, strict=True)
        ):
            if isinstance(id, Refusal):
                found.refusals.append((row, id))
                continue
            raw_id = id.encode(errors="replace")
            if (size := len(raw_id) + record_bytes(key, value, headers or [])) > room:
                detail = f"the record has {size:,} bytes, and a joiner's topics take {room:,}"
                found.refusals.append((row, Refusal(Reason.TOO_LARGE, detail)))
                continue
            # A record from the future would wait until then, and one with no time not at all.
            parts = at if 0 < at < now else now, *shared, offset, key, value, headers
            found.ids.append(raw_id)
            found.values.append(encode(Feedback(*parts, labels[row]) if labels else Event(*parts)))
        return found

    def _checked(self, label: Any, flag: str) -> Any:
        meaning = None if label is None else self._labels.meaning(label, optional=False)
        if isinstance(meaning, Refusal):
            raise WorkerError(f"{flag} does not suit the model: {meaning.detail}.")
        return meaning


def _feedback_schema(events: Schema, asked: Schema) -> Schema:
    """Unless told otherwise it has the events' names for the id and the label, or the usual ones.
    Its other fields may be anything."""
    wanted = "id", "label"
    fields = {p: name for p, name in events.fields.items() if p in wanted and not is_metadata(name)}
    fields = {part: name for part, name in fields.items() if name not in asked.fields.values()}
    registry = None if asked.value_format == "text" else events.registry
    others = [part for part in PARTS if part not in wanted]
    return Schema(fields, ignore=others, registry=registry, inherited=list(fields)).changed_by(
        asked
    )
