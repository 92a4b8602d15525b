import json

import msgspec
import pytest

from streamnb.consumers.records.formats.format import Format
from streamnb.consumers.records.joined import JoinedRecords
from streamnb.consumers.records.message import Message, Reason
from streamnb.consumers.records.predictions import encode_lines
from streamnb.consumers.records.schema import Schema
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.processor import Processor
from streamnb.consumers.serving.spec import ModelSpec

OWN = b'"label": "own", "replaces": "older"'
HEADERS = [("label", b"own"), ("replaces", b"older"), ("y", b"own"), ("shop", b"s1")]
NESTED = {"features": "tx", "label": "tx.y", "id": "tx.id"}
EVENTS = {
    "usual": (Schema(), None, b'{"id": 7, "text": "a b", "other": [NaN, 1e999], %s}' % OWN),
    "framed": (Schema(), None, b'\0\0\0\0\1{"id": 7, "text": "a b", %s}' % OWN),
    "flat": (Schema(columns=["a", "@header:shop"]), None, b'{"id": 7, "A": 1, %s}' % OWN),
    "key as a feature": (Schema(columns=["a", "@key"]), None, b'{"id": 7, "a": 1}'),
    "replaces as a feature": (Schema(columns=["replaces"]), None, b'{"id": 7, %s}' % OWN),
    "nested": (Schema(NESTED), None, b'{"tx": {"id": 7, "a": 1, "y": "own"}}'),
    "dots in a name": (Schema(NESTED), None, b'{"tx": {"id": 7, "a": 1}, "tx.y": "own"}'),
    "no place": (Schema({"label": "y.z"}), None, b'{"id": 7, "text": "a", "y": 3}'),
    "envelope": (Schema(unwrap="p.q"), None, b'{"p": {"q": {"id": 7, "text": "a", %s}}}' % OWN),
    "no envelope": (Schema(unwrap="p.q"), None, b'{"id": 7, "text": "a"}'),
    "header": (Schema({"label": "@header:y", "id": "@key"}), b"7", b'{"text": "a"}'),
    "text": (Schema(value_format="text"), b"7", b'{"text": "a"}'),
    "mail": (Schema(value_format="mail"), b"7", b"Subject: hi\n\n\xff"),
}


@pytest.mark.parametrize("replaces", [None, 0])
@pytest.mark.parametrize("keep", [(), ["*"]])
@pytest.mark.parametrize("name", EVENTS)
def test_a_joined_record_is_its_event_with_the_late_label(name, keep, replaces):
    schema, key, value = EVENTS[name]
    joined, format = JoinedRecords(schema), Format(schema, keep)
    assert joined.ids([value], [key], [HEADERS]) == ["7"]
    record = joined.labelled(key, value, HEADERS, "7", 1, replaces)
    event, late = format.decode([value, record.value], [key, record.key], [HEADERS, record.headers])
    expected = msgspec.structs.replace(event, label=1, replaces=replaces, joined=True)
    for part in Message.__struct_fields__:
        assert getattr(late, part) == getattr(expected, part), part


def test_an_event_needs_an_id():
    refusals = JoinedRecords(Schema()).ids([b'{"text": "a"}', b'{"id": ""}', b"a"])
    assert [each.reason for each in refusals] == [Reason.NO_ID, Reason.NO_ID, Reason.NOT_JSON]


def test_only_the_prediction_for_a_joined_label_says_so():
    event = b'{"id": 7, "text": "a", "label": "x"}'
    late = JoinedRecords(Schema()).labelled(None, event, None, 7, "y").value
    processor = Processor(ServedModel.build(ModelSpec("multinomial")))
    results = processor.predict_then_learn(Format().decode([event, b"?", late]))
    lines = b"".join(encode_lines(results)).splitlines()
    assert [json.loads(line).get("joined") for line in lines] == [None, True]
