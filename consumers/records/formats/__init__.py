"""How messages are written in records: one module for each format."""

from collections.abc import Sequence
from typing import Protocol

from streamnb.consumers.records.message import Message, Refusal


class Format(Protocol):
    def decode(self, values: Sequence[bytes | None]) -> list[Message | Refusal]:
        """A message for each record, or a refusal if no replica could ever read it.

        A failure that may pass raises Unavailable instead, and the batch is tried again.
        """

    def encode(self, message: Message) -> bytes: ...
