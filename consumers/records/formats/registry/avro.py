"""Avro, read by fastavro."""

import json
import uuid
from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import Any

import fastavro
from fastavro.read import LOGICAL_READERS

from streamnb.consumers.records.formats.registry import values
from streamnb.consumers.records.formats.registry.avro_limits import AvroLimits
from streamnb.consumers.records.formats.registry.values import MICROS, MILLIS, NANOS

Convert = Callable[[Any], Any]

_PLAIN: dict[str, Convert] = {
    "float": values.single,
    "double": values.double,
    "bytes": values.binary,
    "fixed": values.binary,
}
# By logical type, or by the name that Kafka Connect gives the type.
_TIMES: dict[str, Convert] = {
    "date": values.date,
    "time-millis": partial(values.time, MILLIS),
    "time-micros": partial(values.time, MICROS),
    "timestamp-millis": partial(values.timestamp, MILLIS, "Z"),
    "timestamp-micros": partial(values.timestamp, MICROS, "Z"),
    "timestamp-nanos": partial(values.timestamp, NANOS, "Z"),
    "local-timestamp-millis": partial(values.timestamp, MILLIS, ""),
    "local-timestamp-micros": partial(values.timestamp, MICROS, ""),
    "local-timestamp-nanos": partial(values.timestamp, NANOS, ""),
    "io.debezium.time.Date": values.date,
    "io.debezium.time.Time": partial(values.time, MILLIS),
    "io.debezium.time.MicroTime": partial(values.time, MICROS),
    "io.debezium.time.NanoTime": partial(values.time, NANOS),
    "io.debezium.time.Timestamp": partial(values.timestamp, MILLIS, ""),
    "io.debezium.time.MicroTimestamp": partial(values.timestamp, MICROS, ""),
    "io.debezium.time.NanoTimestamp": partial(values.timestamp, NANOS, ""),
}

# A logical type of our own has fastavro convert as it reads, when it knows the branch of a union.
_CONVERTED = "streamnb"


def _convert(value: Any, schema: Any, reader_schema: Any) -> Any:
    return schema["convert"](value)


LOGICAL_READERS.update(
    {f"{type}-{_CONVERTED}": _convert for type in (*_PLAIN, "int", "long", "record")}
)


def avro_reader(text: str, references: dict[str, str]) -> Callable[[bytes], Any]:
    root = json.loads(text)
    if root in ("bytes", {"type": "bytes"}):  # Confluent's serializers write these as they are
        return values.binary
    named: dict[str, Any] = {}
    for reference in references.values():
        fastavro.parse_schema(_rewrite(json.loads(reference)), named)
    # fastavro parses any schema but a record's again at each call.
    fields = [{"name": "value", "type": _rewrite(root)}]
    holder = {"type": "record", "name": "_streamnb", "fields": fields}
    schema: Any = fastavro.parse_schema(holder, named)
    limits = AvroLimits(schema["fields"][0]["type"], named)
    harmless, read_record = limits.harmless_length, fastavro.schemaless_reader

    def read(payload: bytes) -> Any:
        if len(payload) > harmless:
            limits.check(payload)
        stream = BytesIO(payload)
        record: Any = read_record(stream, schema, None)
        if stream.tell() < len(payload):
            raise ValueError("bytes are left over")
        return record["value"]

    return read


def _rewrite(schema: Any) -> Any:
    """With our conversions, and without the defaults, which a writer's schema does not need."""
    if isinstance(schema, list):
        return list(map(_rewrite, schema))
    if isinstance(schema, str):
        schema = {"type": schema}
    type = schema["type"]
    if not isinstance(type, str):
        return _rewrite(type)
    new = {key: schema[key] for key in ("name", "namespace", "symbols", "size") if key in schema}
    new |= {key: _rewrite(schema[key]) for key in ("items", "values") if key in schema}
    if type in ("record", "error"):
        type = "record"
        new["fields"] = [{"name": f["name"], "type": _rewrite(f["type"])} for f in schema["fields"]]
    if convert := _conversion(type, schema):
        new |= {"logicalType": _CONVERTED, "convert": convert}
    needs_more = convert or type in ("record", "enum", "array", "map")
    return {"type": type, **new} if needs_more else type


def _conversion(type: str, schema: dict[str, Any]) -> Convert | None:
    logical = schema.get("logicalType") or schema.get("connect.name")
    if type in ("int", "long"):
        return _TIMES.get(str(logical))
    if type in ("bytes", "fixed") and logical == "decimal":
        return partial(values.decimal, int(schema.get("scale", 0)))
    if type == "fixed" and logical == "uuid" and schema["size"] == 16:
        return lambda data: str(uuid.UUID(bytes=data))
    if type == "record" and logical == "io.debezium.data.VariableScaleDecimal":
        return lambda parts: values.decimal(parts["scale"], parts["value"].encode("latin-1"))
    return _PLAIN.get(type)
