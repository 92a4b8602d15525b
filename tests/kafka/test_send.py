"""`streamnb send`: from a file to the topics."""

import json

import streamnb
from tests.corpora import corpus_path, corpus_rows
from tests.kafka.processes import only_error
from tests.kafka.stream import assert_learned_once, make_labels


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
    for label, mail in mails.items():
        (stream.folder / f"{label}.eml").write_bytes(mail)
        reference.learn_one(mail, label)
    stream.run(model="spam")
    stream.succeed("send", "--spam", "spam.eml", "--ham", "ham.eml", cwd=stream.folder)
    stream.inputs.add((stream.topics.labels, 0, 1))
    stream.settle()
    assert dict(stream.export().top_features("spam", 99)) == dict(
        reference.top_features("spam", 99)
    )


def test_a_row_too_large_for_the_topic_is_reported_with_its_line(stream):
    rows = [*make_labels(2), {"text": "x" * 2_000_000, "label": "ham"}]
    result = stream.command("send", write_lines(stream, rows))
    assert "line 3" in result.stderr
    assert len(stream.records(stream.topics.labels)) == 2


def test_a_missing_file(stream):
    assert "nowhere.csv" in only_error(stream.command("send", "nowhere.csv"))
