import contextlib
import socket

import pytest

from streamnb.consumers.kafka.clients.connection import CLIENTS
from tests.kafka.broker import Broker, BrokerUnavailable, ThreeNodes, resolve_jars
from tests.kafka.stream import Stream


@pytest.fixture(scope="session")
def kafka_jars():
    try:
        return resolve_jars()
    except BrokerUnavailable as reason:
        pytest.skip(str(reason))


@pytest.fixture(scope="session")
def broker(kafka_jars):
    with Broker() as running:
        yield running


@pytest.fixture(scope="module")
def three_nodes(kafka_jars):
    """A test that kills or freezes a node must bring it back."""
    with ThreeNodes() as running:
        yield running


@pytest.fixture
def client():
    """The default. A test marked `both_clients` runs on the other too."""
    return CLIENTS[0]


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_clients"):
        metafunc.parametrize("client", CLIENTS)


@pytest.fixture
def stream(broker, client, tmp_path):
    """A model name of its own on the shared broker. A failing test shows its workers' logs."""
    with contextlib.closing(Stream(broker.address, tmp_path, client)) as opened:
        yield opened
        for worker in opened.workers:
            print(f"--- {worker.log_path.name}\n{worker.log}")


@pytest.fixture
def closed_port():
    """A loopback port that is ours, and on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]
