"""What goes into a prediction, and which topics it goes to."""

import json
import re

import pytest

from tests.kafka.processes import only_error
from tests.kafka.stream import learn_and_stop, make_events, source_of


def records_by_source(stream, topic):
    return {
        source_of(json.loads(record.value())): (record.key(), record.value(), record.headers())
        for record in stream.records(topic)
    }


@pytest.mark.both_clients
def test_routed_copies_have_the_kept_fields_and_headers(stream):
    flagged, everything = f"{stream.name}.flagged", f"{stream.name}.all"
    routes = f"spam={flagged}", f"spam={everything}", f"ham={everything}"
    kept = "--keep", "text", "--keep-headers", "tenant", "--top-k", 1
    worker = stream.run(*kept, *(f"--route={route}" for route in routes))
    stream.send_labels(100)
    stream.settle()
    stream.succeed("rebuild")
    worker.wait_for_log("Switched to generation 1")
    events, headers = make_events(50), [("tenant", b"a"), ("secret", b"b"), ("b3", b"c")]
    stream.send(stream.topics.events, [{}, *events], headers=headers)
    stream.settle()
    answers = records_by_source(stream, stream.topics.predictions)
    answers = {at: each for at, each in answers.items() if at[0] == stream.topics.events}
    assert records_by_source(stream, everything) == answers
    spam = {at: each for at, each in answers.items() if json.loads(each[1])["prediction"] == "spam"}
    assert records_by_source(stream, flagged) == spam and 0 < len(spam) < len(answers) == 50
    texts = {event["id"]: event["text"] for event in events}
    for _, value, copied in answers.values():
        prediction = json.loads(value)
        assert copied == [("tenant", b"a"), ("b3", b"c")]
        assert prediction["input"] == {"text": texts[prediction["id"]]}
        assert list(prediction["probabilities"]) == [prediction["prediction"]]
        assert prediction["model"]["name"] == stream.name


@pytest.mark.both_clients
def test_a_backlog_on_several_partitions_is_answered_record_by_record(stream):
    events, flagged = stream.topics.events, f"{stream.name}.flagged"
    learn_and_stop(stream, 100, "--partitions", 4)
    rows = [row if n % 7 else {"id": row["id"]} for n, row in enumerate(make_events(300))]
    stream.send(events, rows)
    worker = stream.run("--route", f"spam={flagged}")
    stream.settle()
    keys = {(events, r.partition(), r.offset()): r.key() for r in stream.records(events)}
    assert len({partition for _, partition, _ in keys}) == 4
    answers = records_by_source(stream, stream.topics.predictions)
    answers = {at: each for at, each in answers.items() if at[0] == events}
    refused = {
        (events, int(error["source_partition"]), int(error["source_offset"])): error["key"]
        for error in stream.errors()
    }
    assert {at: key for at, (key, _, _) in answers.items()} | refused == keys
    assert set(refused.values()) == {row["id"].encode() for row in rows[::7]}
    assert all(json.loads(value)["id"].encode() == key for key, value, _ in answers.values())
    spam = {at: each for at, each in answers.items() if json.loads(each[1])["prediction"] == "spam"}
    assert records_by_source(stream, flagged) == spam != {}
    logged = re.search(r"Sent \S+\[(\d)\] offset (\d+)", worker.log)
    assert (events, int(logged[1]), int(logged[2])) in refused


def test_on_a_shared_topic_only_events_are_routed_by_their_verdict(stream):
    labels, unsure = stream.topics.labels, f"{stream.name}.unsure"
    stream.create(unsure, cleanup_policy="compact")
    stream.run("--events-topic", labels, "--route", f"unsure={unsure}", model="spam")
    stream.send_labels(4)
    (event,) = stream.produce(labels, [(None, b'{"text": "w1"}')])
    stream.send_labels(4)
    stream.settle()
    assert {each["verdict"] for each in stream.predictions()} == {"unsure"}
    assert list(records_by_source(stream, unsure)) == [event]


def test_a_prediction_that_its_kept_headers_make_too_large_is_not_routed(stream):
    flagged = f"{stream.name}.flagged"
    stream.create(flagged, max_message_bytes=3000)
    stream.run("--keep-headers", "*", "--route", f"spam={flagged}", "--partitions", 1)
    stream.send_labels(100)
    stream.settle()
    for size in 10, 3000, 20:
        stream.send(stream.topics.events, [{"text": "w1 w2"}], headers=[("any", b"x" * size)])
    stream.assert_nothing_lost()
    assert [(e["reason"], e["source_offset"]) for e in stream.errors()] == [("too_large", "1")]
    assert [len(record.headers()[0][1]) for record in stream.records(flagged)] == [10, 20]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--route spam={name}.events", "the model's events topic"),
        ("--route spam={name}.snapshots", "the model's snapshots topic"),
        ("--route fraud=out", "answers only spam, ham, unsure"),
        ("--route c=out --model multinomial --classes a,b", "answers only a, b"),
        ("--route spam=a/b", "cannot name a topic"),
        ("--route spam", "OUTCOME=TOPIC"),
        ("--keep a,,b", "--keep takes names"),
        ("--start yesterday", "--start takes earliest"),
        ("--start 2999-01-01", "in the future"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing_behind(stream, flags, said):
    assert said in only_error(stream.command("run", *flags.format(name=stream.name).split()))
    assert not stream.partitions(stream.topics.snapshots)
