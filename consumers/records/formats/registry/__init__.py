"""Records in Confluent's wire format: a zero byte, a schema id, and Avro, Protobuf or JSON."""

import threading
from typing import TYPE_CHECKING, Any

from streamnb.consumers.errors import UserError
from streamnb.consumers.records.formats.json import MAX_MESSAGE_BYTES, refuse_size
from streamnb.consumers.records.message import Reason, Refusal

if TYPE_CHECKING:
    from streamnb.consumers.records.formats.registry.decoders import Decoder

_HEADER = 5
_MAX_SCHEMAS = 1000
_MAX_UNKNOWN_IDS = 10_000
# Short, because the next schema to be registered may get that very id.
_UNKNOWN_SECONDS = 1


class Registry:
    """Reads each record with its writer's schema. Threads may share it."""

    def __init__(self, url: str) -> None:
        try:
            from cachetools import TTLCache

            from streamnb.consumers.records.formats.registry import client, decoders
        except ImportError as error:
            raise UserError(
                f"a schema registry needs `pip install 'streamnb[registry]'` ({error})"
            ) from error
        self._client = client.Client(url)
        self._compile = decoders.compile_decoder
        self._decoders: dict[bytes, Decoder] = {}
        self._unknown: Any = TTLCache(_MAX_UNKNOWN_IDS, _UNKNOWN_SECONDS)
        self._lock = threading.Lock()

    def parse(self, value: bytes) -> Any:
        """Data as JSON could hold it, or a Refusal if no replica could ever read it.

        A failure that may pass raises Unavailable.
        """
        if len(value) > MAX_MESSAGE_BYTES:
            return refuse_size(value)
        header = value[:_HEADER]
        decode = self._decoders.get(header) or self._find(header)
        return decode if isinstance(decode, Refusal) else decode(value[_HEADER:])

    def has_subject(self, topic: str) -> bool:
        """Whether a schema is registered for the topic's values."""
        with self._lock:
            return self._client.has_subject(f"{topic}-value")

    def _find(self, header: bytes) -> Decoder | Refusal:
        id = int.from_bytes(header[1:], signed=True)
        if len(header) < _HEADER or header[0] or id < 0:
            return Refusal(Reason.UNDECODABLE, "the record does not start with a schema id")
        with self._lock:
            if header in self._decoders:
                return self._decoders[header]
            if id in self._unknown:
                return _unknown(id)
            schema = self._client.schema(id)
            if schema is None:
                self._unknown[id] = True
                return _unknown(id)
            if len(self._decoders) >= _MAX_SCHEMAS:
                del self._decoders[next(iter(self._decoders))]
            self._decoders[header] = self._compile(schema)
            return self._decoders[header]


def _unknown(id: int) -> Refusal:
    return Refusal(Reason.UNDECODABLE, f"the registry has no schema with the id {id}")
