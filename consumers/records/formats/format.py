"""From the keys, values and headers of records to messages, and back."""

import contextlib
from collections.abc import Sequence
from functools import cache, partial
from itertools import chain, repeat
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec

from streamnb.consumers.records.emails import email_bytes, email_string
from streamnb.consumers.records.formats.json import (
    MAX_MESSAGE_BYTES,
    JsonParser,
    is_framed,
    message_type,
    refuse_size,
)
from streamnb.consumers.records.message import (
    Headers,
    KeptMessage,
    Message,
    Reason,
    Refusal,
    label_name,
)
from streamnb.consumers.records.reader import RecordReader, with_refusals
from streamnb.consumers.records.schema import HEADER, KEY, Schema, is_metadata
from streamnb.consumers.records.table import Record, Table, objects

Column = Sequence[bytes | None]

#: Holds a `LateLabel` as JSON, for a value that has no place for one.
JOINED_HEADER = "streamnb-joined"
_MAX_METADATA_BYTES = 1 << 20


class LateLabel(msgspec.Struct, omit_defaults=True, gc=False):
    label: Any
    replaces: Any = None


_LATE_LABELS = JsonParser(LateLabel, _MAX_METADATA_BYTES)


class Encoded(NamedTuple):
    #: None unless the schema says what the key holds.
    key: bytes | None
    value: bytes
    headers: Headers | None


class Format:
    """`keep` names the fields to carry along for predictions, or is ["*"] for all.

    >>> format = Format(Schema({"text": "payload.body", "id": "@key"}))
    >>> message, refusal = format.decode([format.encode(Message("hi")).value, b"hi"], [b"m1", None])
    >>> message.text, message.id, refusal.reason.value
    ('hi', 'm1', 'not_json')
    """

    def __init__(
        self,
        schema: Schema | None = None,
        keep: Sequence[str] = (),
        max_bytes: int = MAX_MESSAGE_BYTES,
    ) -> None:
        self.schema = schema = schema or Schema()
        schema.check()
        self._keep, self._max_bytes, self._names = keep, max_bytes, schema.names()
        self._reader, self._json = RecordReader(schema), JsonParser(Record, max_bytes)
        self._direct = _direct_parser(schema, max_bytes)
        self.registry = None
        if schema.registry:
            from streamnb.consumers.records.formats.registry import Registry

            self.registry = Registry(schema.registry)

    def decode(
        self, values: Column, keys: Column = (), headers: Sequence[Headers | None] = ()
    ) -> list[Message | Refusal]:
        """A message for each record, or a refusal if no replica could ever read it.

        A failure that may pass raises Unavailable instead, and the batch is tried again.
        """
        if self._direct and not self._keep:
            return self._direct.parse(values)
        records = self._records(values)
        metadata = cache(partial(self._metadata, len(values), keys, headers))
        table = Table(objects(records), metadata)
        if self._direct:
            messages = self._direct.parse(values)
        else:
            messages = with_refusals(records, self._reader.messages(table))
            if any(headers):
                _take_late_labels(messages, headers)
        return self._with_kept(messages, table) if self._keep else messages

    def encode(self, message: Message) -> Encoded | Refusal:
        """What `decode` reads as that message. Its features go into the usual object."""
        document: Record = {}
        key = None
        headers: Headers = []
        for part in "features", *(part for part in self._names if part != "features"):
            if (value := getattr(message, part)) is None or not self._names[part]:
                continue
            if (name := self._names[part][0]) == KEY:
                key = label_name(value).encode()
            elif is_metadata(name):
                headers.append((name.removeprefix(HEADER), label_name(value).encode()))
            else:
                *parents, last = name.split(".")
                place = document
                for parent in parents:
                    place = place.setdefault(parent, {})
                place[last] = _for_json(value)
        if message.replaces is not None and not self._names["replaces"]:
            late = LateLabel(message.label, message.replaces)
            headers.append((JOINED_HEADER, msgspec.json.encode(late)))
        if not self.schema.value_format:
            return Encoded(key, msgspec.json.encode(document), headers or None)
        for name, value in (message.features or {}).items():
            if name.startswith(HEADER) and value is not None:
                headers.append((name.removeprefix(HEADER), label_name(value).encode()))
        if self.schema.value_format == "mail" and message.email is not None:
            return Encoded(key, email_bytes(message.email), headers or None)
        if self.schema.value_format == "text" and message.text is not None:
            return Encoded(key, message.text.encode(), headers or None)
        return Refusal(Reason.NO_TEXT, f"the topic takes only {self.schema.value_format}")

    def _records(self, values: Column) -> list[Any]:
        if self.schema.value_format:
            return list(map(self._whole_value, values))
        records = (
            list(map(self._framed_or_json, values)) if self.registry else self._json.parse(values)
        )
        if not (path := self.schema.unwrap):
            return records
        # A record outside any envelope is taken as it is, so that labels need none.
        outer, missing = (
            path.partition(".")[0],
            Refusal(Reason.TOMBSTONE, f"the record has no object at {path}"),
        )
        inner = Table(objects(records)).column(path)
        return [
            found
            if type(found) is dict
            else missing
            if type(each) is dict and outer in each
            else each
            for each, found in zip(records, inner, strict=True)
        ]

    def _whole_value(self, value: bytes | None) -> Record | Refusal:
        if (refusal := refuse_size(value, self._max_bytes)) or not value:
            return refusal or Refusal(Reason.NO_TEXT, "the value is empty")
        if self.schema.value_format == "mail":
            return {"email": bytes(value)}
        try:
            return {"text": value.decode()}
        except UnicodeDecodeError:
            return Refusal(Reason.UNDECODABLE, "the value is not UTF-8")

    def _framed_or_json(self, value: bytes | None) -> Record | Refusal:
        if not (self.registry and value and is_framed(value)) or len(value) > self._max_bytes:
            return self._json.parse_one(value)
        record = self.registry.parse(value)
        if type(record) in (dict, Refusal):
            return record
        return Refusal(Reason.WRONG_TYPE, "the value's schema is not that of a record")

    def _metadata(
        self, count: int, keys: Column, headers: Sequence[Headers | None], name: str
    ) -> list[Any]:
        if name == KEY:
            return list(map(self._key, keys or repeat(None, count)))
        wanted = name.removeprefix(HEADER)
        return [_text(dict(each or ()).get(wanted)) for each in headers or repeat(None, count)]

    def _key(self, key: bytes | None) -> Any:
        if not (self.registry and key and is_framed(key) and len(key) <= _MAX_METADATA_BYTES):
            return _text(key)
        if not any(key[:5]):  # a number's eight bytes start so, and no schema has the id 0
            return _text(key)
        found = self.registry.parse(key)
        if isinstance(found, Refusal):
            return _text(key)
        if type(found) is dict and len(found) == 1:
            (found,) = found.values()
        return found if type(found) in (str, int, float) else msgspec.json.encode(found).decode()

    def _with_kept(
        self, messages: list[Message | Refusal], table: Table
    ) -> list[Message | Refusal]:
        names = [name for name in self._keep if name != "*"]
        rows = zip(*map(table.column, names), strict=True) if names else repeat(())
        whole = table.records if "*" in self._keep else repeat({})
        kept: list[Message | Refusal] = []
        for message, record, row in zip(messages, whole, rows, strict=False):
            if isinstance(message, Message):
                fields = record | dict(zip(names, row, strict=True))
                if type(email := fields.get("email")) is bytes:
                    fields["email"] = email_string(email)
                message = KeptMessage(*msgspec.structs.astuple(message))
                message.kept = fields
            kept.append(message)
        return kept


