"""Runs Uvicorn inside our event loop."""

import asyncio
import contextlib
import logging
import socket
import time
from collections.abc import AsyncIterator
from typing import Any

import uvicorn

from streamnb.consumers.errors import UserError
from streamnb.consumers.server import limits
from streamnb.consumers.server.address import Address
from streamnb.consumers.server.http.app import Application
from streamnb.consumers.server.http.connection import Connection
from streamnb.consumers.server.service import Service

log = logging.getLogger(__name__)

# For the requests that are under way when it is told to stop.
_GRACE_SECONDS = 15


class _Server(uvicorn.Server):
    def capture_signals(self) -> Any:
        return contextlib.nullcontext()

    async def on_tick(self, counter: int) -> bool:
        """One look at all the connections each second costs less than a timer for each request."""
        overdue = time.monotonic() - limits.REQUEST_SECONDS
        for each in list(self.server_state.connections) if counter % 10 == 0 else ():
            if isinstance(each, Connection) and each.since < overdue:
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
        http=Connection,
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
