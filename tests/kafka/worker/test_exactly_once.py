"""With --exactly-once, a read_committed consumer sees one answer for each input."""

import contextlib
import json
import random
import signal
import time
from collections import Counter
from functools import partial

import confluent_kafka
import pytest

from streamnb.consumers.errors import SendFailed
from streamnb.consumers.kafka import ModelSpec, Worker, WorkerOptions
from streamnb.consumers.kafka.clients import client_for
from streamnb.consumers.kafka.clients.base import MAX_SEND_BYTES, Membership, Transactions
from streamnb.consumers.kafka.worker import loop
from streamnb.consumers.records import predictions
from tests.kafka.processes import TIMEOUT, wait_for
from tests.kafka.stream import assert_learned_once, source_of, under_load
from tests.kafka.worker.test_crashes import owns_partitions, wait_for_progress

pytestmark = pytest.mark.both_clients

KILLS = {"kafka-python": 2, "confluent": 20}
ABORTED = "Going back to the committed offsets"


def flags(stream):
    return "--exactly-once", "--partitions", 4, "--route", f"spam={stream.name}.flagged"


def in_process(stream):
    routes = [("spam", f"{stream.name}.flagged")]
    options = WorkerOptions(model=ModelSpec("multinomial"), exactly_once=True, routes=routes)
    return Worker(stream.connection, stream.topics, options)


def assert_exactly_once(stream):
    stream.settle()
    assert Counter(stream.answered()) == Counter(stream.inputs)
    flagged = [
        each
        for each in stream.predictions()
        if each["source"]["topic"] == stream.topics.events and each["prediction"] == "spam"
    ]
    copies = [json.loads(record.value()) for record in stream.records(f"{stream.name}.flagged")]
    assert sorted(copies, key=source_of) == sorted(flagged, key=source_of)
    assert_learned_once(stream.export(), stream.labels)
    return copies


def test_through_kills_and_a_frozen_worker(stream, client):
    rng, own_producer = random.Random(1), stream.producer()
    options = *flags(stream), "--session-timeout", 2, "--snapshot-interval", 1
    workers = [stream.run(*options), stream.run(*options)]
    with under_load(stream, labels=5):
        for number in range(KILLS[client]):
            spare = stream.start(*options)  # it starts up while the victim's session runs out
            stream.send(stream.topics.events, [{}], producer=own_producer)
            time.sleep(rng.random() / 2)
            workers.pop(0).kill()
            workers.append(spare.wait_until_ready())
            if number % 5 == 4:
                wait_for_progress(stream)
        frozen, other = workers
        wait_for(lambda: all(map(owns_partitions, workers)), "both to have partitions")
        wait_for_progress(stream)
        frozen.signal(signal.SIGSTOP)
        wait_for(lambda: other.log.rpartition("Partitions: ")[2].count("[") >= 8, "a takeover")
        sent = set(stream.inputs)
        wait_for(lambda: sent <= set(stream.answered()), "answers past the frozen transaction")
        frozen.signal(signal.SIGCONT)
        wait_for(lambda: stream.status()["workers"] == 2, "it to rejoin")
        wait_for_progress(stream)
    assert assert_exactly_once(stream)
    assert all(worker.is_running for worker in workers)


def test_joining_leaving_and_a_rebuild_abort_nothing(stream):
    options = *flags(stream), "--session-timeout", 60
    first = stream.run(*options)
    with under_load(stream, labels=5):
        wait_for_progress(stream)
        second = stream.run(*options)
        stream.succeed("rebuild")
        for worker in first, second:
            worker.wait_for_log("Switched to generation 1")
        wait_for_progress(stream)
        first.stop()
        wait_for_progress(stream)
    assert assert_exactly_once(stream)
    second.stop()
    assert ABORTED not in first.log + second.log
    assert_learned_once(stream.export(last_snapshot=True), stream.labels)


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_first_commit_whose_outcome_is_unknown(stream, monkeypatch, is_committed):
    producer = client_for(stream.connection).transactional_producer
    commit, lost = producer.commit, []

    def lose_the_first_answer(self, offsets, timeout):
        if lost or is_committed:
            commit(self, offsets, timeout)
        if not lost:
            lost.append(offsets)
            raise SendFailed("No answer.")

    monkeypatch.setattr(producer, "commit", lose_the_first_answer)
    # Answers then go out in many parts, each of which is flushed.
    monkeypatch.setattr(loop, "PART_BYTES", 2000)
    monkeypatch.setattr(predictions, "PART_BYTES", 2000)
    stream.create(stream.topics.labels)
    stream.send_labels(100)
    with in_process(stream):
        stream.settle()
        stream.send_events(100)
        assert assert_exactly_once(stream)
    assert lost
    assert any("replayed" in each for each in stream.predictions()) != is_committed


