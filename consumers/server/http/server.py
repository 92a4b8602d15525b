"""Uvicorn inside our event loop, with the limits on connections that it does not have itself."""

import asyncio
import contextlib
import http
import logging
import socket
import time
from collections.abc import AsyncIterator
from typing import Any

import msgspec
import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from streamnb.consumers.errors import UserError
from streamnb.consumers.server import limits
from streamnb.consumers.server.address import Address
from streamnb.consumers.server.http.app import Application
from streamnb.consumers.server.service import Service

log = logging.getLogger(__name__)

MAX_HEAD_BYTES = 64 * 1024
# For the requests that are under way when it is told to stop.
_GRACE_SECONDS = 15


class _Connection(HttpToolsProtocol):
    def connection_made(self, transport: Any) -> None:  # type: ignore[override]
        super().connection_made(transport)
        #: When the client last began or finished a request.
        self.since = time.monotonic()
        self.is_sending = False
        self._in_head, self._head_bytes = True, 0
        if len(self.connections) > limits.MAX_CONNECTIONS:
            self.refuse(503, "busy", f"the server has {limits.MAX_CONNECTIONS} connections already")

    def data_received(self, data: bytes | memoryview) -> None:
        if self._in_head:
            self._head_bytes += len(data)
        super().data_received(data)
        if self._in_head and self._head_bytes > MAX_HEAD_BYTES:
            self.refuse(431, "too_large", f"the headers are over {MAX_HEAD_BYTES:,} bytes")

    def on_message_begin(self) -> None:
        self.since, self.is_sending = time.monotonic(), True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._in_head = False
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self.since, self.is_sending = time.monotonic(), False
        self._in_head, self._head_bytes = True, 0
        super().on_message_complete()

    def refuse(self, status: int, reason: str, detail: str) -> None:
        body = msgspec.json.encode({"error": detail, "reason": reason})
        head = (
            f"HTTP/1.1 {status} {http.HTTPStatus(status).phrase}\r\nconnection: close\r\n"
            f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
        )
        if not self.transport.is_closing():
            self.transport.write(head.encode() + body)
            self.transport.close()


class _Server(uvicorn.Server):
    def capture_signals(self) -> Any:
        return contextlib.nullcontext()

    async def on_tick(self, counter: int) -> bool:
        """One look at all the connections each second costs less than a timer for each request."""
        overdue = time.monotonic() - limits.REQUEST_SECONDS
        for each in list(self.server_state.connections) if counter % 10 == 0 else ():
            if isinstance(each, _Connection) and each.since < overdue:
                if each.is_sending:
                    detail = f"the request took over {limits.REQUEST_SECONDS:g} seconds to arrive"
                    each.refuse(408, "too_slow", detail)
                each.transport.abort()
        return await super().on_tick(counter)


def bind(address: Address) -> socket.socket:
    """Before the model is loaded, so that a taken port is known at once."""
    listener = socket.socket(socket.AF_INET6 if ":" in address.host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind(address)
    except OSError as error:
        listener.close()
        raise UserError(
            f"cannot serve HTTP on {address}: {error.strerror}. Choose another --http."
        ) from None
    return listener


@contextlib.asynccontextmanager
async def listening(
    service: Service, listener: socket.socket, token: str | None
) -> AsyncIterator[None]:
    config = uvicorn.Config(
        Application(service, token),
        interface="asgi3",
        http=_Connection,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=int(limits.REQUEST_SECONDS),
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    server = _Server(config)
    listener.listen(config.backlog)
    address = Address(*listener.getsockname()[:2])
    serving = asyncio.create_task(server.serve([listener]))
    log.info("HTTP and the console at http://%s/", address, extra={"port": address.port})
    try:
        yield
    finally:
        server.should_exit = True
        await serving
