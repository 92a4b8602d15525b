import os

import pytest

from streamnb.consumers.records.formats.registry.client import PREFIX
from tests.kafka.broker import BrokerUnavailable
from tests.kafka.registry.apicurio import Apicurio, resolve_runner
from tests.kafka.registry.proxy import Proxy
from tests.kafka.registry.writers import Writers


@pytest.fixture(scope="session")
def apicurio():
    try:
        resolve_runner()
    except BrokerUnavailable as reason:
        pytest.skip(str(reason))
    with Apicurio() as running:
        yield running


@pytest.fixture(scope="session")
def writers(apicurio):
    return Writers(apicurio.url)


@pytest.fixture
def proxy(apicurio):
    with Proxy(apicurio.url) as running:
        yield running


@pytest.fixture(autouse=True)
def _no_login(monkeypatch):
    for name in [name for name in os.environ if name.startswith(PREFIX)]:
        monkeypatch.delenv(name)
