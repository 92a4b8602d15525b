"""`streamnb join` on a real broker."""

import contextlib
import json
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamnb.consumers.errors import WorkerError
from streamnb.consumers.kafka import Joiner, JoinOptions, Topics
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.join import loop
from tests.kafka.administrator import Administrator
from tests.kafka.join.joining import (
    last_labels,
    start_joiner,
    wait_for_labels,
    wait_for_metric,
    write,
)
from tests.kafka.processes import wait_for
from tests.kafka.stream import assert_learned_once, make_labels

HOUR_MS = 3_600_000


def events(*ids):
    return [{"id": id, "text": f"text of {id}"} for id in ids]


def hours_ago(hours):
    return {"timestamp": int(time.time() * 1000 - hours * HOUR_MS)}


@pytest.mark.both_clients
def test_labels_defaults_corrections_and_refusals(stream):
    stream.create(stream.topics.events, 3, message_timestamp_after_max_ms=2**62)
    stream.create(f"{stream.name}.feedback", 2)
    stream.create(stream.topics.labels, 2, max_message_bytes=20_000)
    early = [{"id": "7", "label": "spam", "text": []}, {"id": "x", "label": "a"}]
    write(stream, "feedback", early, **(now := hours_ago(0)))
    write(stream, "feedback", [{"label": "spam"}, {"id": "a"}, {"id": "a", "label": {}}, b"\xff"])
    write(stream, "events", [*events(7, "a", "a"), {"text": "no id"}, b"[" * 5000], **now)
    write(stream, "events", [{"id": "large", "text": "x" * 19_900}])
    write(stream, "events", events("future"), **hours_ago(-600_000))
    joiner = start_joiner(stream, "--window", "2s", "--default-label", "ham")
    wait_for_labels(stream, {"7": "spam", "a": "ham", "future": "ham"})

    write(stream, "feedback", [{"id": "a", "label": "spam"}, {"id": 7, "label": "spam"}])
    wait_for_labels(stream, {"7": "spam", "a": "spam", "future": "ham"})
    wait_for_metric(joiner, 'errors_total{reason="no_event"}', 1)
    wait_for_metric(joiner, 'join_repeats_total{kind="feedback"}', 1)
    wait_for_metric(joiner, 'join_labels_total{kind="correction"}', 1)
    errors = {(each["source_topic"].split(".")[1], each["reason"]) for each in stream.errors()}
    assert errors == {
        *(("events", reason) for reason in ["no_id", "too_deep", "too_large"]),
        *(("feedback", r) for r in ["no_event", "no_id", "no_label", "bad_label", "not_json"]),
    }
    (unmatched,) = [each for each in stream.errors() if each["reason"] == "no_event"]
    assert json.loads(unmatched["value"]) == {"id": "x", "label": "a"}
    records = stream.records(stream.topics.labels)
    assert len({each.partition() for each in records if each.key() == b"a"}) == 1
    wait_for(lambda: joiner.probe("/readyz") == 200, "the joiner to be ready")
    joiner.stop()


def test_no_default_is_given_while_feedback_is_in_an_open_transaction(stream):
    joiner = start_joiner(stream, "--window", "1h", "--default-label", "ham").wait_until_ready()
    producer = stream.producer(
        **{"transactional.id": stream.name, "transaction.timeout.ms": 600_000}
    )
    producer.init_transactions()
    producer.begin_transaction()
    write(stream, "feedback", [{"id": "a", "label": "spam"}], producer=producer, **hours_ago(1.5))
    write(stream, "events", events("a", "b"), **hours_ago(2))
    write(stream, "events", events("recent"))
    wait_for_metric(joiner, 'join_held{kind="unlabelled"}', 3)
    age = joiner.metrics()[name := "streamnb_join_watermark_age_seconds"]
    wait_for(lambda: joiner.metrics()[name] > age + 3, "the watermark to stand still")
    assert last_labels(stream) == {}

    producer.commit_transaction()
    wait_for_labels(stream, {"a": "spam", "b": "ham"})
    assert len(stream.records(stream.topics.labels)) == 2


