"""A kafka-python client's connections: finding a broker that answers, and finding one again.

Left alone it gives one broker at a time the whole timeout, and bootstraps only once.
"""

import random
import ssl
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from kafka import errors
from kafka.future import Future
from kafka.net.manager import KafkaConnectionManager

from streamnb.consumers.errors import Unavailable, WorkerError
from streamnb.consumers.kafka.clients import discovery
from streamnb.consumers.kafka.clients.connection import Connection

_LOGIN_ERRORS = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError)
_FINAL_ERRORS = (*_LOGIN_ERRORS, errors.IncompatibleBrokerVersion)
# Seconds before the next broker is tried as well, and before all are.
_STAGGER, _MAX_STAGGER = 0.25, 1.0
# A broker that has owed an answer for this many seconds is given no request that another can take.
_OVERDUE = 1.0
_RECEIVE_BYTES = 1024 * 1024


class Manager(KafkaConnectionManager):
    """Also says why a first connection failed, which kafka-python only logs."""

    def __init__(self, connection: Connection, net: Any, **config: Any) -> None:
        super().__init__(net, **config)
        self._connection = connection
        self._is_bootstrapping = False
        self._failure: Exception | None = None
        self._was_logging_in = False
        self.cluster.add_listener(self._remember_brokers)

    def bootstrap(self, *args: Any, **kwargs: Any) -> None:
        try:
            super().bootstrap(*args, **kwargs)
        except errors.KafkaError:
            explanation = self._explanation()
            self.close()
            self._net.close()
            raise explanation from None

    def send(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().send(*args, **kwargs)
        except errors.UnknownBrokerIdError as error:
            # A new leader may be named before its address is known. Raised during a poll, this
            # would lose the records in hand, and nothing would be fetched from that broker again.
            self.cluster.request_update()
            return Future().failure(errors.NodeNotReadyError(*error.args))

    def least_loaded_node(self) -> Any:
        """Prefers a broker that answers to one that is idle, which may be frozen."""
        overdue, loads = time.monotonic() - _OVERDUE, {}
        for broker in self.cluster.brokers():
            connection = self._conns.get(broker.node_id)
            if connection and connection.connected and not connection.paused:
                sent = [sent_at for _, _, sent_at, *_ in connection.in_flight_requests.copy()]
                if not sent or sent[0] > overdue:
                    loads[broker.node_id] = len(sent)
        return min(loads, key=loads.__getitem__) if loads else super().least_loaded_node()

    async def _do_bootstrap(self, deadline: float | None) -> bool:
        self._is_bootstrapping = True
        try:
            given = self.cluster.bootstrap_brokers()
            self.cluster.update_metadata(await self._race(self._ask_metadata, given, deadline))
            # Those that it names may be frozen too.
            named = self.cluster.brokers()
            await self._race(self._open, random.sample(named, len(named)), deadline)
        finally:
            self._is_bootstrapping = False
        self.cluster.start_refresh_loop()
        return True

    async def _connect(self, node: Any, connection: Any, **options: Any) -> None:
        await super()._connect(node, connection, **options)
        if self.bootstrapped and not (
            self.closed
            or self._is_bootstrapping
            or self.cluster.is_bootstrap(node.node_id)
            or any(each.connected for each in self._conns.values())
        ):
            self._is_bootstrapping = True
            self.call_soon(self._do_bootstrap, time.monotonic() + self._connection.timeout)

    async def _build_transport(self, *args: Any, **kwargs: Any) -> Any:
        if provider := self.config["sasl_oauth_token_provider"]:
            provider.token()  # a failure here backs off, while one during the login does not
        transport = await super()._build_transport(*args, **kwargs)
        transport._sock_recv = partial(_receive, transport._sock)
        return transport

    async def _race(
        self,
        attempt: Callable[[Any, float | None], Awaitable[Any]],
        brokers: list[Any],
        deadline: float | None,
    ) -> Any:
        """The result of the first attempt that succeeds."""
        result = Future()

        def milliseconds_left() -> float | None:
            return None if deadline is None else max(0.0, deadline - time.monotonic()) * 1000

        async def keep_trying(node_id: Any, delay: float) -> None:
            await self._net.sleep(delay)
            while not (result.is_done or self.closed or milliseconds_left() == 0):
                try:
                    value = await attempt(node_id, milliseconds_left())
                    if not result.is_done:
                        result.success(value)
                except errors.NodeNotReadyError:
                    await self._net.sleep(max(self.connection_delay(node_id), 0.01))
                except Exception as error:
                    if isinstance(error, _FINAL_ERRORS) and not result.is_done:
                        self._failure = error
                        result.failure(error)
                    self.update_backoff(node_id)

        for number, broker in enumerate(brokers):
            self.call_soon(keep_trying, broker.node_id, min(number * _STAGGER, _MAX_STAGGER))
        return await self.wait_for(result, milliseconds_left())

    async def _open(self, node_id: Any, timeout_ms: float | None, **options: Any) -> Any:
        connection = self.get_connection(node_id, timeout_ms, **options)
        try:
            return await connection
        except Exception as error:
            self._failure = error
            # kafka-python drops a broker's refusal if it arrives together with the hang-up.
            self._was_logging_in = (
                connection.sasl_enabled
                and bool(connection.broker_version_data)
                and not self.cluster.brokers()
            )
            raise

    async def _ask_metadata(self, node_id: Any, timeout_ms: float | None) -> Any:
        connection = await self._open(
            node_id, timeout_ms, refresh_metadata_on_err=False, reset_backoff_on_connect=False
        )
        try:
            metadata = await connection.send_request(self.cluster.metadata_request())
        finally:
            connection.close()
        if not metadata.brokers:
            raise errors.MetadataEmptyBrokerList
        return metadata

    def _remember_brokers(self, cluster: Any) -> None:
        addresses = {broker.node_id: _address(broker) for broker in cluster.brokers()}
        discovery.remember(self._connection, addresses)

    def _explanation(self) -> WorkerError:
        servers, cause = ",".join(self._connection.servers), self._failure or "no answer"
        if self._was_logging_in:
            kind = WorkerError if isinstance(cause, _LOGIN_ERRORS) else Unavailable
            has_token = self.config["sasl_oauth_token_provider"]
            login = "token's scope and extensions" if has_token else "user name and password"
            return kind(
                f"Kafka at {servers} refused the login ({cause}). "
                f"Check the SASL mechanism, {login}."
            )
        if named := ",".join(map(_address, self.cluster.brokers())):
            return Unavailable(
                f"Cannot reach Kafka at {named} ({cause}), where {servers} says that it is. "
                "Check the brokers' advertised.listeners."
            )
        return Unavailable(
            f"Cannot reach Kafka at {servers} ({cause}). "
            "Check the address, and whether the broker expects TLS or SASL."
        )


def _receive(sock: Any) -> tuple[bytes, Exception | None]:
    """All that has arrived. kafka-python reads 4 KB at a time, and waits for the GIL after each."""
    pieces = []
    try:
        while piece := sock.recv(_RECEIVE_BYTES):
            pieces.append(piece)
        error = errors.KafkaConnectionError("socket disconnected")
    except BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError:
        error = None
    except OSError as cause:
        error = errors.KafkaConnectionError(cause)
    return b"".join(pieces), error


def _address(broker: Any) -> str:
    host = f"[{broker.host}]" if ":" in broker.host else broker.host
    return f"{host}:{broker.port}"