def test_no_snapshot_holds_labels_whose_answers_were_aborted(stream):
    options = *flags(stream), "--snapshot-interval", 0.1, "--session-timeout", 30
    worker = stream.run(*options)
    with stream.refusing_writes(stream.topics.predictions):
        stream.send_labels(100)
        worker.wait_for_log(ABORTED)
        worker.stop()
    assert stream.export(last_snapshot=True).n_learned == 0
    stream.run(*options)
    assert_exactly_once(stream)
    assert not any("replayed" in each for each in stream.predictions())


def test_a_member_that_the_group_has_left_behind_commits_nothing(stream):
    connection, topics, client = stream.connection, stream.topics, client_for(stream.connection)
    stream.create(topics.events)
    stream.create(topics.predictions)
    membership = Membership(topics.group, [topics.events], 30, dict, is_transactional=True)
    with contextlib.closing(client.group_consumer(connection, membership)) as consumer:
        wait_for(lambda: consumer.poll(0.1) or consumer.assignment(), "an assignment")
        offsets = consumer.for_transaction({(topics.events, 0): 1})
    arguments = connection, [topics.predictions], MAX_SEND_BYTES, Transactions(stream.name, 60)
    with contextlib.closing(client.transactional_producer(*arguments)) as producer:
        producer.send((topics.predictions, 0), [None], [b"1"], [None])
        producer.flush(TIMEOUT)
        with pytest.raises(SendFailed, match=r"(?i)unknown ?member"):
            producer.commit(offsets, TIMEOUT)
    assert (stream.predictions(), stream.committed_in([topics.events])) == ([], {})


def test_a_producer_that_is_fenced_with_records_on_their_way(stream):
    """As when its transaction times out while the worker is frozen."""
    connection, topic = stream.connection, stream.topics.predictions
    stream.create(topic)
    arguments = connection, [topic], MAX_SEND_BYTES, Transactions(stream.name, 60)
    new_producer = partial(client_for(connection).transactional_producer, *arguments)
    with contextlib.closing(new_producer()) as fenced:
        fenced.send((topic, 0), [None], [b"1"], [None])
        fenced.flush(TIMEOUT)
        new_producer().close()
        fenced.send((topic, 0), [None] * 3, [b"2"] * 3, [None] * 3)
        with pytest.raises(SendFailed):
            fenced.flush(TIMEOUT)
    assert stream.predictions() == []


def test_a_new_owner_waits_for_the_offsets_of_an_open_transaction(stream):
    topics = stream.topics
    stream.create(topics.events)
    stream.send_events(10)
    earlier_owner = stream.producer(**{"transactional.id": stream.name})
    earlier_owner.init_transactions(TIMEOUT)
    earlier_owner.begin_transaction()
    config = {"bootstrap.servers": stream.connection.bootstrap, "group.id": topics.group}
    with contextlib.closing(confluent_kafka.Consumer(config)) as consumer:
        offsets = [confluent_kafka.TopicPartition(topics.events, 0, 7)]
        earlier_owner.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata())
    stream.start("--exactly-once").wait_until_assigned()
    earlier_owner.commit_transaction(TIMEOUT)
    stream.settle()
    assert [offset for _, _, offset in stream.answered()] == [7, 8, 9]


def test_the_broker_killed_and_restarted(stream, broker):
    worker = stream.run(*flags(stream), "--session-timeout", 10)
    worker.signal(signal.SIGSTOP)
    stream.send_labels(10_000)
    stream.send_events(10_000)
    worker.signal(signal.SIGCONT)
    wait_for(lambda: any(stream.ends(stream.topics.predictions).values()), "an answer", pause=0)
    broker.kill()
    broker.start()
    stream.reconnect()
    stream.send_labels(100)
    assert_exactly_once(stream)
