"""Keeps from Protobuf's parser a record that is too deep or has too many values."""

from google.protobuf.descriptor import Descriptor, FieldDescriptor

from streamnb.consumers.records.formats.registry.limits import Scanner

MAX_DEPTH = 100  # the parser's own, which does not count the outermost message

_VARINT, _FIXED64, _DELIMITED, _GROUP, _END_GROUP, _FIXED32 = range(6)
_F = FieldDescriptor
_WIDTHS = dict.fromkeys([_F.TYPE_DOUBLE, _F.TYPE_FIXED64, _F.TYPE_SFIXED64], 8)
_WIDTHS |= dict.fromkeys([_F.TYPE_FLOAT, _F.TYPE_FIXED32, _F.TYPE_SFIXED32], 4)
_CONTINUATIONS = bytes(range(128, 256))


def check(payload: bytes, descriptor: Descriptor) -> None:
    _scan(Scanner(payload, MAX_DEPTH), descriptor, len(payload), 0)


def _scan(scanner: Scanner, descriptor: Descriptor | None, end: int, depth: int) -> None:
    """Counts the values of a message, or of a group, which ends at its closing tag."""
    fields = descriptor.fields_by_number if descriptor else {}
    scanner.count(len(fields), depth)
    seen = set()
    while scanner.position < end:
        number, wire_type = divmod(scanner.varint(), 8)
        field = fields.get(number) if number < 1 << 29 else None
        inner = field.message_type if field else None
        scanner.count(not field or number in seen, depth)
        seen.add(number)
        if wire_type == _END_GROUP:
            return
        if wire_type == _GROUP:
            _scan(scanner, inner, end, depth + 1)
        elif wire_type == _VARINT:
            scanner.varint()
        elif wire_type != _DELIMITED:
            scanner.skip({_FIXED64: 8, _FIXED32: 4}[wire_type])
        else:
            length = scanner.varint()
            start = scanner.position
            scanner.skip(length)
            if inner:
                scanner.position = start
                _scan(scanner, inner, start + length, depth + 1)
                scanner.position = start + length
            elif field and field.is_repeated and field.type not in (_F.TYPE_STRING, _F.TYPE_BYTES):
                packed = scanner.payload[start : start + length]
                width = _WIDTHS.get(field.type)
                items = length // width if width else len(packed.translate(None, _CONTINUATIONS))
                scanner.count(items, depth)
