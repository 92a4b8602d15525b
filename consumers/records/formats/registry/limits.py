"""Counts a record's values before it is decoded, since a few bytes can claim billions."""

from streamnb.consumers.records.formats.json_limits import MAX_VALUES
from streamnb.consumers.records.message import Reason, Refusal


class PastLimit(Exception):
    """Holds the refusal."""


class Scanner:
    """Steps through a payload and builds nothing. Reading past its end raises IndexError."""

    def __init__(self, payload: bytes, max_depth: int) -> None:
        self.payload, self.position = payload, 0
        self._max_depth, self._values = max_depth, 0

    def varint(self) -> int:
        number = 0
        for shift in range(0, 70, 7):
            byte = self.payload[self.position]
            self.position += 1
            number |= (byte & 127) << shift
            if byte < 128:
                return number
        raise ValueError("a number has over ten bytes")

    def zigzag(self) -> int:
        number = self.varint()
        return (number >> 1) ^ -(number & 1)

    def skip(self, length: int) -> None:
        if not 0 <= length <= len(self.payload) - self.position:
            raise IndexError("a length leads out of the record")
        self.position += length

    def count(self, values: int, depth: int) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            raise PastLimit(Refusal(Reason.TOO_LARGE, f"the record has over {MAX_VALUES:,} values"))
        if depth > self._max_depth:
            detail = f"the record is nested more than {self._max_depth} levels deep"
            raise PastLimit(Refusal(Reason.TOO_DEEP, detail))
