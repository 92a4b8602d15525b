"""Workers that die, freeze, come and go, and a broker that fails them."""

import random
import re
import signal
import time

import pytest

from tests.kafka.processes import wait_for
from tests.kafka.stream import assert_learned_once, source_of, under_load

pytestmark = pytest.mark.both_clients

SPREAD = "--partitions", 4


def wait_for_progress(stream):
    before = stream.committed()
    wait_for(lambda: stream.committed() != before, "a commit")


def owns_partitions(worker):
    assignments = re.findall(r"Partitions: (.*)", worker.log)
    return bool(assignments) and "[" in assignments[-1]


def assert_every_worker_has_the_model(stream):
    """Events go to every partition, so every running worker answers from its own replica."""
    stream.assert_nothing_lost()
    text = " ".join(row["text"] for row in stream.labels[:: len(stream.labels) // 5])
    expected = pytest.approx(stream.export().predict_proba_one(text), rel=1e-9)

    def converged():
        seen = {source_of(prediction) for prediction in stream.predictions()}
        for number in stream.partitions(stream.topics.events):
            stream.send(stream.topics.events, [{"text": text}], partition=number)
        stream.settle()
        answers = [each for each in stream.predictions() if source_of(each) not in seen]
        assert all(each["model"]["learned"] <= len(stream.labels) for each in answers)
        return all(
            each["model"]["learned"] == len(stream.labels) and each["probabilities"] == expected
            for each in answers
        )

    wait_for(converged, "every worker to have the same model")


def test_kill_9_at_random_moments(stream):
    rng = random.Random(1)
    flags = *SPREAD, "--snapshot-interval", 0.3
    workers = [stream.run(*flags), stream.run(*flags)]
    with under_load(stream):
        for _ in range(4):
            wait_for_progress(stream)
            time.sleep(rng.random())
            victim = rng.randrange(2)
            workers[victim].kill()
            workers[victim] = stream.run(*flags)
    assert_every_worker_has_the_model(stream)


def test_kill_9_before_any_periodic_snapshot(stream):
    worker = stream.run()
    stream.send_labels(500)
    stream.settle()
    worker.kill()
    stream.send_labels(500)
    stream.run()
    stream.assert_nothing_lost()
    assert [each["model"]["learned"] for each in stream.predictions()] == list(range(1000))


def test_kill_9_in_the_middle_of_a_snapshot(stream):
    snapshots = stream.topics.snapshots
    # Tiny chunks make a snapshot slow enough to be caught at it.
    stream.create(snapshots, cleanup_policy="compact", max_message_bytes=1000)

    def cut_short():
        worker = stream.run("--snapshot-interval", 0.1)
        before = stream.ends(snapshots)
        stream.send_labels(10_000)
        wait_for(lambda: stream.ends(snapshots) != before, "a snapshot to begin", pause=0)
        worker.kill()
        last = stream.records(snapshots)[-1]
        return last.value() is not None and not last.key().endswith(b"/manifest")

    wait_for(cut_short, "a snapshot to be cut short")
    stream.run()
    stream.send_labels(100)
    stream.assert_nothing_lost()


def test_workers_joining_and_leaving_under_load(stream):
    flags = *SPREAD, "--session-timeout", 30
    first = stream.run(*flags).wait_until_assigned()
    with under_load(stream):
        second, third = stream.start(*flags, model=None), stream.start(*flags, model=None)
        wait_for(lambda: owns_partitions(second) and owns_partitions(third), "the group to grow")
        wait_for_progress(stream)
        first.stop()
        fourth = stream.start(*flags)
        wait_for(lambda: owns_partitions(fourth), "the group to grow again")
        wait_for_progress(stream)
        second.stop()
    assert_every_worker_has_the_model(stream)
    assert stream.status()["workers"] == 2
    assert len(stream.predictions()) == len(stream.inputs)  # an orderly handover repeats nothing


def test_a_worker_frozen_past_its_session_timeout(stream):
    flags = *SPREAD, "--snapshot-interval", 0.3
    frozen, other = stream.run(*flags), stream.run(*flags)
    wait_for(lambda: owns_partitions(frozen) and owns_partitions(other), "both to have partitions")
    with under_load(stream):
        wait_for_progress(stream)
        frozen.signal(signal.SIGSTOP)
        wait_for(lambda: other.log.rpartition("Partitions: ")[2].count("[") >= 8, "a takeover")
        wait_for_progress(stream)
        frozen.signal(signal.SIGCONT)
        wait_for(lambda: stream.status()["workers"] == 2, "it to rejoin")
        wait_for_progress(stream)
    assert_every_worker_has_the_model(stream)
    other.stop()
    stream.send_labels(10)
    stream.settle()
    frozen.stop()
    assert_learned_once(stream.export(last_snapshot=True), stream.labels)


def test_partitions_added_while_it_runs(stream):
    stream.run("--partitions", 2)
    stream.run()
    stream.send_labels(100)
    for topic in stream.topics.inputs:
        stream.add_partitions(topic, 4)
    for number in range(4):
        stream.send_labels(50, partition=number, producer=stream.producer())
    stream.send(stream.topics.events, [{"text": "w1"}], partition=3, producer=stream.producer())
    stream.assert_nothing_lost()


def send_bulky_events(stream, megabytes):
    stream.send(stream.topics.events, [{"text": "w1 " * 33_000}] * (10 * megabytes))


def test_the_broker_killed_and_restarted(stream, broker):
    flags = *SPREAD, "--snapshot-interval", 1, "--session-timeout", 30
    workers = [stream.run(*flags), stream.run(*flags)]
    stream.send_labels(20_000)
    stream.settle()
    before = [worker.megabytes() for worker in workers]
    # A backlog that a worker would exceed the bound with, if it kept its share.
    for worker in workers:
        worker.signal(signal.SIGSTOP)
    send_bulky_events(stream, 600)
    stream.send_labels(20_000)
    for worker in workers:
        worker.signal(signal.SIGCONT)
    wait_for(
        lambda: sum(stream.ends(stream.topics.predictions).values()) > 20_000,
        "the backlog to be begun",
    )
    broker.kill()
    try:
        for worker in workers:
            # A request may have timed out before, while the worker was stopped.
            worker.wait_for_log("Waiting for it", 1 + worker.log.count("available again"))
            assert (worker.probe("/healthz"), worker.probe("/readyz")) == (200, 503)
    finally:
        broker.start()
        stream.reconnect()
    stream.send_labels(100)
    assert_every_worker_has_the_model(stream)
    for worker, megabytes in zip(workers, before, strict=True):
        assert worker.megabytes("VmHWM") < megabytes + 250
        wait_for(lambda worker=worker: worker.probe("/readyz") == 200, "the worker to be ready")


def test_sigterm_while_the_broker_is_down(stream, broker):
    worker = stream.run()
    stream.send_labels(100)
    stream.settle()
    broker.kill()
    try:
        worker.stop()
    finally:
        broker.start()
        stream.reconnect()
    stream.run()
    stream.send_labels(100)
    stream.assert_nothing_lost()


def test_sends_that_fail(stream):
    worker = stream.run()
    stream.send_labels(100)
    stream.settle()
    with stream.refusing_writes(stream.topics.predictions):
        stream.send_labels(100)
        worker.wait_for_log("did not take the records")
        megabytes = worker.megabytes()
        send_bulky_events(stream, 135)
        committed = stream.committed()
        assert len(stream.unanswered()) == 100 + 1350
        assert all(at >= committed.get((topic, n), 0) for topic, n, at in stream.unanswered())
        assert worker.megabytes() < megabytes + 100
    stream.assert_nothing_lost()
    assert not any("replayed" in prediction for prediction in stream.predictions())


def test_a_predictions_topic_whose_limit_is_lowered(stream):
    stream.run()
    stream.configure(stream.topics.predictions, max_message_bytes=2000)
    stream.send_labels(500)
    stream.send(stream.topics.events, [{"id": "x" * 1000, "text": "w1"}])
    stream.assert_nothing_lost()
    assert {error["reason"] for error in stream.errors()} == {"too_large"}
