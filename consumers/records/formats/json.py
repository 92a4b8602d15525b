"""Values as JSON objects."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec

from streamnb.consumers.records.columns import map_short
from streamnb.consumers.records.formats.json_limits import MAX_DEPTH, refuse_structure
from streamnb.consumers.records.message import Message, Reason, Refusal
from streamnb.errors import is_caused_by_input

# Larger than the e-mail that the big providers accept, attachments included.
MAX_MESSAGE_BYTES = 64 * 1024 * 1024
# A payload this short can break no limit.
_SHORT = 2 * MAX_DEPTH
_STRING_OR_NAN = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN', re.DOTALL)
_FRAMED = Refusal(
    Reason.NOT_JSON,
    "the value starts as a schema registry's framing does: name it with --schema-registry",
)


def is_framed(value: bytes) -> bool:
    """As Confluent's serializers write it: a zero byte, a schema's id, and the record."""
    return value[:1] == b"\0" and len(value) >= 5


def refuse_size(value: bytes | None, max_bytes: int = MAX_MESSAGE_BYTES) -> Refusal | None:
    if value is None:
        return Refusal(Reason.TOMBSTONE, "the record has no value")
    if len(value) > max_bytes:
        detail = f"the message has {len(value):,} bytes; the limit is {max_bytes:,}"
        return Refusal(Reason.TOO_LARGE, detail)
    return None


def without_nan(payload: bytes) -> bytes:
    """Python writes a missing number as NaN, which is not JSON."""
    return _STRING_OR_NAN.sub(lambda m: m[1] or b"null", payload) if b"NaN" in payload else payload


class JsonParser[Parsed]:
    """One object in UTF-8 for each value, as a dict or a struct."""

    def __init__(self, kind: type[Parsed], max_bytes: int = MAX_MESSAGE_BYTES) -> None:
        self._parse: Callable[[bytes], Parsed] = msgspec.json.Decoder(kind).decode
        self._max_bytes, self._short = max_bytes, min(_SHORT, max_bytes)

    def parse(self, payloads: Sequence[bytes | None]) -> list[Parsed | Refusal]:
        try:
            return map_short(self._parse, payloads, self._short, self.parse_one)
        except Exception:
            return list(map(self.parse_one, payloads))

    def parse_one(self, payload: bytes | None) -> Parsed | Refusal:
        if (refusal := refuse_size(payload, self._max_bytes)) or payload is None:
            return refusal  # type: ignore[return-value]
        if is_framed(payload):  # JSON needs no schema to be read
            if payload[5:6] != b"{":
                return _FRAMED
            payload = payload[5:]
        if len(payload) > _SHORT and (refusal := refuse_structure(payload)):
            return refusal
        try:
            try:
                return self._parse(payload)
            except msgspec.DecodeError:
                return self._parse(without_nan(payload))
        except msgspec.ValidationError as error:
            return Refusal(Reason.WRONG_TYPE, str(error))
        except msgspec.DecodeError as error:
            return Refusal(Reason.NOT_JSON, str(error))
        except UnicodeDecodeError:
            return Refusal(Reason.NOT_JSON, "the message is not UTF-8")
        except Exception as error:
            if not is_caused_by_input(error):
                raise
            return Refusal(Reason.NOT_JSON, f"the parser raised {type(error).__name__}")


def message_type(names: Mapping[str, str]) -> type[Message]:
    """For parsing straight into messages, which skips all other fields. Raises ValueError for a
    name that JSON would have to escape."""
    types = {field.name: field.type for field in msgspec.structs.fields(Message)}
    layout: list[Any] = [
        (part, kind, None) for part, kind in (types | {"email": str | None}).items()
    ]
    return msgspec.defstruct("Message", layout, bases=(Message,), rename=names)  # type: ignore[return-value]
