"""One broker of three dies or freezes."""

from dataclasses import replace

from streamnb.consumers.kafka.clients.connection import DEFAULT_TIMEOUT, Connection
from tests.kafka.clients.reading import cluster_of, streams_on


def others(three_nodes, node):
    """For the test's own clients."""
    return ",".join(each.address for each in three_nodes.nodes if each is not node)


def connect_by_default(stream, address):
    stream.connection = Connection(address, stream.connection.client, timeout=DEFAULT_TIMEOUT)


def test_the_only_broker_that_was_named_dies(three_nodes, tmp_path):
    named = three_nodes.nodes[0]
    with streams_on(others(three_nodes, named), tmp_path) as streams:
        for stream in streams:
            own = stream.connection
            connect_by_default(stream, named.address)
            stream.start("--snapshot-interval", 1, "--partitions", 3)
            stream.connection = own
        for stream in streams:
            stream.workers[0].wait_until_ready()
            stream.send_labels(30)
            stream.settle()
        named.kill()
        try:
            for stream in streams:
                stream.reconnect()
                stream.send_labels(30)
                stream.send_events(30)
            for stream in streams:
                stream.assert_nothing_lost()
                stream.wait_for_snapshot()
                stream.workers[0].stop()
        finally:
            named.start()


def test_every_start_succeeds_while_a_broker_is_frozen(three_nodes, tmp_path):
    frozen = three_nodes.nodes[1]
    with (
        streams_on(others(three_nodes, frozen), tmp_path) as old,
        streams_on(others(three_nodes, frozen), tmp_path) as new,
    ):
        for stream in old + new:
            connect_by_default(stream, three_nodes.address)
        for worker in [stream.start("--partitions", 3) for stream in old]:
            worker.wait_until_ready().stop()
        frozen.freeze()
        try:
            # At once, while the cluster still names it as a leader.
            workers = [stream.start("--partitions", 3) for stream in old + new]
            frozen_first = f"{frozen.address},{three_nodes.nodes[0].address}"
            for _ in range(8):
                with cluster_of(old[0], replace(old[0].connection, bootstrap=frozen_first)) as each:
                    assert each.topics([old[0].topics.labels])
            for stream, worker in zip(old + new, workers, strict=True):
                worker.wait_until_ready()
                stream.reconnect()
                stream.send_labels(30)
            for stream in old + new:
                stream.assert_nothing_lost()
        finally:
            frozen.thaw()
