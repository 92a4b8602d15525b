"""Records that were not made for streamnb, read by a schema."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.consumers.errors import UserError
from streamnb.consumers.records.formats.format import Format
from streamnb.consumers.records.message import Message, Refusal
from streamnb.consumers.records.schema import Schema

TRAINED = Schema.from_layout(
    {
        "fields": {"id": "txn_id", "label": "Fraud"},
        "types": {
            "amount": "number",
            "mcc": "category",
            "card.present": "code",
            "weight": "number",
        },
    }
)
READ = Message(None, 1, "t1", features={"amount": 12.8, "mcc": "5411", "card.present": True})


def decode(schema, record, key=None, headers=None, keep=()):
    value = record if isinstance(record, bytes) else json.dumps(record).encode()
    return Format(schema, keep).decode([value], [key], [headers])[0]


def parts(message):
    return [getattr(message, part) for part in Message.__struct_fields__]


@pytest.mark.parametrize(
    "record",
    [
        {"txn_id": "t1", "Fraud": 1, "amount": 12.8, "mcc": 5411, "card": {"present": True}},
        {"TXN-ID": "t1", "fraud": 1, "Amount": "12.80", "MCC": 5411.0, "card.present": "TRUE"},
        {"id": "t1", "label": 1, "features": {"amount": 12.8, "mcc": 5411, "card.present": True}},
        {"txn_id": "t1", "label": 1, "amount": 12.8, "mcc": "5411", "card": {"present": True}}
        | {"weight": float("nan"), "text": "memo", "email": "a@example.org", "features": 3},
    ],
)
def test_a_trained_models_record_is_the_same_however_it_is_written(record):
    assert parts(decode(TRAINED, record)) == parts(READ)
    wrapped = TRAINED.changed_by(Schema(unwrap="payload.after"))
    for written in record, {"schema": {}, "payload": {"op": "c", "after": record}}:
        assert parts(decode(wrapped, written)) == parts(READ)


def test_a_column_named_weight_is_a_feature_and_a_usual_message_keeps_its_weight():
    flat = decode(TRAINED, {"weight": 70})
    usual = decode(TRAINED, {"weight": 2, "features": {"weight": 70}})
    assert [(each.weight, each.features) for each in (flat, usual)] == [
        (None, {"weight": 70}),
        (2, {"weight": 70}),
    ]


def test_the_id_and_the_label_inside_the_features_are_no_features():
    schema = Schema(
        {"features": "p.after", "id": "p.after.txn", "label": "p.after.y"}, ignore=["z"]
    )
    message = decode(schema, {"p": {"after": {"txn": 7, "y": "a", "x": 1, "z": 2}}})
    assert (message.id, message.label, message.features) == (7, "a", {"x": 1})


def test_keys_and_headers_stand_for_fields():
    fields = {"id": "@key", "label": "@header:y", "weight": "@header:w"}
    schema = Schema(fields, {"@header:n": "number"}, columns=["x", "@header:n"])
    message = decode(schema, {"x": "a"}, b"k1", [("y", b"spam"), ("w", b"2.5"), ("n", b"3")])
    assert parts(message) == parts(
        Message(None, "spam", "k1", 2.5, None, {"x": "a", "@header:n": 3})
    )
    assert decode(schema, {"x": "a"}, (7).to_bytes(8)).id == "0000000000000007"
    assert decode(schema.for_requests(), {"id": 1, "@header:n": 3}).features == {"@header:n": 3}


@pytest.mark.parametrize(
    ("schema", "value", "reason", "cause"),
    [
        (TRAINED, {"amount": "secret"}, "wrong_type", "amount"),
        (TRAINED, {"amount": 1, "txn_id": ["secret"]}, "wrong_type", "$.txn_id"),
        (TRAINED, {"amount" + " " * n: 1 for n in range(30)}, "wrong_type", "ways"),
        (
            Schema(unwrap="payload.after"),
            {"payload": {"after": None}},
            "tombstone",
            "payload.after",
        ),
        (Schema(), b"\0\0\0\0\x07\x0csecret", "not_json", "--schema-registry"),
        (Schema(value_format="text"), b"secret \xff", "undecodable", "UTF-8"),
    ],
)
def test_a_refusal_names_the_cause_and_quotes_no_value(schema, value, reason, cause):
    refusal = decode(schema, value)
    assert (refusal.reason, cause in refusal.detail) == (reason, True)
    assert "secret" not in refusal.detail


def test_nan_is_missing_and_framed_json_needs_no_registry():
    message = decode(Schema(), b'{"text": "NaN \\" NaN", "label": 1, "features": {"a": NaN}}')
    assert (message.text, message.label, message.features) == ('NaN " NaN', 1, {"a": None})
    assert decode(Schema(), b'\0\0\0\0\x07{"text": "hi"}').text == "hi"


def test_kept_fields_are_those_of_the_record_inside_the_envelope():
    schema, record = Schema(unwrap="after"), {"text": "hi", "a": {"b": [1]}}
    assert decode(schema, {"after": record}, b"k", keep=["a.b", "@key", "c"]).kept == {
        "a.b": [1],
        "@key": "k",
        "c": None,
    }
    assert decode(Schema(), record, keep=["*"]).kept == record


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        (Schema(columns=["Fraud"]), "is the label"),
        (Schema({"id": "amount"}), "is the id"),
        (Schema({"id": "@header"}), "@header:NAME"),
        (Schema(value_format="avro"), "needs --schema-registry"),
        (Schema(value_format="text", unwrap="a"), "whole value"),
    ],
)
def test_options_that_cannot_work_are_refused(asked, cause):
    with pytest.raises(UserError, match=cause):
        TRAINED.changed_by(asked)


NAMES = st.sampled_from(
    ["amount", "Amount", "mcc", "card", "present", "features", "txn_id", "label"]
)
SCALARS = st.sampled_from(
    [None, True, 1, 1.0, 2.5, "1", "1_0", "1,234", " a", "", "n/a", [1], 10**30]
)
RECORDS = st.recursive(SCALARS, lambda inner: st.dictionaries(NAMES, inner, max_size=4))
SCHEMAS = st.sampled_from(
    [
        TRAINED,
        Schema(columns=["amount", "card.present"]),
        Schema({"features": "card", "id": "card.txn_id"}, {"mcc": "category"}),
        Schema({"label": "@header:y", "id": "@key"}, columns=["mcc"], unwrap="card"),
    ]
)


@given(SCHEMAS, st.lists(RECORDS, max_size=12))
def test_a_records_message_does_not_depend_on_its_batch_or_on_what_is_kept(schema, records):
    values = [json.dumps(record).encode() for record in records]
    alone = [decode(schema, value) for value in values]
    assert repr(Format(schema).decode(values)) == repr(alone)
    for kept, plain in zip(Format(schema, ["*"]).decode(values), alone, strict=True):
        assert kept == plain if isinstance(plain, Refusal) else parts(kept) == parts(plain)


@given(SCHEMAS, st.dictionaries(NAMES, RECORDS))
def test_a_message_that_is_sent_on_is_read_the_same_again(schema, record):
    message = decode(schema, record, b"k1", [("y", b"a")])
    if isinstance(message, Message):
        key, value, headers = Format(schema).encode(message)
        assert parts(decode(schema, value, key, headers)) == parts(message)


@pytest.mark.parametrize(
    ("kind", "content"), [("text", {"text": "café"}), ("mail", {"email": b"Subject: caf\xe9\n\n"})]
)
def test_a_whole_value_has_its_id_in_the_key_and_its_label_in_a_header(kind, content):
    format, message = Format(Schema(value_format=kind)), Message(label="ham", id="m1", **content)
    key, value, headers = format.encode(message)
    assert (key, headers) == (b"m1", [("label", b"ham")])
    assert value == content.get("email", "café".encode())
    assert parts(format.decode([value], [key], [headers])[0]) == parts(message)
