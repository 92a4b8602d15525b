"""`streamnb send`: from a file to the topics."""

import hashlib
import json
import random

import pandas as pd

import streamnb
from tests.corpora import corpus_path, corpus_rows
from tests.kafka.processes import only_error
from tests.kafka.stream import assert_learned_once, make_labels
from tests.spam.samples import PITCH, mail, multipart


def write_lines(stream, rows):
    path = stream.folder / "rows.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_the_sms_file_sent_before_any_worker_runs(stream):
    result = stream.succeed("send", corpus_path("sms.tsv"), "--json")
    assert json.loads(result.stdout)["sent"][stream.topics.labels] == 5574
    stream.inputs.add((stream.topics.labels, 0, 5573))
    stream.run()
    stream.settle()
    assert_learned_once(stream.export(), corpus_rows("sms"))


def test_a_workbook_parquet_and_a_json_array_send_the_same(stream):
    rows = make_labels(3)
    paths = [stream.folder / name for name in ("a.xlsx", "a.parquet", "a.json")]
    frame = pd.DataFrame(rows)
    frame.to_excel(paths[0], engine="xlsxwriter")
    frame.to_parquet(paths[1])
    frame.to_json(paths[2], orient="records")
    stream.succeed("send", *paths, "--partitions", 1)
    assert [json.loads(r.value()) for r in stream.records(stream.topics.labels)] == rows * 3


def test_rows_go_by_their_label_and_are_partitioned_as_other_clients_would(stream):
    rows = make_labels(30)
    stream.succeed("send", write_lines(stream, [*rows, {"text": "hi"}]), "--partitions", 5)
    stream.send(stream.topics.labels, rows)
    places = {(r.key(), r.partition()) for r in stream.records(stream.topics.labels)}
    assert sorted(key for key, _ in places) == sorted(row["id"].encode() for row in rows)
    assert [json.loads(r.value()) for r in stream.records(stream.topics.events)] == [{"text": "hi"}]


def test_events_drops_the_labels_and_messages_take_the_workers_fields(stream):
    stream.run("--text-field", "payload.body")
    stream.succeed("send", write_lines(stream, make_labels(1)), "--events")
    (record,) = stream.records(stream.topics.events)
    assert json.loads(record.value()) == {
        "payload": {"body": make_labels(1)[0]["text"]},
        "id": "m0",
    }
    assert not stream.records(stream.topics.labels)


def test_mail_in_any_encoding_arrives_as_it_was(stream):
    mails = {
        "spam": b"Subject: prix\nContent-Type: text/plain; charset=koi8-r\n\n\xd0\xd2\xc9\xda\n",
        "ham": "Subject: café\nContent-Type: text/plain; charset=utf-8\n\ndéjeuner\n".encode(),
    }
    reference = streamnb.SpamFilter()
    for label, raw in mails.items():
        (stream.folder / f"{label}.eml").write_bytes(raw)
        reference.learn_one(raw, label)
    stream.run(model="spam")
    stream.succeed("send", "--spam", "spam.eml", "--ham", "ham.eml", cwd=stream.folder)
    stream.inputs.add((stream.topics.labels, 0, 1))
    stream.settle()
    assert dict(stream.export().top_features("spam", 99)) == dict(
        reference.top_features("spam", 99)
    )


PHOTO = mail(random.Random(0).randbytes(2_000_000), "image/jpeg; name=a.jpg", encoding="base64")
WITH_PHOTO = multipart(mail(PITCH + " déjà"), PHOTO, headers="Subject: Look\n")


def test_a_mail_with_a_large_photo_is_sent_and_read_as_the_original(stream):
    (stream.folder / "photo.eml").write_bytes(WITH_PHOTO)
    (stream.folder / "note.eml").write_bytes(mail("lunch"))
    stream.succeed("send", "--spam", "photo.eml", "--strict", cwd=stream.folder)
    stream.run(model="spam")
    stream.succeed("send", "--ham", "note.eml", cwd=stream.folder)
    stream.succeed("send", "photo.eml", "--strict", cwd=stream.folder)
    stream.inputs.add((stream.topics.labels, 0, 1))
    stream.settle()
    reference = streamnb.SpamFilter()
    reference.learn_many([WITH_PHOTO, mail("lunch")], ["spam", "ham"])
    learned = dict(stream.export().top_features("spam", 999))
    assert learned == dict(reference.top_features("spam", 999))
    assert "attachment: jpg" in learned
    assert len(stream.records(stream.topics.events)) == 1


def test_other_models_get_the_whole_mail(stream):
    raw = multipart(mail("hi"), mail("secret", "application/zip"))
    (stream.folder / "file.eml").write_bytes(raw)
    stream.run()
    stream.succeed("send", "file.eml", cwd=stream.folder)
    (record,) = stream.records(stream.topics.events)
    assert json.loads(record.value())["email"] == raw.decode()


def test_a_long_id_is_keyed_and_answered_by_its_digest(stream):
    rows = [{"id": "x" * 600_000, "text": "win", "label": label} for label in ("ham", "spam")]
    stream.run(model="spam")
    stream.succeed("send", write_lines(stream, rows), "--strict")
    stream.inputs.add((stream.topics.labels, 0, 1))
    stream.settle()
    digest = "sha256:" + hashlib.sha256(rows[0]["id"].encode()).hexdigest()
    assert [r.key().decode() for r in stream.records(stream.topics.labels)] == [digest] * 2
    assert [prediction["id"] for prediction in stream.predictions()] == [digest] * 2
    assert stream.export().class_counts == {"ham": 0, "spam": 1}


def test_a_row_too_large_for_the_topic_is_reported_with_its_line(stream):
    rows = [*make_labels(2), {"text": "x" * 2_000_000, "label": "ham"}]
    result = stream.command("send", write_lines(stream, rows))
    assert "line 3" in result.stderr
    assert len(stream.records(stream.topics.labels)) == 2


def test_a_missing_file(stream):
    assert "nowhere.csv" in only_error(stream.command("send", "nowhere.csv"))
