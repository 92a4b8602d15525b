"""Messages with the places that they came from."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from streamnb.consumers.messages import Message, Refusal

Row = tuple[Message | Refusal, str, int]


class Batch(NamedTuple):
    """Consecutive rows. One that cannot be read stays in its place, as a refusal."""

    messages: list[Message | Refusal]
    files: Sequence[str]
    lines: Sequence[int]

    @classmethod
    def of(cls, rows: Iterable[Row]) -> "Batch":
        messages, files, lines = zip(*rows, strict=True)
        return cls(list(messages), files, lines)

    def rows(self) -> Iterable[Row]:
        return zip(*self, strict=True)

    def cut(self, start: int, stop: int) -> "Batch":
        return Batch(self.messages[start:stop], self.files[start:stop], self.lines[start:stop])

    def place(self, position: int) -> str:
        return f"{self.files[position]}, line {self.lines[position]}"
