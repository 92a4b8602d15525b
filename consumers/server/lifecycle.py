"""A server's life: load the model, listen until told to stop, and finish what was begun."""

import asyncio
import contextlib
import gc
import logging
import signal
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

import uvloop

from streamnb.consumers.errors import UserError
from streamnb.consumers.monitoring.monitor import Monitor
from streamnb.consumers.server import spamd
from streamnb.consumers.server.address import Address
from streamnb.consumers.server.backend import Backend
from streamnb.consumers.server.http import server as http
from streamnb.consumers.server.service import Service

log = logging.getLogger(__package__)


@dataclass(frozen=True, kw_only=True)
class Interfaces:
    http: Address
    token: str | None = field(default=None, repr=False)
    spamd: str | None = None
    spamd_networks: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not (self.http.is_loopback or self.token):
            raise UserError(
                f"Other machines can reach {self.http}, so it needs a token: give --token-file, "
                "or set STREAMNB_TOKEN."
            )
        if self.spamd:
            spamd.check(self.spamd, self.spamd_networks)


def serve(open_backend: Callable[[Monitor], Backend], interfaces: Interfaces) -> None:
    """Returns after SIGTERM or SIGINT. Raises UserError if it cannot start or must not go on."""
    with http.bind(interfaces.http) as listener:
        monitor = Monitor()
        backend = open_backend(monitor)
        gc.freeze()  # a full collection would hold up a prediction
        uvloop.run(_serve(backend, monitor, interfaces, listener))
    log.info("Stopped")


async def _serve(
    backend: Backend, monitor: Monitor, interfaces: Interfaces, listener: socket.socket
) -> None:
    service, stopping = Service(backend, monitor), asyncio.Event()
    for number in signal.SIGTERM, signal.SIGINT:
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    # Left in reverse: the listeners wait for labels that the tasks are still writing.
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(service.close)
        jobs = stopping.wait(), service.write_labels(), service.keep_current(), _confirm(monitor)
        tasks: list[asyncio.Task[object]] = list(map(asyncio.create_task, jobs))
        for task in tasks:
            stack.callback(task.cancel)
        if interfaces.spamd:
            networks = interfaces.spamd_networks
            await stack.enter_async_context(spamd.listening(service, interfaces.spamd, networks))
        await stack.enter_async_context(http.listening(service, listener, interfaces.token))
        model = service.served.model
        log.info("Ready: a %s model that has learned %d events", model.kind, model.n_learned)
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in ended:
            task.result()


async def _confirm(monitor: Monitor) -> NoReturn:
    """A server is ready for as long as its loop turns, as it needs nothing else to predict."""
    while True:
        monitor.ready = True
        monitor.beat()
        await asyncio.sleep(1)
