"""A decoder for each type of schema, which gives data or a refusal."""

from collections.abc import Callable
from typing import Any

from streamnb.consumers.errors import Unavailable
from streamnb.consumers.records.formats.json import JsonParser
from streamnb.consumers.records.formats.registry.avro import avro_reader
from streamnb.consumers.records.formats.registry.client import WriterSchema
from streamnb.consumers.records.formats.registry.limits import PastLimit
from streamnb.consumers.records.formats.registry.protobuf import protobuf_reader
from streamnb.consumers.records.message import Reason, Refusal

Decoder = Callable[[bytes], Any]

_READERS: dict[str, tuple[str, Callable[[str, dict[str, str]], Decoder]]] = {
    "AVRO": ("Avro", avro_reader),
    "PROTOBUF": ("Protobuf", protobuf_reader),
    "JSON": ("JSON", lambda text, references: JsonParser(object).parse_one),
}


def compile_decoder(schema: WriterSchema) -> Decoder:
    if schema.type not in _READERS:
        return _refusing(f"schema {schema.id} is not Avro, Protobuf or JSON Schema")
    name, reader = _READERS[schema.type]
    try:
        read = reader(schema.text, schema.references)
    except Unavailable, MemoryError:
        raise
    except Exception as error:
        return _refusing(f"{name} schema {schema.id} cannot be used: {error!s:.300}")
    misfit = Refusal(Reason.UNDECODABLE, f"the bytes do not fit {name} schema {schema.id}")

    def decode(payload: bytes) -> Any:
        try:
            return read(payload)
        except PastLimit as error:
            return error.args[0]
        except MemoryError, RecursionError:  # another worker might have the room
            raise
        except Exception:  # of many types, and their messages may quote the bytes
            return misfit

    return decode


def _refusing(detail: str) -> Decoder:
    return lambda payload: Refusal(Reason.UNDECODABLE, detail)
