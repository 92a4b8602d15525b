import pytest

from tests.kafka.broker import Broker, BrokerUnavailable, resolve_jars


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
