"""The outbox and the checkpoint by themselves, on a broker that refuses every answer for a time."""

import contextlib
from types import SimpleNamespace

import pytest

from streamnb.consumers.errors import SendFailed
from streamnb.consumers.kafka import ModelSpec, WorkerOptions
from streamnb.consumers.kafka.clients import client_for
from streamnb.consumers.kafka.clients.base import Membership, RecordBatch
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.state.follower import Follower
from streamnb.consumers.kafka.state.recovery import recover
from streamnb.consumers.kafka.state.snapshot_writer import SnapshotWriter
from streamnb.consumers.kafka.state.snapshots import SnapshotTopic
from streamnb.consumers.kafka.worker.checkpoint import Checkpoint
from streamnb.consumers.kafka.worker.outbox import Answers, Outbox
from streamnb.consumers.records.message import Reason, Refusal
from tests.kafka.processes import TIMEOUT, wait_for

pytestmark = pytest.mark.both_clients


@pytest.fixture
def parts(stream):
    """A worker's parts with no loop around them, and a polled batch of three labels."""
    connection, topics = stream.connection, stream.topics
    with contextlib.ExitStack() as stack:

        def closing(part):
            return stack.enter_context(contextlib.closing(part))

        cluster = closing(Cluster(connection, topics.group))
        topic = SnapshotTopic(cluster, topics.snapshots)
        options = WorkerOptions(model=ModelSpec("multinomial"))
        replica, manifest = recover(cluster, topic, topics, options)
        stream.send_labels(3)
        outbox = closing(Outbox(cluster, topics, options))
        snapshots = closing(SnapshotWriter(connection, topics, 0, manifest))
        checkpoint = Checkpoint(outbox, Follower(cluster, replica, topic), snapshots)
        member = Membership(topics.group, topics.inputs, 30, lambda: checkpoint.hand_over(consumer))
        consumer = closing(client_for(connection).group_consumer(connection, member))
        polled = []
        wait_for(lambda: polled.extend(consumer.poll(0.1)) or sum(map(len, polled)) == 3, "labels")
        values = [value for each in polled for value in each.values]
        batch = RecordBatch(topics.labels, 0, range(3), [None] * 3, values, [None] * 3, 0.0)
        yield SimpleNamespace(**locals())


def answer(parts):
    parts.replica.answer(parts.batch)
    refusals = [(1, Refusal(Reason.NO_TEXT, "none"))]
    parts.outbox.publish(parts.batch, Answers([0, 2], [b"0", b"2"], refusals))
    parts.checkpoint.add((parts.topics.labels, 0), 3)


def snapshotted(stream, parts):
    assert parts.snapshots.wait(TIMEOUT)
    return stream.export(last_snapshot=True).n_learned


def test_the_outbox_keeps_refused_answers_and_sends_them_in_order_once_it_can(stream, parts):
    with stream.refusing_writes(stream.topics.predictions):
        answer(parts)
        for _ in range(3):
            with pytest.raises(SendFailed):
                parts.outbox.flush()
        parts.outbox.publish(parts.batch[:1], Answers([0], [b"3"], []))
        assert not stream.predictions()
    parts.outbox.flush()
    parts.outbox.flush()
    assert stream.predictions() == [0, 2, 3]
    assert {error["source_offset"] for error in stream.errors()} == {"1"}


@pytest.mark.parametrize("role", ["predictions", "errors"])
def test_neither_offset_nor_snapshot_is_written_before_every_answer(stream, parts, role):
    with stream.refusing_writes(getattr(stream.topics, role)):
        answer(parts)
        with pytest.raises(SendFailed):
            parts.checkpoint.commit(parts.consumer)
        assert (stream.committed(), snapshotted(stream, parts)) == ({}, 0)
    parts.checkpoint.commit(parts.consumer)
    stream.settle()
    assert stream.predictions() and stream.errors()
    assert snapshotted(stream, parts) == 3


def test_no_snapshot_follows_a_commit_that_the_group_refuses(stream, parts, monkeypatch):
    answer(parts)
    monkeypatch.setattr(parts.consumer, "commit", lambda offsets: False)
    parts.checkpoint.commit(parts.consumer, last=True)
    assert snapshotted(stream, parts) == 0


def test_a_rebalance_commits_only_what_kafka_has_acknowledged(stream, parts):
    with stream.refusing_writes(stream.topics.predictions):
        answer(parts)
        assert parts.checkpoint.hand_over(parts.consumer) == {}
    answer(parts)
    assert parts.checkpoint.hand_over(parts.consumer) == {(stream.topics.labels, 0): 3}
