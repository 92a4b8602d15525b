"""Uvicorn's HTTP connection, with limits that it lacks and a short cut for small predictions."""

import time
from typing import Any

from uvicorn.protocols.http.httptools_impl import (
    MAX_INCOMPLETE_SIZE,
    STATUS_LINE,
    HttpToolsProtocol,
)

from streamnb.consumers.errors import UserError
from streamnb.consumers.server import limits
from streamnb.consumers.server.http.app import Application, error_response
from streamnb.consumers.server.http.guard import Rejection
from streamnb.consumers.server.http.requests import Request

# A body up to this size is held outside the server's budget.
_SMALL_BYTES = 64 * 1024
_OK = STATUS_LINE[200] + b"content-type: application/json\r\n"


class Connection(HttpToolsProtocol):
    """An ASGI task costs more than predicting a short message does. So a request that needs no
    waiting is answered as soon as it is parsed, and Uvicorn is left with all the others."""

    app: Application

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        #: When the client last began or finished a request.
        self.since = time.monotonic()
        self.is_sending = False
        self._direct: Request | None = None
        if len(self.connections) > limits.MAX_CONNECTIONS:
            self.refuse(503, "busy", f"the server has {limits.MAX_CONNECTIONS} connections already")

    def send_400_response(self, msg: str) -> None:
        if self.incomplete_size > MAX_INCOMPLETE_SIZE and self._is_last_answer_sent():
            self.refuse(431, "too_large", f"the headers are over {MAX_INCOMPLETE_SIZE:,} bytes")
        else:
            super().send_400_response(msg)

    def on_message_begin(self) -> None:
        self.since, self.is_sending = time.monotonic(), True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self.incomplete_size = 0  # Uvicorn's count of the head, which the short cut must reset too
        path, _, query = self.url.partition(b"?")
        if path == b"/predict" and self._needs_no_waiting(headers := dict(self.headers)):
            self._direct = Request(headers, query)
        else:
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        if self._direct:
            self._direct.body += body
            self.incomplete_size = 0
        else:
            super().on_body(body)

    def on_message_complete(self) -> None:
        self.since, self.is_sending = time.monotonic(), False
        request, self._direct = self._direct, None
        if not request:
            super().on_message_complete()
        elif request.is_list:  # its answer is sent in parts
            super().on_headers_complete()
            super().on_body(request.body)
            super().on_message_complete()
        else:
            closing = not self.parser.should_keep_alive()
            try:
                self._write(_OK, self.app.predict_directly(request), closing)
            except (Rejection, UserError) as error:
                self._write_error(error, closing)

    def refuse(self, status: int, reason: str, detail: str) -> None:
        self._write_error(Rejection(status, reason, detail), closing=True)

    def _needs_no_waiting(self, headers: dict[bytes, bytes]) -> bool:
        """Not for its body, for an earlier answer, or for the client to read."""
        parser = self.parser
        return (
            0 < int(headers.get(b"content-length", 0)) <= _SMALL_BYTES
            and self._is_last_answer_sent()
            and not (self.expect_100_continue or self.flow.write_paused or parser.should_upgrade())
            and (parser.get_method(), parser.get_http_version()) == (b"POST", "1.1")
            and b"host" in headers
        )

    def _is_last_answer_sent(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def _write_error(self, error: Rejection | UserError, closing: bool) -> None:
        response = error_response(error)
        headers = [
            b"%s: %s\r\n" % each for each in response.raw_headers if each[0] != b"content-length"
        ]
        self._write(STATUS_LINE[response.status_code] + b"".join(headers), response.body, closing)

    def _write(self, head: bytes, body: bytes | memoryview, closing: bool) -> None:
        if not self.transport.is_closing():
            last = b"connection: close\r\n" if closing else b""
            self.transport.write(
                b"%s%scontent-length: %d\r\n\r\n%s" % (head, last, len(body), body)
            )
            if closing:
                self.transport.close()
