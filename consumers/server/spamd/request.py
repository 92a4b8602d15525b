"""A request, put together from its bytes as they arrive."""

import re
import zlib
from enum import IntEnum

from streamnb.consumers.server import limits

MAX_HEAD_BYTES = 8192
_INFLATED_AT_ONCE = 1 << 20

# No browser can be made to send such a line, so no web page can teach the filter.
_FIRST_LINE = re.compile(
    rb"(CHECK|SYMBOLS|REPORT|REPORT_IFSPAM|PROCESS|HEADERS|TELL|PING|SKIP)"
    rb" SPAMC/(\d{1,2})\.(\d{1,2})\r?\n"
)
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_LENGTH = re.compile(r"[0-9]{1,18}")


class Status(IntEnum):
    """The protocol's codes are those of sysexits.h."""

    EX_DATAERR = 65
    EX_UNAVAILABLE = 69
    EX_SOFTWARE = 70
    EX_TEMPFAIL = 75
    EX_PROTOCOL = 76
    EX_NOPERM = 77
    EX_TIMEOUT = 79


class Rejected(Exception):
    """`why` quotes nothing that the client sent, so it may be logged."""

    def __init__(self, status: Status, why: str) -> None:
        super().__init__(why)
        self.status = status


class Request:
    """What it holds of the mail counts against `buffers` until `release`."""

    def __init__(self, buffers: limits.BufferBudget) -> None:
        self.command = ""
        self.version = (0, 0)
        #: Names and values in lower case.
        self.headers: dict[str, str] = {}
        self._buffers, self._taken = buffers, 0
        self._head: bytes | None = b""
        self._mail = bytearray()
        self._missing: int | None = None  # without Content-length, the mail ends with the stream
        self._inflater: zlib._Decompress | None = None

    def feed(self, data: bytes) -> bool:
        """Whether the request is now whole. Raises Rejected or Busy."""
        if self._head is not None:
            data = self._head + data
            if (start := self._read_head(data)) is None:
                self._head = data
                return False
            self._head, data = None, data[start:]
        if self._missing is not None:
            data = data[: self._missing]
            self._missing -= len(data)
        if self._inflater:
            self._inflate(self._inflater, data)
        else:
            self._keep(data)
        return self._missing == 0

    def take_mail(self) -> bytes:
        """Once the request is whole, or its stream has ended. Raises Rejected."""
        if self._head is not None or self._missing or (self._inflater and not self._inflater.eof):
            raise Rejected(Status.EX_PROTOCOL, "the request was cut short")
        mail, self._mail = bytes(self._mail), bytearray()
        return mail

    def release(self) -> None:
        self._buffers.give_back(self._taken)
        self._mail, self._taken = bytearray(), 0

    def _read_head(self, data: bytes) -> int | None:
        """Where the mail starts, or None until that is known."""
        if first := _FIRST_LINE.match(data):
            self.command, self.version = first[1].decode(), (int(first[2]), int(first[3]))
            has_mail = self.command not in ("PING", "SKIP")
            self._missing = None if has_mail else 0
            if self.version < ((1, 1) if has_mail else (1, 5)):  # these sent no headers
                return first.end()
            if end := _END_OF_HEAD.search(data, first.end() - 1, MAX_HEAD_BYTES):
                if has_mail:
                    self._read_headers(data[first.end() : end.start()])
                return end.end()
        elif b"\n" in data:
            raise Rejected(Status.EX_PROTOCOL, "the first line is not a command of spamd")
        if len(data) >= MAX_HEAD_BYTES:
            raise Rejected(Status.EX_PROTOCOL, f"the headers are over {MAX_HEAD_BYTES} bytes")
        return None

    def _read_headers(self, lines: bytes) -> None:
        for line in lines.lower().splitlines():
            name, colon, value = line.decode("latin-1").partition(":")
            if not colon:
                raise Rejected(Status.EX_PROTOCOL, "a header has no colon")
            self.headers[name] = value.strip()
        if (length := self.headers.get("content-length")) is not None:
            if not _LENGTH.fullmatch(length):
                raise Rejected(Status.EX_PROTOCOL, "Content-length is not a number")
            self._missing = int(length)
            _check_size(self._missing)
        if (compression := self.headers.get("compress")) is not None:
            if compression != "zlib":
                raise Rejected(Status.EX_PROTOCOL, "the only compression is zlib")
            self._inflater = zlib.decompressobj()

    def _inflate(self, inflater: zlib._Decompress, data: bytes) -> None:
        try:
            # Past its end, the inflater would hoard whatever else is sent.
            while not inflater.eof and (piece := inflater.decompress(data, _INFLATED_AT_ONCE)):
                self._keep(piece)
                data = inflater.unconsumed_tail
        except zlib.error:
            raise Rejected(Status.EX_DATAERR, "the mail is not valid zlib data") from None

    def _keep(self, piece: bytes) -> None:
        _check_size(self._taken + len(piece))
        self._buffers.take(len(piece))
        self._taken += len(piece)
        self._mail += piece


def _check_size(size: int) -> None:
    if size > limits.MAX_BODY_BYTES:
        raise Rejected(Status.EX_DATAERR, f"the mail is over {limits.MAX_BODY_BYTES} bytes")
