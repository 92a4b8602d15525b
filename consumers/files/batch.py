"""Messages with the places that they came from."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from streamnb.consumers.records.message import Message, Refusal

Row = tuple[Message | Refusal, str, int]


class RowBatch(NamedTuple):
    """Consecutive rows. One that cannot be read stays in its place, as a refusal."""

    messages: list[Message | Refusal]
    files: Sequence[str]
    lines: Sequence[int]

    @classmethod
    def of(cls, rows: Iterable[Row]) -> RowBatch:
        messages, files, lines = zip(*rows, strict=True)
        return cls(list(messages), files, lines)

    def rows(self) -> Iterable[Row]:
        return zip(*self, strict=True)

    def refusals(self) -> list[tuple[int, Refusal]]:
        return [(row, each) for row, each in enumerate(self.messages) if isinstance(each, Refusal)]

    def cut(self, start: int, stop: int) -> RowBatch:
        return RowBatch(self.messages[start:stop], self.files[start:stop], self.lines[start:stop])

    def place(self, position: int) -> str:
        return f"{self.files[position]}, line {self.lines[position]}"