def test_the_model_is_exact_through_kills_a_freeze_and_rebalances(stream, tmp_path):
    rng, rows = random.Random(0), make_labels(6000)
    worker = stream.run()
    flags = "--window", "3s", "--default-label", "ham"

    def start(number):
        own = [("--client", "confluent"), ("--cache-dir", tmp_path / "cache")][number]
        return start_joiner(stream, *flags, *own)

    joiners = [start(0), start(1)]
    for joiner in joiners:
        joiner.wait_until_ready()
    for step, part in enumerate(rows[first : first + 1500] for first in range(0, 6000, 1500)):
        before = sum(stream.ends(f"{stream.name}.join").values())
        write(stream, "events", [{"id": row["id"], "text": row["text"]} for row in part])
        spam = [{"id": row["id"], "label": "spam"} for row in part if row["label"] == "spam"]
        write(stream, "feedback", spam + rng.sample(spam, 50))
        wait_for(lambda: sum(stream.ends(f"{stream.name}.join").values()) > before, "entries")  # noqa: B023
        victim = joiners[step % 2]
        if step == 2:
            seen = joiners[1].log.count("Partitions: ")
            victim.signal(signal.SIGSTOP)
            joiners[1].wait_for_log("Partitions: ", seen + 1)
            victim.signal(signal.SIGCONT)
        else:
            victim.kill()
            joiners[step % 2] = start(step % 2).wait_until_ready()
    corrected = rng.sample(rows, 300)
    wait_for_labels(stream, {row["id"]: row["label"] for row in rows})
    for row in corrected:
        row["label"] = {"spam": "ham", "ham": "spam"}[row["label"]]
    write(stream, "feedback", [{"id": row["id"], "label": row["label"]} for row in corrected])
    wait_for_labels(stream, {row["id"]: row["label"] for row in rows})

    for joiner in joiners:
        joiner.stop()
    last = stream.records(stream.topics.labels)[-1]
    stream.inputs.add((last.topic(), last.partition(), last.offset()))
    stream.settle()
    assert_learned_once(stream.export(), rows)
    assert stream.errors() == []
    worker.stop()


def test_state_outlasts_the_group_and_added_partitions_and_its_loss_is_noticed(stream):
    log = f"{stream.name}.join"
    stream.create(stream.topics.events)
    write(stream, "events", events("before the start"))
    flags = "--window", "1h", "--partitions", 2, "--start", "latest"
    joiner = start_joiner(stream, *flags).wait_until_ready()
    write(stream, "events", events(*range(20)))
    write(stream, "feedback", [{"id": 0, "label": "spam"}])
    wait_for_labels(stream, {"0": "spam"})
    wait_for_metric(joiner, 'join_held{kind="unlabelled"}', 19)
    joiner.stop()

    Administrator(stream.connection.bootstrap, f"{stream.name}.joiners").delete_group()
    for topic in log, f"{stream.name}.feedback", stream.topics.labels:
        stream.add_partitions(topic, 5)
    feedback = [{"id": id, "label": "spam"} for id in [*range(20), "before the start"]]
    write(stream, "feedback", feedback, producer=stream.producer(), partition=4)
    joiner = start_joiner(stream, *flags)
    wait_for_labels(stream, dict.fromkeys(map(str, range(20)), "spam"))
    wait_for_metric(joiner, 'join_held{kind="feedback"}', 1)
    joiner.stop()
    assert [stream.ends(stream.topics.labels)[number] for number in (2, 3, 4)] == [0, 0, 0]

    def error():
        with pytest.raises(WorkerError) as raised:
            Joiner(stream.connection, stream.topics, JoinOptions(window=3600)).run()
        return str(raised.value)

    stream.remove_records(log)
    assert "Kafka has removed offsets 0 to" in error()
    stream.configure(log, retention_ms=HOUR_MS)
    assert "Set retention.ms=-1" in error()
    stream.delete(log)
    assert f"{log} has been re-created" in error()

    stream.delete(log)
    stream.delete(f"{log}-progress")
    start_joiner(stream, *flags).wait_until_ready()
    write(stream, "events", events("new"))
    write(stream, "feedback", [{"id": "new", "label": "ham"}])
    wait_for_labels(stream, dict.fromkeys(map(str, range(20)), "spam") | {"new": "ham"})


