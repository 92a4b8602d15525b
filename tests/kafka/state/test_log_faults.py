"""What can happen to the labels topic, and to the group's offsets in it."""

import json
import signal

import pytest

from tests.kafka.processes import only_error, wait_for
from tests.kafka.stream import assert_learned_once, learn_and_stop, make_labels

pytestmark = pytest.mark.both_clients


def transactional(stream):
    producer = stream.producer(**{"transactional.id": stream.name})
    producer.init_transactions()
    return producer


def abort(stream, producer):
    producer.begin_transaction()
    records = [(b"k", json.dumps(row).encode()) for row in make_labels(7, first=10**6)]
    stream.produce(stream.topics.labels, records, producer)
    producer.abort_transaction()


def commit(stream, producer, count):
    producer.begin_transaction()
    stream.send_labels(count, producer=producer)
    producer.commit_transaction()


def test_labels_in_aborted_transactions(stream):
    producer = transactional(stream)
    first = stream.run("--partitions", 2)
    stream.run()
    for round_ in range(6):
        abort(stream, producer)
        commit(stream, producer, 20)
        if round_ == 3:
            first.stop()
    abort(stream, producer)
    stream.assert_nothing_lost()
    assert {prediction["id"] for prediction in stream.predictions()} == {
        row["id"] for row in stream.labels
    }
    wait_for(lambda: stream.status()["lag"]["labels"] == 0, "the markers to be passed")


def test_a_backlog_of_transactions(stream):
    stream.create(stream.topics.labels)
    producer = transactional(stream)
    for _ in range(10):
        commit(stream, producer, 3)
        abort(stream, producer)
    stream.run()
    stream.assert_nothing_lost()
    assert [each["model"]["learned"] for each in stream.predictions()] == list(range(30))


def test_retention_that_removes_only_learned_transactions(stream):
    worker = stream.run()
    commit(stream, transactional(stream), 10)
    partition = stream.topics.labels, 0
    wait_for(lambda: stream.committed().get(partition) == 11, "the marker to be passed")
    worker.stop()
    stream.remove_records(stream.topics.labels)
    stream.run()
    stream.send_labels(10)
    stream.assert_nothing_lost()


def test_group_offsets_reset_to_the_start(stream):
    learn_and_stop(stream, 100)
    scored = stream.status()["accuracy"]
    stream.move_group({(stream.topics.labels, 0): 0})
    stream.run()
    stream.settle()
    assert stream.status()["accuracy"] == scored
    stream.send_labels(10)
    stream.assert_nothing_lost()
    flags = [prediction.get("replayed", False) for prediction in stream.predictions()]
    assert flags == [False] * 100 + [True] * 100 + [False] * 10


def test_group_offsets_moved_past_labels(stream):
    learn_and_stop(stream, 100)
    stream.send_labels(100)
    stream.move_group({(stream.topics.labels, 0): 200})
    stream.run()
    stream.send_labels(10)
    stream.settle()
    assert_learned_once(stream.export(), stream.labels)
    assert stream.predictions()[100]["model"]["learned"] == 200


def test_group_offsets_expired(stream):
    learn_and_stop(stream, 100)
    stream.send_labels(10)
    stream.send_events(10)
    stream.delete_group()
    stream.run()
    stream.assert_nothing_lost()
    assert len(stream.predictions()) == 120


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_events_are_not_answered_again_when_the_groups_offsets_are_gone(stream, end):
    worker = stream.run("--snapshot-interval", 0.2 if end == "kill" else 600)
    stream.send_events(200)
    stream.settle()

    def offsets_are_copied():
        copy = json.loads(stream.snapshot_records().get(b"committed", b'{"offsets": {}}'))
        return sum(copy["offsets"].values()) == 200

    if end == "kill":
        wait_for(offsets_are_copied, "a copy of the offsets")
    getattr(worker, end)()
    wait_for(lambda: stream.status()["workers"] == 0, "the group to be empty")
    stream.delete_group()
    stream.send_events(10)
    stream.run()
    stream.settle()
    assert not stream.unanswered()
    assert len(stream.predictions()) == 210


