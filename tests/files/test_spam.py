"""The spam filter's metadata, server and long ids: files, records and Python agree."""

import csv
import hashlib
import json

import pytest

import streamnb
from streamnb.consumers.records.formats.format import Format
from tests.serving.helpers import processor, records
from tests.spam.samples import mail, stream, trained

ROWS = [
    (text, {"links": i % 5 * (label == "spam"), "country": "NL" if i % 3 else "DE", "new": i < 9})
    for i, (text, label) in enumerate(stream(40))
]
LABELS = [label for _, label in stream(40)]
MESSAGES = [{"text": text, **metadata} for text, metadata in ROWS]
NESTED = [
    {"text": text, "features": metadata, "label": label}
    for (text, metadata), label in zip(ROWS, LABELS, strict=True)
]
FLAT = [{**x, "label": y, "unused": "a"} for x, y in zip(MESSAGES, LABELS, strict=True)]


def write(path, rows):
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
        else:
            file.writelines(json.dumps(row) + "\n" for row in rows)


def payloads(rows):
    return Format().decode([json.dumps(row).encode() for row in rows])


def assert_answers_as(predictions, model, messages):
    found = [record["probabilities"]["spam"] for record in predictions]
    assert found == pytest.approx(model.score_many(messages)[:, 1].tolist(), rel=1e-9)


@pytest.mark.parametrize("model", ["", "--model spam"])
@pytest.mark.parametrize(
    ("name", "rows", "options"),
    [
        ("rows.csv", FLAT, "--columns links,country,new"),
        ("rows.jsonl", FLAT, "--columns links,country,new"),
        ("rows.jsonl", NESTED, ""),
    ],
)
def test_metadata_in_files(cli, tmp_path, name, rows, options, model):
    write(tmp_path / name, rows)
    assert cli(f"train {name} {options} {model} -o trained --json").json["model"] == "spam"
    reference = trained(zip(MESSAGES, LABELS, strict=True))
    assert_answers_as(cli(f"predict trained {name}").records, reference, MESSAGES)
    streamnb.save(reference, "saved")
    assert_answers_as(cli(f"predict saved {name} {options}").records, reference, MESSAGES)


def test_other_columns_are_no_metadata_unless_asked_for(cli, tmp_path):
    write(tmp_path / "rows.csv", FLAT)
    cli("train rows.csv -o trained")
    texts = [text for text, _ in ROWS]
    assert_answers_as(cli("predict trained rows.csv").records, trained(stream(40)), texts)


def test_features_beside_a_text_or_an_email_in_a_record():
    serving, reference = processor("spam"), trained(zip(MESSAGES, LABELS, strict=True))
    assert not serving.learn(payloads(NESTED)).refusals
    asked = [{"email": mail("hi").decode(), "features": {"links": 4}}, NESTED[0]]
    expected = [{"email": mail("hi"), "links": 4}, MESSAGES[0]]
    assert_answers_as(records(serving.predict(payloads(asked))), reference, expected)
    assert reference.score_one(expected[0]) > reference.score_one(mail("hi"))


def test_the_authserv_id_option(cli, tmp_path):
    header = "Authentication-Results: mx.example.org; spf={}\n\nhi".format
    rows = [{"email": header("fail"), "label": 1}, {"email": header("pass"), "label": 0}]
    write(tmp_path / "mail.jsonl", rows)
    cli("train mail.jsonl --authserv-id mx.example.org -o trained")
    assert streamnb.load("trained").top_features("spam", 1)[0][0] == "auth: spf=fail"
    refused = cli("train texts.csv --model bernoulli --authserv-id mx.example.org -o other")
    assert refused.status == 1
    assert "authserv_id" in refused.err


@pytest.mark.parametrize("length", [1100, 100_000])
def test_a_long_id_is_judged_and_learned_and_its_digest_names_the_prediction(length):
    first, other = "é" * length + "1", "é" * length + "2"
    serving = processor("spam")
    serving.served.model.learn_one("win", "ham", id=first)
    reports = [{"id": id, "text": "win", "label": "spam"} for id in (first, first, other)]
    answers = records(serving.predict_then_learn(payloads(reports)))
    digests = [hashlib.sha256(report["id"].encode()).hexdigest() for report in reports]
    assert [answer["id"] for answer in answers] == [f"sha256:{digest}" for digest in digests]
    assert serving.served.model.class_counts == {"ham": 0, "spam": 2}
