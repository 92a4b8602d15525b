"""--start: where a group with no offsets begins answering."""

import time
from datetime import UTC, datetime

import pytest

from streamnb.consumers.kafka import ModelSpec, Worker, WorkerOptions
from streamnb.consumers.kafka.state.snapshots import SnapshotTopic
from streamnb.consumers.kafka.worker.loop import Loop
from tests.kafka.processes import wait_for


def send_history(stream, **options):
    """Gives its inputs, which must get no answer."""
    stream.create(stream.topics.labels, 2)
    stream.create(stream.topics.events, 2)
    stream.send_labels(100, **options)
    stream.send(stream.topics.events, [{"id": n, "text": "w1"} for n in range(20)], **options)
    return set(stream.inputs)


def assert_answered_all_but(stream, history):
    stream.settle()
    assert set(stream.answered()) == stream.inputs - history


def start_and_crash(stream, monkeypatch):
    """After everything that comes before joining the group."""
    with monkeypatch.context() as patch:
        patch.setattr(Loop, "run", lambda self: None)
        options = WorkerOptions(model=ModelSpec("multinomial"), start="latest")
        Worker(stream.connection, stream.topics, options).run()


@pytest.mark.both_clients
def test_workers_that_start_together_learn_the_history_and_answer_what_follows(stream):
    history = send_history(stream)
    workers = [stream.start("--start", "latest", *more) for more in ([], ["--exactly-once"])]
    for worker in workers:
        worker.wait_for_log("Ready: a multinomial model that has learned 100 events")
    stream.send_events(20)
    stream.add_partitions(stream.topics.events, 3)
    stream.send(stream.topics.events, [{"text": "w1"}], partition=2, producer=stream.producer())
    assert_answered_all_but(stream, history)
    assert {each["model"]["learned"] for each in stream.predictions()} == {100}


def test_a_crash_before_the_first_commit_skips_nothing_more(stream, monkeypatch):
    history = send_history(stream)
    start_and_crash(stream, monkeypatch)
    assert not stream.committed()
    assert stream.status()["learned"] == 100
    stream.send_labels(10)
    stream.send_events(10)
    stream.run("--start", "latest")
    assert_answered_all_but(stream, history)
    assert stream.status()["learned"] == 110


def test_of_two_starts_the_first_that_was_stored_wins(stream, monkeypatch):
    history = send_history(stream)
    save = SnapshotTopic.save_start

    def save_before_a_rival(self, start):
        save(self, start)
        stream.send_events(10)
        start[stream.topics.events].offsets = stream.ends(stream.topics.events)
        save(self, start)

    monkeypatch.setattr(SnapshotTopic, "save_start", save_before_a_rival)
    start_and_crash(stream, monkeypatch)
    stream.run()
    assert_answered_all_but(stream, history)


@pytest.mark.parametrize("form", ["duration", "time"])
def test_a_time(stream, form):
    day_ago = time.time() - 24 * 3600
    history = send_history(stream, timestamp=round(day_ago * 1000))
    stream.send_labels(10, partition=0)
    stream.send(stream.topics.events, [{"text": "w1"}], partition=1)
    time_between = datetime.fromtimestamp(day_ago + 1, UTC).isoformat()
    stream.run("--start", "12h" if form == "duration" else time_between)
    assert_answered_all_but(stream, history)
    assert stream.status()["learned"] == 110


def test_the_copy_of_the_offsets_wins(stream):
    worker = stream.run()
    stream.send_labels(10)
    stream.send_events(30)
    stream.settle()
    worker.stop()
    wait_for(lambda: stream.status()["workers"] == 0, "the group to be empty")
    stream.delete_group()
    stream.send_labels(10)
    stream.send_events(30)
    stream.run("--start", "latest")
    stream.settle()
    assert sorted(stream.answered()) == sorted(stream.inputs)
