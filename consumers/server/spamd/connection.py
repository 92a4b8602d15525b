"""One client's connection, which carries one request."""

import asyncio
import ipaddress
from collections.abc import Sequence
from typing import Any

from streamnb.consumers.server import limits
from streamnb.consumers.server.service import Service
from streamnb.consumers.server.spamd import commands
from streamnb.consumers.server.spamd.request import Rejected, Request, Status

Network = ipaddress.IPv4Network | ipaddress.IPv6Network

LINGER_SECONDS = 2


class Clients:
    """Who may connect besides this host, and who is connected."""

    def __init__(self, service: Service, networks: Sequence[Network]) -> None:
        self.service, self._networks = service, networks
        self.connections: set[Connection] = set()
        self.learning: set[asyncio.Task[None]] = set()

    def admit(self, connection: Connection, transport: asyncio.Transport) -> None:
        """Raises Rejected. Without named networks, only this host can reach the socket."""
        if self._networks and not self._is_allowed(transport.get_extra_info("peername")):
            raise Rejected(Status.EX_NOPERM, "the client is in no network of --spamd-allow")
        if len(self.connections) >= limits.MAX_CONNECTIONS:
            raise Rejected(Status.EX_TEMPFAIL, f"{limits.MAX_CONNECTIONS} clients are connected")
        self.connections.add(connection)

    async def dismiss(self) -> None:
        """Labels under way are finished and answered first, unless the store has hung."""
        for connection in self.connections:
            connection.stop_reading()
        if self.learning:
            await asyncio.wait(self.learning, timeout=limits.REQUEST_SECONDS)
        await asyncio.sleep(0)  # uvloop sends at the end of a turn
        for connection in list(self.connections):
            connection.abort()

    def _is_allowed(self, peer: Any) -> bool:
        if not peer:  # it has gone already
            return False
        address = ipaddress.ip_address(peer[0])
        return address.is_loopback or any(address in network for network in self._networks)


class Connection(asyncio.Protocol):
    def __init__(self, clients: Clients) -> None:
        self._clients = clients
        self._request = Request(clients.service.buffers)
        self._reading, self._learning, self._lost = True, False, False
        self._deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.Transport = transport
        try:
            self._clients.admit(self, transport)
        except Rejected as error:
            self._send(commands.failure(error))
        else:
            self._set_deadline(limits.REQUEST_SECONDS)

    def data_received(self, data: bytes) -> None:
        try:
            if self._reading and self._request.feed(data):
                self._answer()
        except Exception as error:
            self._refuse(error)

    def eof_received(self) -> bool:
        """Most clients close their half, and then wait for the answer."""
        try:
            if self._reading and self._request.command:  # a port probe says nothing
                self._answer()
        except Exception as error:
            self._send(commands.failure(error))
        return self._learning

    def connection_lost(self, error: Exception | None) -> None:
        self._lost = True
        self._set_deadline(None)
        if not self._learning:
            self._leave()

    def stop_reading(self) -> None:
        self._reading = False

    def abort(self) -> None:
        self._transport.abort()

    def _answer(self) -> None:
        self._reading = False
        mail = self._request.take_mail()
        if self._request.command != "TELL":
            self._send(commands.answer(self._clients.service, self._request, mail))
            return
        self._learning = True
        self._set_deadline(None)
        task = asyncio.create_task(self._learn(mail))
        self._clients.learning.add(task)
        task.add_done_callback(self._clients.learning.discard)

    async def _learn(self, mail: bytes) -> None:
        try:
            answer = await commands.tell(self._clients.service, self._request, mail)
        except Exception as error:
            answer = commands.failure(error)
        self._learning = False
        if self._lost:
            self._leave()
        else:
            self._send(answer)

    def _send(self, answer: bytes) -> None:
        self._reading = False
        if not self._transport.is_closing():
            self._transport.write(answer)
            self._transport.close()
        if self._transport.get_write_buffer_size():
            self._set_deadline(limits.REQUEST_SECONDS)

    def _refuse(self, error: Exception) -> None:
        """Closing while the client still sends would reset the connection, and lose the reason."""
        self._reading = False
        self._request.release()
        self._transport.write(commands.failure(error))
        self._transport.write_eof()
        self._set_deadline(LINGER_SECONDS)

    def _set_deadline(self, seconds: float | None) -> None:
        if self._deadline:
            self._deadline.cancel()
        if seconds is not None:
            self._deadline = asyncio.get_running_loop().call_later(seconds, self._expire)

    def _expire(self) -> None:
        if self._reading:
            why = f"the request took over {limits.REQUEST_SECONDS:g} seconds"
            self._refuse(Rejected(Status.EX_TIMEOUT, why))
        else:
            self.abort()

    def _leave(self) -> None:
        self._request.release()
        self._clients.connections.discard(self)
