import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.consumers.errors import UserError
from streamnb.consumers.records.emails import email_bytes
from streamnb.consumers.records.formats import json_limits
from streamnb.consumers.records.formats.format import Format
from streamnb.consumers.records.formats.json_limits import MAX_DEPTH, MAX_VALUES
from streamnb.consumers.records.message import Message, Refusal
from streamnb.consumers.records.schema import Schema


def nested(depth):
    return b'{"text": "secret", "more": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (None, "tombstone"),
        (b"", "not_json"),
        (b"secret", "not_json"),
        (b'{"text": "secret', "not_json"),
        (b'{"text": "secret \xff"}', "not_json"),
        (b'"secret"', "wrong_type"),
        (b'{"text": ["secret"]}', "wrong_type"),
        (b'{"text": "secret", "weight": "secret"}', "wrong_type"),
        (b'{"features": "secret"}', "wrong_type"),
        (b'{"text": "' + b"secret" * 200_000 + b'"}', "too_large"),
        (nested(MAX_DEPTH + 1), "too_deep"),
        (nested(400_000), "too_deep"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_unusable_payload_is_refused_in_its_place_and_never_quoted(payload, reason):
    good = b'{"text": "hi"}'
    before, refusal, after = Format(max_bytes=1_000_000).decode([good, payload, good])
    assert (before.text, refusal.reason, after.text) == ("hi", reason, "hi")
    assert "secret" not in refusal.detail


@pytest.mark.parametrize(
    ("item", "reason"),
    [(b"[],", "too_large"), (b'"",', "too_large"), (b"[", "too_deep"), (b'"[[', "too_deep")],
)
def test_a_huge_structure_is_refused_in_little_memory(item, reason):
    payload = b'{"features": {"a": [' + item * (MAX_VALUES * 5) + b"0]}}"
    tracemalloc.start()
    (refusal,) = Format().decode([payload])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (refusal.reason, peak < 10_000_000) == (reason, True)


def test_commas_in_text_are_not_values():
    (message,) = Format().decode([b'{"text": "%b"}' % (b"," * 2 * MAX_VALUES)])
    assert len(message.text) == 2 * MAX_VALUES


@pytest.mark.parametrize("chunk", [1, 2, 3, 7])
def test_strings_and_escapes_are_followed_from_one_chunk_to_the_next(monkeypatch, chunk):
    monkeypatch.setattr(json_limits, "_CHUNK", chunk)
    strings = json.dumps(["\\", '"[', '\\"[', "\\\\", "[", '\\\\"[['] * 3)[1:-1].encode()
    for depth in (MAX_DEPTH, MAX_DEPTH + 1):
        refusal = json_limits.refuse_structure(b"[" * 200 + strings + b"," + b"[" * (depth - 200))
        assert (refusal is None) == (depth == MAX_DEPTH)


def test_brackets_in_text_and_wide_json_are_not_depth():
    wide = json.dumps({"text": '\\"[{' * 1000, "more": [[]] * 1000}).encode()
    assert all(isinstance(each, Message) for each in Format().decode([wide, nested(MAX_DEPTH)]))


@pytest.mark.parametrize(
    ("schema", "payload"),
    [
        (
            Schema({"text": "body", "label": "class"}),
            {"body": "hi", "class": 1, "id": 7, "text": 0},
        ),
        (Schema({"text": "label", "label": "text"}), {"label": "hi", "text": 1, "id": 7}),
        (Schema({"text": "email"}), {"email": "hi", "label": 1, "id": 7}),
        (Schema({"text": "email.body"}), {"email": {"body": "hi"}, "label": 1, "id": 7}),
        (
            Schema({"text": "payload.body", "label": "payload.meta.y", "id": "key-1"}),
            {"payload": {"body": "hi", "meta": {"y": 1}}, "key-1": 7},
        ),
    ],
)
def test_fields_are_found_under_the_names_given(schema, payload):
    message, empty = Format(schema).decode([json.dumps(payload).encode(), b"{}"])
    assert (message.text, message.label, message.id, message.email) == ("hi", 1, 7, None)
    assert empty.text is None
    assert Format(schema).decode([Format(schema).encode(message).value])[0].text == "hi"


def test_a_null_object_is_like_a_missing_one():
    decoder = Format(Schema({"label": "review.label"}))
    assert decoder.decode([b'{"text": "hi", "review": null}']) == [Message("hi")]


@pytest.mark.parametrize(
    "schema", [Schema({"text": "a", "label": "a.b"}), Schema({"text": "a..b"})]
)
def test_field_names_that_cannot_work_are_refused(schema):
    with pytest.raises(UserError, match="field"):
        Format(schema)


@given(st.lists(st.binary(max_size=30) | st.text('{}[]":,\\1 text', max_size=30).map(str.encode)))
def test_any_bytes_become_a_message_or_a_refusal(payloads):
    decoded = Format().decode(payloads)
    assert len(decoded) == len(payloads)
    assert all(isinstance(each, Message | Refusal) for each in decoded)


@pytest.mark.parametrize(
    ("charset", "body"),
    [("utf-8", "café"), ("utf-8", "免费"), ("iso-8859-1", "café"), ("koi8-r", "привет")],
)
def test_an_email_gives_the_same_bytes_as_text_and_as_latin_1(charset, body):
    text = f"Content-Type: text/plain; charset={charset}\n\n{body}"
    raw = text.encode(charset)
    assert email_bytes(text) == email_bytes(raw.decode("latin-1")) == raw


@pytest.mark.parametrize("charset", ["nonsense", "hex", "us-ascii", "punycode", "utf-16"])
def test_text_that_its_charset_cannot_carry_is_read_as_utf_8(charset):
    text = f"Content-Type: text/plain; charset={charset}\n\n免费"
    assert email_bytes(text) == text.encode()


@given(
    st.sampled_from([b"", b"charset=utf-8\n", b"charset=koi8-r\n", b"data:message/rfc822;base64,"]),
    st.binary(),
)
def test_any_email_comes_back_from_json_byte_for_byte(start, rest):
    format = Format()
    (message,) = format.decode([format.encode(Message(email=start + rest)).value])
    assert email_bytes(message.email) == start + rest
