"""How much the clients of one server may ask of it, whichever protocol they speak."""

from streamnb.consumers.errors import Unavailable
from streamnb.consumers.records.formats.json import MAX_MESSAGE_BYTES

MAX_BODY_BYTES = MAX_MESSAGE_BYTES
#: For each protocol. Both together stay within the usual limit of 1,024 open files.
MAX_CONNECTIONS = 450
#: To send a whole request, and again to take its answer.
REQUEST_SECONDS = 30.0
#: In one request. Nobody else is answered while the model reads them.
MAX_MESSAGES = 10_000
_MAX_BUFFERED_BYTES = 8 * MAX_BODY_BYTES


class Busy(Unavailable):
    """The server has no room for another request just now."""


class BufferBudget:
    """Counts the bytes of all the requests that are being read or answered."""

    def __init__(self) -> None:
        self._taken = 0

    def take(self, size: int) -> None:
        if self._taken + size > _MAX_BUFFERED_BYTES:
            raise Busy(f"The server holds {_MAX_BUFFERED_BYTES >> 20} MiB of requests already.")
        self._taken += size

    def give_back(self, size: int) -> None:
        self._taken -= size
