"""Connecting with kafka-python, and its errors in our terms."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from kafka import KafkaProducer, TopicPartition, errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.protocol.consumer import OffsetForLeaderEpochRequest

from streamnb.consumers.errors import Denied, OutOfRange, Unavailable, WorkerError
from streamnb.consumers.kafka.clients.base import (
    RECONNECT_BACKOFF_MAX_MS,
    REQUEST_TIMEOUT_MS,
    Offsets,
    Partition,
)
from streamnb.consumers.kafka.clients.connection import Connection

MOCK_API_VERSION = (2, 3)
_LOGIN_ERRORS = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError)


def common_config(connection: Connection) -> dict[str, Any]:
    config = {
        "bootstrap_servers": connection.servers,
        "client_id": "streamnb",
        "kafka_client": _NetClient,
        "bootstrap_timeout_ms": connection.timeout * 1000,
        "request_timeout_ms": REQUEST_TIMEOUT_MS,
        "reconnect_backoff_max_ms": RECONNECT_BACKOFF_MAX_MS,
        "security_protocol": connection.security_protocol,
        "ssl_context": connection.tls.context() if connection.tls else None,
        "api_version": MOCK_API_VERSION if connection.mock else None,
    }
    if connection.sasl:
        config["sasl_mechanism"] = connection.sasl.mechanism
        config["sasl_plain_username"] = connection.sasl.username
        config["sasl_plain_password"] = connection.sasl.password
    return config


def make_mock_topics(connection: Connection, names: Iterable[str]) -> None:
    """The mock cluster makes a topic when an ordinary producer asks about it."""
    with KafkaProducer(**common_config(connection) | {"kafka_client": KafkaNetClient}) as producer:
        for name in names:
            producer.partitions_for(name)


def ask_epoch_ends(admin: Any, epochs: Mapping[Partition, int]) -> Offsets:
    """Sends OffsetForLeaderEpoch, for which the admin client has no method."""
    topic_type = OffsetForLeaderEpochRequest.OffsetForLeaderTopic
    manager, ends = admin._manager, {}
    partitions = [TopicPartition(*partition) for partition in epochs]
    for leader, led in manager.run(admin._async_get_leader_for_partitions, partitions).items():
        asked = defaultdict(list)
        for each in led:
            asked[each.topic].append(
                topic_type.OffsetForLeaderPartition(
                    partition=each.partition, current_leader_epoch=-1, leader_epoch=epochs[each]
                )
            )
        # Before version 3 it needs the rights of a broker.
        request = OffsetForLeaderEpochRequest(
            replica_id=-1, topics=list(asked.items()), min_version=3
        )
        try:
            response = manager.run(manager.send, request, leader)
        except errors.IncompatibleBrokerVersion:
            continue
        for topic in response.topics:
            for answer in topic.partitions:
                if answer.error_code:
                    raise errors.for_code(answer.error_code)(topic.topic)
                if answer.end_offset >= 0:
                    ends[topic.topic, answer.partition] = answer.end_offset
    return ends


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


class _Manager(KafkaConnectionManager):
    """Says why a first connection failed, which kafka-python only logs, and tidies up after it."""

    _failure: Exception | None = None
    _was_logging_in = False

    def get_connection(self, node_id: Any, *args: Any, **kwargs: Any) -> Any:
        if not self.cluster.is_bootstrap(node_id):
            return super().get_connection(node_id, *args, **kwargs)
        if isinstance(self._failure, _LOGIN_ERRORS):
            raise self._failure  # trying again would not help
        connection = super().get_connection(node_id, *args, **kwargs)
        connection.close_future.add_errback(self._note_failure, connection)
        return connection

    def bootstrap(self, *args: Any, **kwargs: Any) -> None:
        try:
            super().bootstrap(*args, **kwargs)
        except errors.KafkaError:
            self.close()
            self._net.close()
            raise self._explanation() from None

    def _note_failure(self, connection: Any, failure: Exception) -> None:
        self._failure = failure
        # kafka-python drops a broker's refusal if it arrives together with the hang-up.
        self._was_logging_in = connection.sasl_enabled and bool(connection.broker_version_data)

    def _explanation(self) -> WorkerError:
        servers, cause = ",".join(self.config["bootstrap_servers"]), self._failure or "no answer"
        if not self._was_logging_in:
            return Unavailable(
                f"Cannot reach Kafka at {servers} ({cause}). "
                "Check the address, and whether the broker expects TLS or SASL."
            )
        kind = WorkerError if isinstance(cause, _LOGIN_ERRORS) else Unavailable
        return kind(
            f"Kafka at {servers} refused the login ({cause}). "
            "Check the SASL mechanism, user name and password."
        )


class _NetClient(KafkaNetClient):
    def __init__(self, **config: Any) -> None:
        net = NetworkSelector(**config)
        super().__init__(net, _Manager(net, **config))
        # kafka-python 3.0 has this option but does not pass it on. A topic that a broker made
        # by itself would have a retention that loses the model.
        self.cluster.config["allow_auto_create_topics"] = False
        self.cluster.config["retry_backoff_ms"] = 20  # the least time between metadata requests
