"""Connecting with confluent-kafka, and its errors in our terms."""

import contextlib
import logging
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from streamnb.consumers.errors import Denied, Unavailable, WorkerError
from streamnb.consumers.kafka.clients import base, discovery
from streamnb.consumers.kafka.clients.connection import Connection
from streamnb.consumers.kafka.clients.oauth import OAuth

DENIED = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
}
_MISCONFIGURED = {
    KafkaError._INVALID_ARG,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
}

# It means something else by metadata.max.age.ms, and asks more often than that anyway.
_NOT_COMMON = {"metadata.max.age.ms", "compression.type", "linger.ms"}
_RENAMED = {"request.timeout.ms": "socket.timeout.ms"}

# librdkafka would otherwise write to stderr, whatever the program's logging does.
_log = logging.getLogger("kafka.librdkafka")


def common_config(connection: Connection) -> dict[str, Any]:
    config: dict[str, Any] = {
        "bootstrap.servers": ",".join(discovery.servers(connection)),
        "client.id": "streamnb",
        "logger": _log,
        "security.protocol": connection.security_protocol,
        "allow.auto.create.topics": False,
        "socket.nagle.disable": True,
        "socket.timeout.ms": base.REQUEST_TIMEOUT_MS,
        "reconnect.backoff.max.ms": base.RECONNECT_BACKOFF_MAX_MS,
        "topic.metadata.refresh.interval.ms": base.METADATA_AGE_MS,
        "metadata.max.age.ms": 900_000,  # by default a multiple of the line above
    }
    if tls := connection.tls:
        given = {
            "ssl.ca.location": tls.ca or "probe",
            "ssl.certificate.location": tls.cert,
            "ssl.key.location": tls.key or tls.cert,
            "ssl.key.password": tls.key_password,
        }
        config |= {name: str(value) for name, value in given.items() if value}
    if sasl := connection.sasl:
        config["sasl.mechanism"] = sasl.mechanism
        if isinstance(sasl, OAuth):
            sasl.tokens.get(connection.timeout)  # so that a failure is explained in our words
            config["oauth_cb"] = partial(_token, sasl)
        else:
            config["sasl.username"] = sasl.username
            config["sasl.password"] = sasl.password
    for name, value in connection.tuning.items():
        if name not in _NOT_COMMON:
            config[_RENAMED.get(name, name)] = value
    return config


def producer_config(connection: Connection, own: dict[str, Any]) -> dict[str, Any]:
    tuning = connection.tuning
    given = {name: tuning[name] for name in ("compression.type", "linger.ms") if name in tuning}
    return common_config(connection) | own | given


def _token(oauth: OAuth, _config: str) -> tuple[str, float, str, dict[str, str]]:
    """librdkafka asks again shortly before the time that this gives, but ten seconds after a
    failure. So it is told when the next token is due, and never of a failure."""
    with contextlib.suppress(WorkerError):  # kafka-python's connections report it
        oauth.tokens.get()
    token = oauth.tokens.latest
    assert token
    return token.value, max(token.refresh_at, time.time() + 1), "", dict(oauth.extensions)


def translate(error: Any) -> WorkerError:
    if error.code() in DENIED:
        return Denied(error.str())
    if error.fatal() or error.code() in _MISCONFIGURED:
        return WorkerError(f"Kafka refused a request ({error.str()}).")
    return Unavailable(f"Kafka is not available ({error.str()}).")


@contextlib.contextmanager
def fatal_errors() -> Iterator[None]:
    """For calls that run callbacks. confluent-kafka goes on running them after it has raised a
    fatal error, such as being fenced, and Python turns that into a SystemError."""
    try:
        yield
    except SystemError:
        raise KafkaException(KafkaError(KafkaError._FATAL, fatal=True)) from None


@contextlib.contextmanager
def translated() -> Iterator[None]:
    try:
        with fatal_errors():
            yield
    except KafkaException as error:
        raise translate(error.args[0]) from None
