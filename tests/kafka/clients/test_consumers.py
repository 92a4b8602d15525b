"""What the adapters promise about assignments, seeking and time."""

import threading

import pytest
from kafka import TopicPartition

from streamnb.consumers.errors import Unavailable
from tests.kafka.clients.reading import (
    cluster_of,
    column,
    member_of,
    numbered,
    poll_for,
    poll_until,
)
from tests.kafka.processes import wait_for

pytestmark = pytest.mark.both_clients


@pytest.fixture
def partition(stream):
    stream.create(stream.topics.events, retention_ms=-1)
    return stream.topics.events, 0


def test_an_assignment_is_announced_before_its_records_and_can_be_moved(stream, partition):
    stream.produce(partition[0], numbered(range(100)))
    calls = []

    def on_assign(partitions):
        if not partitions:  # a join can come before the new topic's metadata
            return
        calls.append((partitions, threading.current_thread()))
        if len(calls) == 1:
            raise Unavailable("not yet")
        consumer.seek(partition, 60)

    with member_of(stream, on_assign=on_assign) as consumer:
        assert not consumer.is_joined()
        with pytest.raises(Unavailable, match="not yet"):
            poll_for(consumer, 1)
        assert consumer.poll(1) == []
        assert calls == [({partition}, threading.current_thread())] * 2
        assert consumer.is_joined()
        assert column(poll_for(consumer, 40), "offsets") == list(range(60, 100))


def test_a_member_without_partitions_has_joined(stream, partition):
    first_calls, second_calls = [], []
    with (
        member_of(stream, on_assign=first_calls.append) as first,
        member_of(stream, on_assign=second_calls.append) as second,
    ):
        settled = threading.Event()
        other = threading.Thread(target=poll_until, args=(second, settled.is_set, "the first"))
        other.start()

        def share_the_partition():
            latest = sorted(map(len, first_calls[-1:] + second_calls[-1:]))
            return latest == [0, 1] and first.is_joined() and second.is_joined()

        try:
            poll_until(first, share_the_partition, "both to join")
        finally:
            settled.set()
            other.join()
        assert (first.assignment(), second.assignment()) == (first_calls[-1], second_calls[-1])


@pytest.mark.parametrize("offset", [0, 10, 50])
def test_nothing_fetched_before_a_seek_is_given_after_it(stream, partition, offset):
    stream.produce(partition[0], numbered(range(100)))
    with member_of(stream) as consumer:
        poll_until(consumer, consumer.is_joined, "the assignment")
        wait_for(lambda: consumer.poll(0.1, limit=10), "records")
        stream.remove_records(partition[0])  # so that only what was fetched has them
        stream.produce(partition[0], numbered([100]))
        consumer.seek(partition, offset)
        assert column(poll_for(consumer, 1), "offsets") == [100]


def test_a_partition_that_comes_back_is_read_from_the_groups_offset(stream, partition):
    """Another member may have had it meanwhile, in a generation that this one never saw."""
    stream.produce(partition[0], numbered(range(10)))
    offsets, assignments = {}, []
    with member_of(stream, on_assign=assignments.append, on_revoke=offsets.copy) as consumer:
        poll_for(consumer, 10)
        offsets[partition] = 4
        stream.add_partitions(partition[0], 2)
        poll_until(consumer, lambda: len(assignments[-1]) == 2, "a rebalance")
        stream.produce(partition[0], numbered([10]), partition=0)
        assert column(poll_for(consumer, 1), "offsets")[0] == 4


def test_an_offset_that_has_expired_is_logged(stream, partition, caplog):
    stream.produce(partition[0], numbered(range(10)))
    stream.move_group({partition: 4})
    stream.remove_records(partition[0])
    stream.produce(partition[0], numbered([10]))
    with member_of(stream) as consumer:
        assert column(poll_for(consumer, 1), "offsets") == [10]
    assert f"Partition 0 of {partition[0]} does not hold offset 4" in caplog.text


def test_records_carry_their_times(stream, partition):
    times = [1_700_000_000_000 + 1000 * second for second in (0, 5, 3, 9)]
    for time in times:
        stream.produce(partition[0], numbered([time]), timestamp=time)
    with cluster_of(stream) as cluster:
        assert column(cluster.read({partition: range(1, 3)}), "timestamps") == times[1:3]


def test_an_error_while_partitions_are_revoked_reaches_the_poll(stream, partition):
    def on_revoke():
        if failures:
            raise failures.pop()
        return {}

    failures = []
    with member_of(stream, on_revoke=on_revoke) as consumer:
        poll_until(consumer, consumer.is_joined, "the assignment")
        failures.append(Unavailable("not now"))
        stream.add_partitions(partition[0], 2)
        with pytest.raises(Unavailable, match="not now"):
            poll_for(consumer, 1)
        poll_until(consumer, lambda: len(consumer.assignment()) == 2, "both partitions")


def test_no_record_is_lost_when_a_broker_that_is_not_known_yet_takes_over(stream):
    idle = TopicPartition(stream.topics.events, 1)
    stream.create(idle.topic, 2)
    stream.produce(idle.topic, numbered(range(20)), partition=0)
    with member_of(stream) as consumer:
        first = wait_for(lambda: consumer.poll(0.1, limit=10), "records")
        # What kafka-python does when a fetch response names the new leader.
        assert consumer._consumer._cluster.update_partition_leader(idle, 9, 1)
        assert column(first + poll_for(consumer, 10), "offsets") == list(range(20))
        stream.produce(idle.topic, numbered([0]), partition=1)
        assert poll_for(consumer, 1)[0].partition == 1