def test_the_broker_killed_and_restarted(stream, broker):
    start_joiner(stream, "--window", "1h", "--session-timeout", 10).wait_until_ready()
    ids = list(map(str, range(5000)))
    write(stream, "events", events(*ids), headers=[("trace", None)])
    write(stream, "feedback", [{"id": id, "label": "spam"} for id in ids[::2]])
    broker.kill()
    broker.start()
    stream.reconnect()
    write(stream, "feedback", [{"id": id, "label": "spam"} for id in ids])
    wait_for_labels(stream, dict.fromkeys(ids, "spam"))
    assert stream.records(stream.topics.labels)[0].headers() == [("trace", None)]


def test_a_transaction_that_hangs_in_the_join_log_is_reported(stream, monkeypatch, caplog):
    monkeypatch.setattr(loop, "_STALL_TIMEOUT", 1)
    options = JoinOptions(window=3600, partitions=1, session_timeout=3)
    joiner = Joiner(stream.connection, stream.topics, options)
    with ThreadPoolExecutor() as pool, contextlib.ExitStack() as stack:
        running = pool.submit(joiner.run)
        stack.callback(joiner.stop)
        wait_for(lambda: joiner.monitor.ready or running.done(), "the joiner")
        config = {"transactional.id": stream.name, "transaction.timeout.ms": 600_000}
        other = stream.producer(**config)
        other.init_transactions()
        other.begin_transaction()
        write(stream, "join", [b"hanging"], producer=other)
        write(stream, "events", events("a"))
        write(stream, "feedback", [{"id": "a", "label": "spam"}])
        wait_for(lambda: "cannot be read past offset 0" in caplog.text, "a warning")
        wait_for(lambda: not joiner.monitor.ready, "the joiner not to be ready")
        other.abort_transaction()
        wait_for_labels(stream, {"a": "spam"})
        wait_for(lambda: joiner.monitor.ready, "the joiner to be ready again")
    running.result()


def test_the_join_log_loses_what_is_done_with(stream):
    flags = "--window", "1s", "--correction-window", "0s", "--default-label", "ham"
    joiner = start_joiner(stream, *flags, "--partitions", 1).wait_until_ready()
    write(stream, "events", events("a", "a", "b"))
    wait_for_labels(stream, {"a": "ham", "b": "ham"})
    with contextlib.closing(Cluster(stream.connection, "test")) as cluster:
        wait_for(lambda: not cluster.span((f"{stream.name}.join", 0)), "an empty join log")
    wait_for_metric(joiner, 'join_held{kind="labelled"}', 0)


def test_a_model_that_comes_later_gives_its_schema_and_classes(stream):
    joiner = start_joiner(stream, "--window", "1h", "--feedback-format", "text").wait_until_ready()
    stream.run("--id-field", "txn", "--classes", "fraud,ok")
    joiner.wait_for_log("Joining", 2)
    write(stream, "events", [{"txn": 1, "text": "one"}])
    stream.produce(f"{stream.name}.feedback", [(b"1", b"FRAUD"), (b"1", b"typo")])
    wait_for(lambda: stream.status()["learned"] == 1, "the label to be learned")
    (record,) = stream.records(stream.topics.labels)
    assert json.loads(record.value())["label"] == "fraud"
    assert [each["reason"] for each in wait_for(stream.errors, "an error")] == ["unknown_label"]
    with pytest.raises(WorkerError, match="--default-label does not suit the model"):
        Joiner(stream.connection, stream.topics, JoinOptions(window=1, default_label="no")).run()


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        ({"events": "a.labels"}, {}, "holds both events and labels"),
        ({}, {"feedback_topic": "a.labels"}, "cannot be the feedback topic"),
        ({}, {"join_topic": "a.feedback"}, "cannot be the join topic"),
        ({}, {"group": "a.workers"}, "Joiners need their own"),
        ({}, {"window": 0}, "--window must be more than 0"),
    ],
)
def test_options_that_cannot_work_are_refused(names, options, message):
    with pytest.raises(WorkerError, match=message):
        Joiner(None, Topics.named("a", **names), JoinOptions(**{"window": 1} | options)).run()
