"""Protobuf, read by Google's library into plain data."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message_factory import GetMessageClass

from streamnb.consumers.records.formats.json_limits import MAX_VALUES
from streamnb.consumers.records.formats.registry import descriptors, values
from streamnb.consumers.records.formats.registry.limits import Scanner
from streamnb.consumers.records.formats.registry.protobuf_limits import MAX_DEPTH, check
from streamnb.consumers.records.formats.registry.values import NANOS

Convert = Callable[[Any], Any]

_F = FieldDescriptor
_SCALARS: dict[int, Convert] = {
    _F.TYPE_DOUBLE: values.double,
    _F.TYPE_FLOAT: values.single,
    _F.TYPE_BYTES: values.binary,
    # proto2 does not check its strings, and gives a bad one as bytes.
    _F.TYPE_STRING: lambda text: text if type(text) is str else text.decode(),
}
_WRAPPERS = "Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes"
# Each takes the message's fields, already converted.
_WELL_KNOWN: dict[str, Convert] = {
    **{f"google.protobuf.{name}Value": lambda m: m["value"] for name in _WRAPPERS},
    "google.protobuf.Timestamp": lambda m: values.timestamp(NANOS, "Z", _nanos(m, "seconds")),
    "google.protobuf.Duration": lambda m: _nanos(m, "seconds") / NANOS,
    "google.protobuf.Struct": lambda m: m["fields"],
    "google.protobuf.ListValue": lambda m: m["values"],
    "google.protobuf.Value": lambda m: next(
        (value for name, value in m.items() if value is not None and name != "null_value"), None
    ),
    "google.type.Date": lambda m: "{year:04}-{month:02}-{day:02}".format_map(m),
    "google.type.TimeOfDay": lambda m: values.time(
        NANOS, (m["hours"] * 60 + m["minutes"]) * 60 * NANOS + _nanos(m, "seconds")
    ),
    "google.type.Decimal": lambda m: values.double(float(m["value"] or 0)),
    "google.type.Money": lambda m: {
        "currency_code": m["currency_code"],
        "amount": _nanos(m, "units") / NANOS,
    },
    "confluent.type.Decimal": lambda m: values.decimal(m["scale"], m["value"].encode("latin-1")),
}


def _nanos(message: dict[str, int], whole: str) -> int:
    return message[whole] * NANOS + message["nanos"]


def protobuf_reader(text: str, references: dict[str, str]) -> Callable[[bytes], Any]:
    files = descriptors.load(text, references)
    types = [each for file in files for each in _all(file.message_types_by_name.values())]
    converters: dict[Descriptor, Convert] = {}
    converters |= {each: _message_converter(each, converters) for each in types}
    parsers = {
        path: (GetMessageClass(each).FromString, converters[each], each)
        for path, each in _by_path(files[-1].message_types_by_name.values(), ())
    }
    # A message takes two bytes or more, and has a value for each field, present or not.
    harmless = MAX_VALUES // (1 + max(len(each.fields) for each in types)) - 2

    def read(payload: bytes) -> Any:
        path, body = ((0,), payload[1:]) if payload[0] == 0 else _split_indexes(payload)
        parse, convert, descriptor = parsers[path]
        if len(body) > harmless:
            check(body, descriptor)
        try:
            return convert(parse(body))
        except Exception:
            check(body, descriptor)  # names a limit, if it can
            raise

    return read


def _all(types: Iterable[Descriptor]) -> Iterator[Descriptor]:
    for each in types:
        yield each
        yield from _all(each.nested_types)


def _by_path(
    types: Iterable[Descriptor], above: tuple[int, ...]
) -> Iterator[tuple[tuple[int, ...], Descriptor]]:
    for index, each in enumerate(types):
        yield (*above, index), each
        yield from _by_path(each.nested_types, (*above, index))


def _split_indexes(payload: bytes) -> tuple[tuple[int, ...], bytes]:
    """Which of the file's messages this is, and its bytes."""
    scanner = Scanner(payload, MAX_DEPTH)
    length = scanner.zigzag()
    if length > MAX_DEPTH:
        raise ValueError("too many message indexes")
    return tuple(scanner.zigzag() for _ in range(length)), payload[scanner.position :]


def _message_converter(descriptor: Descriptor, converters: dict[Descriptor, Convert]) -> Convert:
    fields = [
        (field.name, field.has_presence and not field.has_default_value, _field(field, converters))
        for field in descriptor.fields
    ]
    finish = _WELL_KNOWN.get(descriptor.full_name)

    def convert(message: Any) -> Any:
        record: dict[str, Any] = {}
        for name, optional, convert_field in fields:
            if optional and not message.HasField(name):
                record[name] = None
            elif convert_field:
                record[name] = convert_field(getattr(message, name))
            else:
                record[name] = getattr(message, name)
        return finish(record) if finish else record

    return convert


def _field(field: FieldDescriptor, converters: dict[Descriptor, Convert]) -> Convert | None:
    inner = field.message_type
    if inner and inner.GetOptions().map_entry:
        value = _item(inner.fields_by_name["value"], converters) or (lambda value: value)
        # Sorted, because the library's order differs from one process to the next.
        return lambda items: {_key(key): value(items[key]) for key in sorted(items)}
    item = _item(field, converters)
    if field.is_repeated:
        return (lambda items: list(map(item, items))) if item else list
    return item


def _key(key: Any) -> str:
    return str(key).lower() if isinstance(key, bool) else str(key)


def _item(field: FieldDescriptor, converters: dict[Descriptor, Convert]) -> Convert | None:
    if inner := field.message_type:
        return lambda message: converters[inner](message)
    if field.enum_type:
        names = {value.number: value.name for value in reversed(field.enum_type.values)}
        return lambda number: names.get(number, number)
    return _SCALARS.get(field.type)
