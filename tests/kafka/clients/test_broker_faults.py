"""A broker that loses the end of a log, or comes back at another address."""

import contextlib

import pytest

from streamnb.consumers.errors import OutOfRange
from streamnb.consumers.kafka.clients.connection import CLIENTS
from tests.kafka.broker import Broker
from tests.kafka.clients.reading import (
    cluster_of,
    column,
    member_of,
    numbered,
    poll_for,
    poll_until,
)
from tests.kafka.processes import wait_for
from tests.kafka.stream import Stream


@pytest.fixture(scope="module")
def broker(kafka_jars):
    with Broker() as running:
        yield running


@pytest.fixture
def streams(broker, tmp_path):
    """One for each client, so that both go through the same restart."""
    with contextlib.ExitStack() as stack:
        opened = [Stream(broker.address, tmp_path, client) for client in CLIENTS]
        for stream in opened:
            stack.callback(stream.close)
            stream.create(stream.topics.events)
        yield opened


def test_a_log_that_loses_its_end_and_grows_past_it(broker, streams, caplog):
    with contextlib.ExitStack() as stack:
        running, epochs = {}, {}
        for stream in streams:
            stream.produce(stream.topics.events, numbered(range(100)))
            stream.produce(stream.topics.events, numbered(range(100, 150)))
            running[stream] = consumer = stack.enter_context(member_of(stream))
            epochs[stream] = poll_for(consumer, 150)[-1].leader_epoch
            assert consumer.commit({(stream.topics.events, 0): 150})
            wait_for(stream.committed, "the commit")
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

            old_epoch, new_epoch = epochs[stream], new[0].leader_epoch
            cluster = stack.enter_context(cluster_of(stream))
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
