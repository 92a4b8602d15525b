"""The record for an event and the label that came for it later."""

from collections.abc import Sequence
from typing import Any

import msgspec

from streamnb.consumers.records.formats.format import (
    JOINED_HEADER,
    Column,
    Encoded,
    Format,
    LateLabel,
)
from streamnb.consumers.records.formats.json import is_framed, without_nan
from streamnb.consumers.records.message import Headers, Reason, Refusal, label_name, short_id
from streamnb.consumers.records.schema import HEADER, KEY, Schema, is_metadata

_NO_ID = Refusal(Reason.NO_ID, "the event has no id; name its field with --id-field")
# Raw keeps every other field as it was written.
_parse_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class JoinedRecords:
    """Plain JSON takes the label into its own fields. Any other value stays as it is, and the
    label goes into a header that `Format` reads.

    >>> JoinedRecords(Schema()).labelled(None, b'{"id":7,"text":"hi"}', None, 7, "spam", "ham")[:2]
    (b'7', b'{"id":7,"text":"hi","label":"spam","replaces":"ham","_joined":true}')
    """

    def __init__(self, schema: Schema) -> None:
        self._schema, self._format = schema, Format(schema)
        names = schema.names()
        self._reads_key = KEY in {*schema.columns, *(n for each in names.values() for n in each)}
        self._fields = [next(iter(names[part]), "") for part in ("label", "replaces", "joined")]
        self._has_fields = not schema.value_format and all(
            name and not is_metadata(name) and name not in schema.columns for name in self._fields
        )
        #: For the label and for what it replaces, the header that the schema reads, if any.
        self._headers = [
            name.removeprefix(HEADER) if name.startswith(HEADER) else None
            for name in self._fields[:2]
        ]

    def ids(
        self, values: Column, keys: Column = (), headers: Sequence[Headers | None] = ()
    ) -> list[str | Refusal]:
        """Each event's id as text, so that 7 and "7" are one. Raises as `Format.decode` does."""
        return [
            each if isinstance(each, Refusal) else id_text(each.id) or _NO_ID
            for each in self._format.decode(values, keys, headers)
        ]

    def labelled(
        self,
        key: bytes | None,
        value: bytes,
        headers: Headers | None,
        id: Any,
        label: Any,
        replaces: Any = None,
    ) -> Encoded:
        """An event without a key gets its id as one, so that a correction follows the first label
        into its partition. If the schema reads the key, that has to stay as it is."""
        if key is None and not self._reads_key:
            key = id_text(id).encode()
        kept = [each for each in headers or () if each[0] not in (JOINED_HEADER, *self._headers)]
        if self._has_fields and (written := self._with_fields(value, (label, replaces, True))):
            return Encoded(key, written, kept or None)
        for name, part in zip(self._headers, (label, replaces), strict=True):
            if name and part is not None:
                kept.append((name, label_name(part).encode()))
        kept.append((JOINED_HEADER, msgspec.json.encode(LateLabel(label, replaces))))
        return Encoded(key, value, kept)

    def _with_fields(self, value: bytes, parts: tuple[Any, ...]) -> bytes | None:
        if is_framed(value):
            if self._schema.registry:
                return None
            value = value[5:]
        try:
            record = document = _parse_object(without_nan(value))
            if (path := self._schema.unwrap) and path.partition(".")[0] in document:
                record = _opened(*_place(document, path))
            for name, part in zip(self._fields, parts, strict=True):
                place, last = _place(record, name)
                if part is None:
                    place.pop(last, None)
                else:
                    place[last] = part
        except ValueError:  # such as a number where the label's path needs an object
            return None
        return msgspec.json.encode(document)


def id_text(id: Any) -> str:
    """What an event and its feedback must agree on; empty for no id."""
    return "" if id is None else short_id(label_name(id))


def _place(record: dict[str, Any], name: str) -> tuple[dict[str, Any], str]:
    """The object and the key at which `Table` looks first."""
    head, dot, rest = name.partition(".")
    return _place(_opened(record, head), rest) if dot and name not in record else (record, name)


def _opened(record: dict[str, Any], key: str) -> dict[str, Any]:
    if type(inner := record.get(key, {})) is not dict:
        inner = {} if bytes(inner) == b"null" else _parse_object(inner)
    record[key] = inner
    return inner
