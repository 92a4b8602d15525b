"""What each type becomes, and that no bytes crash or hang a decoder."""

import base64
import datetime
import functools
import io
import json
import math
import random
import tracemalloc
import uuid
from decimal import Decimal

import fastavro
import numpy as np
import pytest

from streamnb.consumers.records.formats.json_limits import MAX_VALUES
from streamnb.consumers.records.formats.registry import limits, values
from streamnb.consumers.records.formats.registry.client import WriterSchema
from streamnb.consumers.records.formats.registry.decoders import compile_decoder
from streamnb.consumers.records.message import Reason, Refusal
from tests.kafka.registry.writers import logical, message_class, record

MOMENT = datetime.datetime(2024, 2, 29, 13, 5, 9, 120_000, datetime.UTC)
ID = uuid.UUID(int=7)
LIST = record("Link", next=["null", "Link"])


def connect(type, name):
    return {"type": type, "connect.name": f"io.debezium.{name}"}


# The type, what is written, and what is read.
AVRO = [
    ("long", -(2**63), -(2**63)),
    ("boolean", True, True),
    ({"type": "string", "avro.java.string": "String"}, "é", "é"),
    ("float", 12.8, 12.8),
    ("double", math.nan, None),
    (["null", "float"], -math.inf, None),
    ("bytes", b"\xff\0", "ÿ\0"),
    ({"type": "fixed", "name": "Two", "size": 2}, b"ab", "ab"),
    ({"type": "enum", "name": "Colour", "symbols": ["RED", "BLUE"]}, "BLUE", "BLUE"),
    (["null", "string", logical("int", "date")], MOMENT.date(), "2024-02-29"),
    (["null", record("Inner", size="float")], {"size": 0.1}, {"size": 0.1}),
    ({"type": "array", "items": ["null", "float"]}, [0.1, None], [0.1, None]),
    ({"type": "map", "values": "bytes"}, {"a": b"b"}, {"a": "b"}),
    (LIST, {"next": {"next": None}}, {"next": {"next": None}}),
    (logical("bytes", "decimal", precision=9, scale=2), Decimal("-12.80"), -12.8),
    (logical("fixed", "decimal", name="Code", size=4, precision=9), Decimal(5411), 5411),
    (logical("string", "uuid"), ID, str(ID)),
    (logical("fixed", "uuid", name="Id", size=16), ID.bytes, str(ID)),
    (logical("int", "date"), 2**31 - 1, None),
    (logical("int", "time-millis"), MOMENT.time(), "13:05:09.120"),
    (logical("long", "time-micros"), 1, "00:00:00.000001"),
    (logical("long", "timestamp-millis"), MOMENT, "2024-02-29T13:05:09.120Z"),
    (logical("long", "timestamp-micros"), -(10**6), "1969-12-31T23:59:59Z"),
    (logical("long", "timestamp-nanos"), 1, "1970-01-01T00:00:00.000000001Z"),
    (logical("long", "timestamp-millis"), 2**63 - 1, None),
    (logical("long", "local-timestamp-millis"), 1000, "1970-01-01T00:00:01"),
    (logical("long", "unheard-of"), 5, 5),
    (connect("int", "time.Date"), 1, "1970-01-02"),
    (connect("long", "time.MicroTimestamp"), 1500, "1970-01-01T00:00:00.001500"),
    (
        record("Scaled", scale="int", value="bytes")
        | connect("record", "data.VariableScaleDecimal"),
        {"scale": 1, "value": b"\xff"},
        -0.1,
    ),
]
ALL_AVRO = record("All", **{f"f{n}": type for n, (type, _, _) in enumerate(AVRO)})