def expired_events(stream, worker):
    name = f'streamnb_expired_events_total{{topic="{stream.topics.events}"}}'
    return worker.metrics().get(name, 0)


def test_events_that_expire_while_no_worker_runs_are_logged_and_counted(stream):
    worker = stream.run("--partitions", 1)
    stream.send_events(20)
    stream.settle()
    worker.stop()
    stream.send_events(50)
    stream.remove_records(stream.topics.events)
    worker = stream.run().wait_for_log("removed offsets 20 to 69")
    stream.send_events(5)
    stream.settle()
    assert (expired_events(stream, worker), len(stream.predictions())) == (50, 25)


def test_events_that_expire_under_a_running_worker_are_counted(stream):
    worker = stream.run("--partitions", 1, "--session-timeout", 60)
    producer = transactional(stream)
    for _ in range(3):  # these leave gaps in the offsets too
        producer.begin_transaction()
        stream.send(stream.topics.events, [{"text": "w1"}], producer=producer)
        producer.commit_transaction()
    wait_for(lambda: stream.committed().get((stream.topics.events, 0)) == 6, "the markers")
    # The worker judges those gaps just after that commit, and so before this one.
    stream.send_events(1)
    stream.settle()
    worker.signal(signal.SIGSTOP)
    stream.send_events(30_000)
    stream.remove_records(stream.topics.events)
    stream.send_events(10)
    worker.signal(signal.SIGCONT)
    stream.settle()
    missed = len(stream.unanswered())
    wait_for(lambda: expired_events(stream, worker) == missed > 0, "the count of expired events")


def test_labels_removed_by_retention_after_a_snapshot(stream):
    learn_and_stop(stream, 100, "--partitions", 2)
    stream.remove_records(stream.topics.labels)
    stream.run()
    stream.send_labels(10)
    stream.assert_nothing_lost()


def test_labels_removed_by_retention_before_a_snapshot(stream):
    learn_and_stop(stream, 100)
    stream.send(stream.topics.labels, make_labels(50, first=1000))
    stream.remove_records(stream.topics.labels)
    stream.inputs.clear()
    error = stream.start().error()
    assert "offsets 100 to 149" in error and "--accept-gap" in error

    worker = stream.run("--accept-gap")
    stream.send_labels(10)
    stream.settle()
    worker.stop()
    stream.run()  # the gap needs accepting only once
    stream.assert_nothing_lost()


def test_retention_overtaking_a_running_worker(stream):
    worker = stream.run("--session-timeout", 60)
    stream.send_labels(100)
    stream.settle()
    worker.signal(signal.SIGSTOP)
    # More than can answer a fetch that the worker has waiting.
    stream.send(stream.topics.labels, make_labels(30_000, first=1000))
    stream.remove_records(stream.topics.labels)
    stream.send_labels(10)
    worker.signal(signal.SIGCONT)
    assert "--accept-gap" in worker.error()


def test_a_re_created_labels_topic(stream):
    learn_and_stop(stream, 100)
    running = stream.run()
    stream.delete(stream.topics.labels)
    stream.create(stream.topics.labels)
    stream.send_labels(150)  # past the old mark, so only the topic's id tells
    assert "re-created" in running.error() or "lost records" in running.log
    assert "re-created" in stream.start().error()
    assert "--last-snapshot" in only_error(stream.command("export", "-o", stream.folder / "no"))

    rescued = stream.folder / "rescued.model"
    stream.succeed("export", "--last-snapshot", "-o", rescued)
    assert "re-created" in only_error(stream.command("rebuild"))
    stream.succeed("rebuild", "--from", rescued)
    stream.run()
    stream.settle()
    assert_learned_once(stream.export(), stream.labels)
