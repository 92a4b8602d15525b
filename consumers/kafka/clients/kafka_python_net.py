"""Connecting with kafka-python, and its errors in our terms."""

import contextlib
import socket
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from kafka import KafkaProducer, errors
from kafka.net.compat import KafkaNetClient
from kafka.net.selector import NetworkSelector

from streamnb.consumers.errors import Denied, OutOfRange, Unavailable, WorkerError
from streamnb.consumers.kafka.clients import discovery, kafka_python_sasl
from streamnb.consumers.kafka.clients.base import (
    RECONNECT_BACKOFF_MAX_MS,
    REQUEST_TIMEOUT_MS,
)
from streamnb.consumers.kafka.clients.connection import Connection
from streamnb.consumers.kafka.clients.kafka_python_manager import Manager

MOCK_API_VERSION = (2, 3)
# The client properties that every kind of client takes.
_COMMON = (
    "client.id",
    "client.dns.lookup",
    "request.timeout.ms",
    "reconnect.backoff.ms",
    "reconnect.backoff.max.ms",
)
# Those that only its connections need. A consumer would refuse some values, and some names.
_NETWORK = ("connections.max.idle.ms", "socket.connection.setup.timeout.ms")


def common_config(connection: Connection) -> dict[str, Any]:
    config = {
        "bootstrap_servers": discovery.servers(connection),
        "client_id": "streamnb",
        "kafka_client": partial(_NetClient, connection),
        "bootstrap_timeout_ms": connection.timeout * 1000,
        "request_timeout_ms": REQUEST_TIMEOUT_MS,
        "reconnect_backoff_max_ms": RECONNECT_BACKOFF_MAX_MS,
        "security_protocol": connection.security_protocol,
        "ssl_context": connection.tls.context() if connection.tls else None,
        "api_version": MOCK_API_VERSION if connection.mock else None,
    }
    return config | kafka_python_sasl.config(connection) | _tuning(connection, *_COMMON)


def producer_config(connection: Connection, **own: Any) -> dict[str, Any]:
    config = common_config(connection) | own | _tuning(connection, "compression.type", "linger.ms")
    if config.get("compression_type") == "none":
        config["compression_type"] = None
    # It refuses a delivery timeout that leaves no time for one request.
    least = config["request_timeout_ms"] + config["linger_ms"]
    return config | {"delivery_timeout_ms": max(config["delivery_timeout_ms"], least)}


def _tuning(connection: Connection, *names: str) -> dict[str, Any]:
    tuning = connection.tuning
    return {name.replace(".", "_"): tuning[name] for name in names if name in tuning}


def _network_config(connection: Connection, config: dict[str, Any]) -> dict[str, Any]:
    config = config | _tuning(connection, *_NETWORK)
    if timeout := config.get("socket_connection_setup_timeout_ms"):
        config["socket_connection_setup_timeout_max_ms"] = timeout
    if age := connection.tuning.get("metadata.max.age.ms"):
        config["metadata_max_age_ms"] = min(age, config["metadata_max_age_ms"])
    if connection.tuning.get("socket.keepalive.enable") == "true":
        keepalive = socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1
        config["socket_options"] = [*config["socket_options"], keepalive]
    return config


def make_mock_topics(connection: Connection, names: Iterable[str]) -> None:
    """The mock cluster makes a topic when an ordinary producer asks about it."""
    with KafkaProducer(**common_config(connection) | {"kafka_client": KafkaNetClient}) as producer:
        for name in names:
            producer.partitions_for(name)


@contextlib.contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except errors.AuthorizationError as error:
        raise Denied(error) from None
    except (errors.OffsetOutOfRangeError, errors.LogTruncationError) as error:
        raise OutOfRange(str(error)) from None
    except (errors.RetriableError, errors.UnknownBrokerIdError) as error:
        raise Unavailable(f"Kafka is not available ({error}).") from None
    except errors.KafkaError as error:
        raise WorkerError(f"Kafka refused a request ({error}).") from None


class _NetClient(KafkaNetClient):
    def __init__(self, connection: Connection, **config: Any) -> None:
        net = NetworkSelector(**config)
        super().__init__(net, Manager(connection, net, **_network_config(connection, config)))
        # kafka-python 3.0 has this option but does not pass it on. A topic that a broker made
        # by itself would have a retention that loses the model.
        self.cluster.config["allow_auto_create_topics"] = False
        self.cluster.config["retry_backoff_ms"] = 20  # the least time between metadata requests
