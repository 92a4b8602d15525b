"""Messages as JSON objects."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from streamnb.consumers.errors import UserError
from streamnb.consumers.records.emails import email_string
from streamnb.consumers.records.formats.json_limits import MAX_DEPTH, refuse_structure
from streamnb.consumers.records.message import Message, Reason, Refusal
from streamnb.consumers.records.schema import FieldPath, Schema
from streamnb.errors import is_caused_by_input

# Larger than the e-mail that the big providers accept, attachments included.
MAX_MESSAGE_BYTES = 64 * 1024 * 1024
# A payload this short can break no limit.
_SHORT = 2 * MAX_DEPTH

# The parts of a message, in the order of its attributes, with their types in JSON.
_TYPES: dict[str, Any] = {
    **{field.name: field.type for field in msgspec.structs.fields(Message)},
    "email": str | None,
}


class JsonFormat:
    """One object in UTF-8 for each message.

    >>> json = JsonFormat(Schema({"text": "payload.body"}))
    >>> message, refusal = json.decode([json.encode(Message("hi")), b"hi"])
    >>> message.text, refusal.reason.value
    ('hi', 'not_json')
    """

    def __init__(self, schema: Schema | None = None, max_bytes: int = MAX_MESSAGE_BYTES) -> None:
        self._max_bytes = max_bytes
        self._short = min(_SHORT, max_bytes)
        self._paths = (schema or Schema()).paths()
        self._parse = _parser(self._paths)

    def encode(self, message: Message) -> bytes:
        document: dict[str, Any] = {}
        for part, (*parents, name) in self._paths.items():
            value = getattr(message, part)
            if value is not None:
                place = document
                for parent in parents:
                    place = place.setdefault(parent, {})
                place[name] = email_string(value) if isinstance(value, bytes) else value
        return msgspec.json.encode(document)

    def decode(self, payloads: Sequence[bytes | None]) -> list[Message | Refusal]:
        parse, short, decode_one = self._parse, self._short, self._decode_one
        try:
            return [parse(p) if p and len(p) <= short else decode_one(p) for p in payloads]
        except Exception:
            return [decode_one(payload) for payload in payloads]

    def _decode_one(self, payload: bytes | None) -> Message | Refusal:
        if payload is None:
            return Refusal(Reason.TOMBSTONE, "the record has no value")
        if len(payload) > self._max_bytes:
            detail = f"the message has {len(payload):,} bytes; the limit is {self._max_bytes:,}"
            return Refusal(Reason.TOO_LARGE, detail)
        if len(payload) > _SHORT and (refusal := refuse_structure(payload)):
            return refusal
        try:
            return self._parse(payload)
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


def _parser(paths: dict[str, FieldPath]) -> Callable[[bytes], Message]:
    """A parser that skips whatever is not on one of the paths."""
    try:
        if paths.keys() == _TYPES.keys() and all(len(path) == 1 for path in paths.values()):
            layout = [(part, kind, None) for part, kind in _TYPES.items()]
            names = {part: path[0] for part, path in paths.items()}
            flat = msgspec.defstruct("Message", layout, bases=(Message,), rename=names)
            return msgspec.json.Decoder(flat).decode  # type: ignore[return-value]
        nested, attributes = _nested_type(paths)
        decode: Callable[[bytes], Any] = msgspec.json.Decoder(nested).decode
    except ValueError as error:
        raise UserError(f"a field name cannot be used: {error}") from error
    routes = [attributes.get(part, "absent") for part in _TYPES]
    parts = operator.attrgetter(*routes)

    def parse(payload: bytes) -> Message:
        document = decode(payload)
        try:
            return Message(*parts(document))
        except AttributeError:  # an object on the way is null
            return Message(*(_follow(document, route) for route in routes))

    return parse


def _follow(value: Any, route: str) -> Any:
    for attribute in route.split("."):
        value = getattr(value, attribute, None)
    return value


def _nested_type(paths: dict[str, FieldPath]) -> tuple[type, dict[str, str]]:
    """A struct that mirrors the paths, and the dotted attribute that leads to each part."""
    layout: list[tuple[str, Any, Any]] = []
    names: dict[str, str] = {}
    attributes: dict[str, str] = {}
    for name in dict.fromkeys(path[0] for path in paths.values()):
        attribute = f"field{len(layout)}"
        names[attribute] = name
        below = {part: path[1:] for part, path in paths.items() if path[0] == name}
        if all(below.values()):
            inner, inner_attributes = _nested_type(below)
            layout.append((attribute, inner | None, msgspec.field(default_factory=inner)))
            attributes |= {part: f"{attribute}.{rest}" for part, rest in inner_attributes.items()}
        else:
            (part,) = below
            layout.append((attribute, _TYPES[part], None))
            attributes[part] = attribute
    struct = msgspec.defstruct("Object", layout, rename=names, namespace={"absent": None}, gc=False)
    return struct, attributes