def _direct_parser(schema: Schema, max_bytes: int) -> JsonParser[Message] | None:
    """Messages that differ from the usual only in their fields' names are parsed in one step."""
    names = schema.names()
    is_plain = all(
        len(each) == 1 and "." not in each[0] and not is_metadata(each[0])
        for each in names.values()
    )
    if is_plain and schema == Schema(schema.fields, inherited=schema.inherited):
        with contextlib.suppress(ValueError):
            return JsonParser(
                message_type({part: each[0] for part, each in names.items()}), max_bytes
            )
    return None


def _take_late_labels(messages: list[Message | Refusal], headers: Sequence[Headers | None]) -> None:
    if JOINED_HEADER not in map(itemgetter(0), chain.from_iterable(filter(None, headers))):
        return
    for row, (message, each) in enumerate(zip(messages, headers, strict=True)):
        if isinstance(message, Message) and (raw := dict(each or ()).get(JOINED_HEADER)):
            if isinstance(late := _LATE_LABELS.parse_one(raw), Refusal):
                messages[row] = Refusal(Reason.BAD_LABEL, f"{JOINED_HEADER}: {late.detail}")
            else:
                message.label, message.replaces, message.joined = late.label, late.replaces, True


def _for_json(value: Any) -> Any:
    if isinstance(value, bytes):
        return email_string(value)
    return dict(value) if isinstance(value, dict) else value  # other parts may go inside it


def _text(raw: bytes | None) -> str | None:
    """Bytes that are no text, such as a binary UUID or number, are given in hexadecimal."""
    if raw is None or len(raw) > _MAX_METADATA_BYTES:
        return None
    with contextlib.suppress(UnicodeDecodeError):
        if b"\0" not in raw:
            return raw.decode()
    return raw.hex()
