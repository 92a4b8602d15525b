import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.consumers.errors import UserError
from streamnb.consumers.files.json_values import split_values
from streamnb.consumers.records.formats.format import Format
from streamnb.consumers.records.message import Message
from tests.files.reading import messages, plain, read, refused_lines


def test_messages_are_decoded_as_a_worker_decodes_them(tmp_path):
    lines = [
        b'{"id": 1, "text": "hi", "label": "a", "weight": 2}',
        b'{"email": "Subject: x\\n\\nhi", "label": 1}',
        b'{"features": {"age": "41"}, "label": true}',
        b'{"text": 5}',
        b"[" * 5000,
    ]
    assert messages(read(tmp_path, b"\n".join(lines), "in.jsonl")) == plain(Format().decode(lines))


def test_lines_are_numbered_past_blank_and_broken_ones(tmp_path):
    good = '{"Message": "a\u2028b", "CLASS": "x"}'
    batches = list(read(tmp_path, f"\ufeff{good}\r\n\r\n  \r\n{{broken\r\n{good}", "in"))
    assert refused_lines(batches) == [4]
    assert messages(batches)[::2] == [Message("a\u2028b", "x")] * 2


def test_nested_fields_are_listed_and_can_be_named(tmp_path):
    content = '{"payload": {"body": "hi"}, "label": "a"}\n'
    with pytest.raises(UserError, match=r"--text-field.*payload\.body"):
        read(tmp_path, content, "in.jsonl")
    dataset = read(tmp_path, content, "in.jsonl", fields={"text": "payload.body"})
    assert messages(dataset) == [Message("hi", "a")]


def test_flat_objects_are_a_table(tmp_path):
    content = (
        '{"id": 1, "weight": 80, "zip": "01234", "email": "a@example.org", "label": "a"}\n'
        '{"id": 2, "weight": "61.5", "zip": 94110, "email": null, "label": "b"}\n'
    )
    assert messages(read(tmp_path, content, "in.jsonl")) == [
        Message(None, "a", 1, features={"weight": 80, "zip": "01234", "email": "a@example.org"}),
        Message(None, "b", 2, features={"weight": 61.5, "zip": "94110"}),
    ]


def test_nan_is_missing_and_labels_are_one_however_typed(tmp_path):
    content = '{"x": NaN, "s": "a \\" NaN", "label": "Yes"}\n{"x": 1, "label": " yes"}\n'
    dataset = read(tmp_path, content, "in.jsonl")
    found = [(each.features, each.label) for each in messages(dataset)]
    assert found == [({"s": 'a " NaN'}, "Yes"), ({"x": 1}, "Yes")]
    assert "' yes' as 'Yes'" in dataset.notes[0]


def test_a_key_that_first_appears_late_is_a_feature_too(tmp_path):
    content = '{"x": 1, "y2": 2, "label": "a"}\n' * 2500 + '{"late": 3, "label": "b"}\n'
    assert messages(read(tmp_path, content, "in.jsonl"))[-1].features == {"late": 3}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"message": "ok", "data": [{"text": "a", "label": "b"}]}', """jq '.\\["data"\\]'"""),
        ('{\n "rows": [\n  {"text": "a", "label": "b"}\n ]\n}', "inside an object"),
        ('{"text": {"0": "a"}, "label": {"0": "b"}}', "by its columns"),
        ('{"text": ["a"], "label": ["b"]}', "by its columns"),
        ('[{"text": "a", "label": "b"}', "item 1: .* cut off"),
        ('[{"text": "a", "label": "b"},', "item 2: .* not closed"),
        ('[{"text": "a", "label": "b"}, {"text": oops}]', "item 2"),
        ("[" * 100_000, "too deeply"),
        ("[]", "is empty"),
    ],
    ids=lambda each: each[:20],
)
def test_json_that_holds_no_rows_names_the_cause(tmp_path, content, cause):
    with pytest.raises(UserError, match=cause):
        messages(read(tmp_path, content, "in.json"))


def test_a_lone_message_may_hold_a_list_of_objects(tmp_path):
    content = '{"amount": 3, "items": [{"sku": 1}], "label": "a"}'
    assert messages(read(tmp_path, content, "in.json")) == [
        Message(label="a", features={"amount": 3})
    ]


VALUES = st.recursive(
    st.none() | st.floats() | st.integers() | st.text('a"\\[]{}, \né'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("a}"), inner, max_size=3),
    max_leaves=6,
)


OBJECTS = st.dictionaries(st.text("a},{"), VALUES, max_size=2)


@given(st.lists(OBJECTS | VALUES, max_size=6), st.sampled_from([None, 0, 2]), st.integers(1, 99))
def test_an_array_survives_any_cut_into_pieces(values, indent, size):
    text = json.dumps(values, indent=indent)
    pieces = (text[at : at + size] for at in range(0, len(text), size))
    found = [pair for each in split_values(pieces, "in") for pair in zip(*each, strict=True)]
    assert [(n, json.dumps(json.loads(raw))) for n, raw in found] == list(
        enumerate(map(json.dumps, values), 1)
    )


def test_an_array_is_streamed():
    endless = itertools.chain(["["], itertools.repeat('{"text": "a"},' * 100))
    assert len(next(split_values(endless, "in")).values) == 100


def test_columns_inside_objects_are_learned(cli, tmp_path):
    rows = [
        {"tx": {"amount": n % 2 * 50 + n / 10, "country": "NL"}, "label": n % 2} for n in range(40)
    ]
    (tmp_path / "nested.jsonl").write_text("\n".join(map(json.dumps, rows)))
    summary = cli("train nested.jsonl --columns tx.amount,tx.country -o m --json").json
    assert summary["features"] == 2
    found = cli("predict m nested.jsonl").records
    assert [each["prediction"] for each in found] == [row["label"] for row in rows]
