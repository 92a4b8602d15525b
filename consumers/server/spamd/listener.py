"""Where spamd listens: on a port or a Unix socket."""

import asyncio
import contextlib
import errno
import functools
import ipaddress
import logging
import socket
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path

from streamnb.consumers.errors import UserError
from streamnb.consumers.server import limits
from streamnb.consumers.server.address import Address
from streamnb.consumers.server.service import Service
from streamnb.consumers.server.spamd.connection import Clients, Connection, Network

logger = logging.getLogger(__name__)

SOCKET_MODE = 0o660


def check(address: str, allowed: Sequence[str]) -> None:
    """Raises UserError if the options are wrong or unsafe."""
    networks = _networks(allowed)
    if _is_path(address):
        if networks:
            raise UserError("--spamd-allow is for a port; a Unix socket is open to its group")
    elif not Address.parse(address, "--spamd").is_loopback and not networks:
        raise UserError(
            f"spamd has no login, so whoever reaches {address} could teach the filter. "
            "Name the networks that may connect with --spamd-allow, such as 192.0.2.0/24."
        )


@contextlib.asynccontextmanager
async def listening(service: Service, address: str, allowed: Sequence[str]) -> AsyncIterator[None]:
    """Answers while the block runs, and then finishes the labels under way. Raises UserError."""
    check(address, allowed)
    model = service.served.model
    if not model.gives_verdicts:
        raise UserError(f"--spamd needs the spam filter, but the model is {model.kind}")
    clients = Clients(service, _networks(allowed))
    connect, loop = functools.partial(Connection, clients), asyncio.get_running_loop()
    backlog = limits.MAX_CONNECTIONS
    with contextlib.ExitStack() as stack:
        try:
            if _is_path(address):
                bound = stack.enter_context(_unix_socket(Path(address)))
                server = await loop.create_unix_server(connect, sock=bound, backlog=backlog)
                logger.info("spamd at %s", address)
            else:
                asked = Address.parse(address, "--spamd")
                server = await loop.create_server(connect, asked.host, asked.port, backlog=backlog)
                port = server.sockets[0].getsockname()[1]
                logger.info("spamd at %s", Address(asked.host, port), extra={"port": port})
        except OSError as error:
            raise UserError(
                f"spamd cannot listen at {address}: {error.strerror or error}"
            ) from None
        try:
            yield
        finally:
            server.close()
            await clients.dismiss()


def _is_path(address: str) -> bool:
    return "/" in address


def _networks(allowed: Sequence[str]) -> list[Network]:
    try:
        return [ipaddress.ip_network(text, strict=False) for text in allowed]
    except ValueError as error:
        raise UserError(f"--spamd-allow takes a network such as 192.0.2.0/24: {error}") from None


@contextlib.contextmanager
def _unix_socket(path: Path) -> Iterator[socket.socket]:
    """Nobody can connect before it listens, and by then it has its mode."""
    if path.is_socket() and _is_stale(path):
        path.unlink()
    with socket.socket(socket.AF_UNIX) as bound:
        bound.bind(str(path))
        try:
            path.chmod(SOCKET_MODE)
            yield bound
        finally:
            path.unlink(missing_ok=True)


def _is_stale(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        return probe.connect_ex(str(path)) == errno.ECONNREFUSED