PROTOBUF = [
    ("int32", None, 0),
    ("string", None, ""),
    ("bool", None, False),
    ("Colour", None, "RED"),
    ("optional int32", None, None),
    ("optional int32", 0, 0),
    ("All", None, None),
    ("google.protobuf.Int32Value", None, None),
    ("google.protobuf.Int32Value", {}, 0),
    ("uint64", 2**64 - 1, 2**64 - 1),
    ("float", 12.8, 12.8),
    ("double", math.nan, None),
    ("bytes", b"\xff", "ÿ"),
    ("Colour", 1, "BLUE"),
    ("Colour", 9, 9),
    ("repeated float", [0.1], [0.1]),
    ("repeated sint64", [-1, 300], [-1, 300]),
    ("map<bool, Colour>", {True: 1}, {"true": "BLUE"}),
    ("google.protobuf.Timestamp", {"seconds": 1, "nanos": 10**8}, "1970-01-01T00:00:01.100Z"),
    ("google.protobuf.Duration", {"seconds": -1, "nanos": -5 * 10**8}, -1.5),
    ("google.protobuf.Struct", {"a": [1.5, None, False]}, {"a": [1.5, None, False]}),
    ("google.type.Date", {"year": 2024, "month": 2, "day": 29}, "2024-02-29"),
    ("google.type.TimeOfDay", {"hours": 13, "minutes": 5, "seconds": 9}, "13:05:09"),
    ("google.type.Decimal", {"value": "12.80"}, 12.8),
    (
        "google.type.Money",
        {"currency_code": "EUR", "units": 12, "nanos": 8 * 10**8},
        {"currency_code": "EUR", "amount": 12.8},
    ),
    ("confluent.type.Decimal", {"value": b"\x05\0", "scale": 2}, 12.8),
    ("confluent.type.Decimal", {"value": b"\1", "scale": -(2**31)}, None),
]
IMPORTS = [f"google/protobuf/{name}" for name in ("wrappers", "timestamp", "duration", "struct")]
IMPORTS += [f"google/type/{name}" for name in ("date", "timeofday", "decimal", "money")]
ALL_PROTO = (
    'syntax = "proto3"; {} enum Colour {{ RED = 0; BLUE = 1; }} message All {{ {} }}'.format(
        "".join(f'import "{name}.proto";' for name in [*IMPORTS, "confluent/type/decimal"]),
        "".join(f"{type} f{n} = {n + 1};" for n, (type, _, _) in enumerate(PROTOBUF)),
    )
)
TREE = """syntax = "proto2"; message Tree {
    optional Tree child = 1; repeated Tree children = 2; repeated bool flags = 3 [packed = true];
    optional int32 size = 4 [default = 5]; optional string name = 5;
    optional group Leaf = 6 { optional int32 age = 1; } }"""


@functools.cache
def decoder(type, text):
    return compile_decoder(WriterSchema(7, type, text, {}))


def avro(schema):
    return decoder("AVRO", json.dumps(schema))


def column(table, index):
    return {f"f{n}": row[index] for n, row in enumerate(table)}


def avro_bytes(schema, value):
    stream = io.BytesIO()
    fastavro.schemaless_writer(stream, schema, value)
    return stream.getvalue()


def nested(tag, payload):
    return tag + avro_bytes("long", (len(payload) >> 1) ^ -(len(payload) & 1)) + payload


@functools.cache
def sample(type):
    """A decoder, and bytes that it reads."""
    if type == "AVRO":
        return avro(ALL_AVRO), avro_bytes(ALL_AVRO, column(AVRO, 1))
    if type == "JSON":
        return decoder(type, "{}"), b'{"a": [1.5, NaN, {"b": "\\u00e9"}], "c": true}'
    message = message_class(ALL_PROTO, "All")(**column(PROTOBUF, 1))
    return decoder(type, ALL_PROTO), b"\0" + message.SerializeToString(deterministic=True)


@pytest.mark.parametrize(
    "type, expected",
    [
        ("AVRO", column(AVRO, 2)),
        ("PROTOBUF", column(PROTOBUF, 2)),
        ("JSON", {"a": [1.5, None, {"b": "é"}], "c": True}),
    ],
)
def test_every_type_becomes_plain_data(type, expected):
    decode, payload = sample(type)
    assert json.dumps(decode(payload), indent=0) == json.dumps(expected, indent=0)


def test_a_schema_of_only_bytes_has_no_length():
    assert avro("bytes")(b"k1") == "k1"


def test_a_serialized_protobuf_schema_reads_as_its_text_does():
    serialized = message_class(ALL_PROTO, "All").DESCRIPTOR.file.serialized_pb
    decode = decoder("PROTOBUF", base64.b64encode(serialized).decode())
    assert decode(sample("PROTOBUF")[1]) == column(PROTOBUF, 2)


def test_proto2_has_defaults_groups_and_unchecked_strings():
    decode = decoder("PROTOBUF", TREE)
    tree = decode(b"\0\x33\x08\x02\x34")
    assert (tree["size"], tree["name"], tree["leaf"]) == (5, None, {"age": 2})
    assert decode(b"\0\x2a\1\xff").reason == Reason.UNDECODABLE


def test_a_float_is_the_decimal_that_numpy_prints():
    bits = np.random.default_rng(0).integers(0x00800000, 0x7F800000, 5000, np.uint32)
    for number in [*bits.view(np.float32), np.finfo(np.float32).max, np.float32(0)]:
        assert values.single(float(number)) == float(str(number))


@pytest.mark.parametrize(
    "type, text, cause",
    [
        ("AVRO", '{"type": "record"', "Avro schema 7 cannot be used"),
        ("AVRO", json.dumps(record("A", b="Missing")), "Missing"),
        ("PROTOBUF", 'syntax = "proto3"; message A { Missing b = 1; }', '"Missing" is not defined'),
        ("PROTOBUF", 'syntax = "proto3"; import "../a.proto";', "../a.proto"),
        ("XML", "<a/>", "is not Avro, Protobuf or JSON Schema"),
    ],
)
def test_a_schema_that_cannot_be_used_refuses_its_records(type, text, cause):
    refusal = decoder(type, text)(b"\0")
    assert (refusal.reason, cause in refusal.detail) == (Reason.UNDECODABLE, True), refusal


