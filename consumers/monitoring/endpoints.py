"""A monitor over HTTP: /metrics, /healthz and /readyz."""

import contextlib
import errno
import logging
import socket
import threading
from collections.abc import Iterator
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

from prometheus_client import make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from streamnb.consumers.errors import UserError
from streamnb.consumers.monitoring.monitor import Monitor

log = logging.getLogger(__name__)

DEFAULT_HOST = "127.0.0.1"
# Workers on one host each take the first of these that is free; 0 is any port at all.
DEFAULT_PORTS = (*range(9464, 9496), 0)


class _Handler(WSGIRequestHandler):
    timeout = 10  # a client that says nothing does not keep its thread

    def log_message(self, format: str, *args: Any) -> None:
        """Probes come every few seconds, and would drown the log."""


class _Server(ThreadingWSGIServer):
    def handle_error(self, request: Any, client_address: Any) -> None:
        log.debug("A monitoring request was broken off")


class _ServerV6(_Server):
    address_family = socket.AF_INET6


@contextlib.contextmanager
def endpoints(monitor: Monitor, host: str = DEFAULT_HOST, port: int | None = None) -> Iterator[int]:
    """Serves the monitor from another thread for the length of the block. Gives the port."""
    with _listen(host, port) as server:
        server.set_app(_application(monitor))
        threading.Thread(target=server.serve_forever, name="endpoints", daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def _listen(host: str, port: int | None) -> WSGIServer:
    server = _ServerV6 if ":" in host else _Server
    for candidate in DEFAULT_PORTS if port is None else [port]:
        try:
            return server((host, candidate), _Handler)
        except OSError as error:
            failure = error
            if error.errno != errno.EADDRINUSE:
                break
    raise UserError(
        f"cannot serve metrics on {host}, port {candidate}: {failure.strerror}. "
        "Choose another --metrics-host or --metrics-port."
    )


def _application(monitor: Monitor) -> Any:
    metrics = make_wsgi_app(monitor.registry)

    def application(environ: dict[str, Any], start_response: Any) -> Any:
        path = environ["PATH_INFO"]
        if path == "/metrics":
            return metrics(environ, start_response)
        if path == "/healthz":
            status = "200 OK" if monitor.alive else "503 Stuck"
        elif path == "/readyz":
            status = "200 OK" if monitor.alive and monitor.ready else "503 Not Ready"
        else:
            status = "404 Not Found"
        start_response(status, [("Content-Type", "text/plain")])
        return [f"{status}\n".encode()]

    return application
