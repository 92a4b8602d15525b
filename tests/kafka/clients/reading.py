"""Driving the clients, by themselves or side by side."""

import contextlib

from streamnb.consumers.kafka.clients import client_for
from streamnb.consumers.kafka.clients.base import Membership
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.clients.connection import CLIENTS
from tests.kafka.processes import wait_for
from tests.kafka.stream import Stream


@contextlib.contextmanager
def streams_on(address, folder):
    """A stream for each client, so that one slow fault serves to test both."""
    with contextlib.ExitStack() as stack:
        streams = [Stream(address, folder, client) for client in CLIENTS]
        for stream in streams:
            stack.callback(stream.close)
        try:
            yield streams
        finally:
            for worker in (worker for stream in streams for worker in stream.workers):
                print(f"--- {worker.log_path.name}\n{worker.log}")


def cluster_of(stream, connection=None):
    return contextlib.closing(Cluster(connection or stream.connection, stream.topics.group))


def member_of(stream, connection=None, **callbacks):
    """A consumer of the events topic."""
    connection, topics = connection or stream.connection, stream.topics
    membership = Membership(topics.group, [topics.events], 3, **{"on_revoke": dict} | callbacks)
    return contextlib.closing(client_for(connection).group_consumer(connection, membership))


def poll_for(consumer, count):
    """The batches that hold the next `count` records, or more."""
    batches = []

    def has_enough():
        batches.extend(consumer.poll(0.05))
        return sum(map(len, batches)) >= count

    wait_for(has_enough, f"{count} records", pause=0)
    return batches


def poll_until(consumer, condition, what):
    """No record may come meanwhile."""

    def holds():
        assert not consumer.poll(0.05)
        return condition()

    wait_for(holds, what, pause=0)


def column(batches, name):
    return [item for batch in batches for item in getattr(batch, name)]


def numbered(numbers):
    return [(None, b"%d" % number) for number in numbers]