def test_bytes_that_do_not_fit_are_refused_and_not_quoted():
    misfit = Refusal(Reason.UNDECODABLE, "the bytes do not fit Avro schema 7")
    for payload in b"", b"\2a!", b"\4a", b"\2\xff", b"\1a", avro_bytes("long", 2**62):
        assert avro("string")(payload) == misfit
    for payload in b"", b"\2\2", b"\1", b"\xfe" * 20, b"\0\x0a\x7f":
        assert decoder("PROTOBUF", TREE)(payload).reason == Reason.UNDECODABLE


def test_the_depth_limits_are_exact():
    def tree(depth):
        return b"\0" + functools.reduce(
            lambda inner, _: nested(b"\n", inner), range(depth - 1), b""
        )

    lists = record("Lists", more={"type": "array", "items": ["null", "Lists"]})
    for decode, deepest, too_deep in [
        (avro(LIST), b"\2" * 31 + b"\0", b"\2" * 32 + b"\0"),
        (avro(lists), b"\2\2" * 15 + b"\0" * 16, b"\2\2" * 16 + b"\0" * 17),
        (decoder("PROTOBUF", TREE), tree(101), tree(102)),
        (decoder("JSON", "{}"), b'{"a":' * 255 + b"{}" + b"}" * 255, b"[" * 257 + b"]" * 257),
    ]:
        assert isinstance(decode(deepest), dict)
        assert decode(too_deep).reason == Reason.TOO_DEEP


def doubling(levels):
    """A short schema, of which no bytes at all are 2 ** levels values."""
    schema = record("R0")
    for level in range(1, levels):
        schema = record(f"R{level}", a=schema, b=f"R{level - 1}")
    return schema


def array(items):
    return {"type": "array", "items": items}


@pytest.mark.slow
@pytest.mark.parametrize(
    "type, schema, payload",
    [
        ("AVRO", array("null"), avro_bytes("long", 2**60)),
        ("AVRO", array(record("Empty")), avro_bytes("long", -(2**60)) + b"\0"),
        ("AVRO", array(array("null")), b"\x7e" + (avro_bytes("long", 500_000) + b"\0") * 63),
        ("AVRO", array("boolean"), avro_bytes("long", MAX_VALUES + 1) + b"\0" * (MAX_VALUES + 2)),
        ("AVRO", doubling(30), b""),
        ("PROTOBUF", TREE, b"\0" + b"\x12\0" * 200_000),
        ("PROTOBUF", TREE, b"\0" + nested(b"\x1a", b"\1" * MAX_VALUES)),
    ],
    ids=["nulls", "empty records", "arrays", "booleans", "doubling", "messages", "packed"],
)
def test_too_many_values_are_refused_before_they_are_built(type, schema, payload, monkeypatch):
    decode = avro(schema) if type == "AVRO" else decoder(type, schema)
    assert decode(payload).reason == Reason.TOO_LARGE
    monkeypatch.setattr(limits, "MAX_VALUES", 10_000)  # tracing is slow
    tracemalloc.start()
    try:
        decode(payload)
        assert tracemalloc.get_traced_memory()[1] < 3 * len(payload) + 100_000
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_large_records_within_the_limits_are_read():
    assert avro(array("null"))(avro_bytes("long", 1000) + b"\0") == [None] * 1000
    assert avro(array("int"))(b"\3\4\2\4\0") == avro(array("int"))(b"\4\2\4\0") == [1, 2]
    decode, payload = sample("PROTOBUF")
    long = decode(payload + nested(b"\x12", b"a" * MAX_VALUES))
    assert long == column(PROTOBUF, 2) | {"f1": "a" * MAX_VALUES}


@pytest.mark.slow
@pytest.mark.parametrize("type", ["AVRO", "flat AVRO", "PROTOBUF", "JSON"])
def test_any_bytes_give_plain_data_or_a_refusal(type):
    if type == "flat AVRO":  # which, having no recursion, goes to fastavro unscanned
        table = [row for row in AVRO if row[0] is not LIST]
        schema = record("Flat", **column(table, 0))
        decode, good = avro(schema), avro_bytes(schema, column(table, 1))
    else:
        decode, good = sample(type)
    chance, outcomes = random.Random(0), set()
    for _ in range(5000):
        payload = bytearray(good)
        for _ in range(chance.randint(1, 3)):
            start, noise = chance.randrange(len(payload) + 1), chance.randbytes(1)
            pieces = [noise, noise, b"", b"\xfe" + b"\xff" * 7 + b"\x7f", b"\xff" * 12, noise * 9]
            payload[start : start + chance.choice([0, 1, 1, 1, 8])] = chance.choice(pieces)
        result = decode(bytes(payload))
        outcomes.add(isinstance(result, Refusal))
        if not isinstance(result, Refusal):
            assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert outcomes == {True, False}
