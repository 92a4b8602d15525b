"""A broker that loses the end of a log, freezes, changes its address, or enforces a quota."""

import contextlib
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from kafka import KafkaAdminClient
from kafka.protocol.admin import AlterClientQuotasRequest

from streamnb.consumers.errors import OutOfRange, Unavailable
from streamnb.consumers.kafka.clients import client_for
from streamnb.consumers.kafka.clients.cluster import check_reachable
from streamnb.consumers.kafka.clients.connection import Connection
from tests.kafka.broker import Broker, free_ports
from tests.kafka.clients.reading import (
    cluster_of,
    column,
    member_of,
    numbered,
    poll_for,
    poll_until,
    streams_on,
)
from tests.kafka.processes import wait_for


@pytest.fixture(scope="module")
def broker(kafka_jars):
    with Broker() as running:
        yield running


@pytest.fixture
def streams(broker, tmp_path):
    with streams_on(broker.address, tmp_path) as opened:
        for stream in opened:
            stream.create(stream.topics.events)
        yield opened


def test_a_log_that_loses_its_end_and_grows_past_it(broker, streams, caplog):
    with contextlib.ExitStack() as stack:
        running, ranges, clusters, epochs = {}, {}, {}, {}
        for stream in streams:
            stream.produce(stream.topics.events, numbered(range(100)))
            stream.produce(stream.topics.events, numbered(range(100, 150)))
            running[stream] = consumer = stack.enter_context(member_of(stream))
            epochs[stream] = poll_for(consumer, 150)[-1].leader_epoch
            assert consumer.commit({(stream.topics.events, 0): 150})
            wait_for(stream.committed, "the commit")
            ranges[stream] = client_for(stream.connection).range_consumer(stream.connection, "")
            stack.callback(ranges[stream].close)
            ranges[stream].assign({(stream.topics.events, 0): 0})
            poll_for(ranges[stream], 150)
            clusters[stream] = stack.enter_context(cluster_of(stream))
            assert list(clusters[stream].read({(stream.topics.events, 0): range(100)}))
        broker.kill()
        for stream, consumer in running.items():
            poll_until(consumer, lambda c=consumer: not c.is_joined(), "the loss to be noticed")
            assert broker.cut_log(stream.topics.events, 100) == 100
        broker.start()

        for stream, consumer in running.items():
            partition = stream.topics.events, 0
            stream.produce(partition[0], numbered(range(200, 260)), stream.producer())
            new = poll_for(consumer, 60)
            assert column(new, "offsets") == list(range(100, 160))
            assert (
                f"partition 0 of {partition[0]}: going back from offset 150 to 100" in caplog.text
            )
            poll_until(consumer, consumer.is_joined, "the consumer to rejoin")
            with pytest.raises(OutOfRange):
                poll_for(ranges[stream], 1)

            old_epoch, new_epoch = epochs[stream], new[0].leader_epoch
            cluster = clusters[stream]
            assert column(cluster.read({partition: range(100, 101)}), "values") == [b"200"]
            assert cluster.epoch_ends({partition: old_epoch}) == {partition: 100}
            assert cluster.epoch_ends({partition: new_epoch}) == {partition: 160}
            assert cluster.epoch_ends({partition: new_epoch + 1}) == {}
            read = cluster.read({partition: range(90, 110)})
            found = [batch[-1:].leader_epoch for batch in read for _ in batch.offsets]
            assert found == [old_epoch] * 10 + [new_epoch] * 10
            with pytest.raises(OutOfRange):
                list(cluster.read({partition: range(170, 180)}))

    for stream in streams:  # one that starts from the committed offset notices it too
        with member_of(stream) as consumer:
            assert column(poll_for(consumer, 60), "offsets") == list(range(100, 160))


def test_nobody_has_joined_while_the_coordinator_is_frozen(broker, streams):
    with contextlib.ExitStack() as stack:
        consumers = [stack.enter_context(member_of(stream)) for stream in streams]
        for consumer in consumers:
            poll_until(consumer, consumer.is_joined, "the assignment")
        broker.freeze()
        try:
            for consumer in consumers:
                poll_until(consumer, lambda c=consumer: not c.is_joined(), "the session to end")
        finally:
            broker.thaw()
        for consumer in consumers:
            poll_until(consumer, consumer.is_joined, "the consumer to rejoin")


def test_a_broker_that_advertises_a_wrong_address_is_told_apart(kafka_jars, closed_port):
    wrong = f"127.0.0.1:{closed_port}"
    with Broker(properties={"advertised.listeners": f"PLAINTEXT://{wrong}"}) as running:
        expected = f"at {wrong} .* where {running.address} says .*advertised.listeners"
        with pytest.raises(Unavailable, match=expected):
            check_reachable(Connection(running.address, timeout=3))


def test_a_broker_that_moves_to_another_address_that_was_given(broker, tmp_path):
    (port,) = free_ports(1)
    with streams_on(f"{broker.address},127.0.0.1:{port}", tmp_path) as streams:
        workers = [stream.start("--snapshot-interval", 1) for stream in streams]
        for stream, worker in zip(streams, workers, strict=True):
            worker.wait_until_ready()
            stream.send_labels(20)
            stream.settle()
        broker.kill()
        broker.start(port)
        for stream in streams:
            stream.reconnect()
            stream.send_labels(20, producer=stream.producer())
        for stream in streams:
            stream.assert_nothing_lost()
            stream.wait_for_snapshot()


@contextlib.contextmanager
def consumer_byte_rate(broker, rate):
    def alter(remove):
        entry = AlterClientQuotasRequest.EntryData
        entity = entry.EntityData(entity_type="client-id", entity_name="streamnb")
        change = entry.OpData(key="consumer_byte_rate", value=rate, remove=remove)
        request = AlterClientQuotasRequest(entries=[entry(entity=[entity], ops=[change])])
        (answer,) = admin._manager.run(admin._manager.send, request).entries
        assert not answer.error_code

    with KafkaAdminClient(bootstrap_servers=broker.address) as admin:
        alter(remove=False)
        yield
        alter(remove=True)


def test_reads_wait_for_as_long_as_a_quota_says(broker, streams):
    """They share the quota: 26 MB at 1 MiB a second."""
    chunks = [os.urandom(512 * 1024) for _ in range(25)]

    def read(stream):
        with cluster_of(stream) as cluster:
            return column(cluster.read({(stream.topics.events, 0): range(len(chunks))}), "values")

    with consumer_byte_rate(broker, 1024 * 1024), ThreadPoolExecutor() as pool:
        for stream in streams:
            stream.produce(stream.topics.events, [(None, chunk) for chunk in chunks])
        assert all(values == chunks for values in pool.map(read, streams))
