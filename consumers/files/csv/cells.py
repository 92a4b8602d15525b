"""A delimited file as named columns of cells."""

import itertools
import operator
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from streamnb.consumers.errors import UserError
from streamnb.consumers.files.sources import SAMPLE_ROWS, Block

from .dialect import Dialect, Records
from .header import filled, find_header


class Cells(NamedTuple):
    """Consecutive rows, column by column. A row in `problems` has blank cells."""

    lines: Sequence[int]
    columns: dict[str, Sequence[str]]
    problems: dict[int, str]


class CellReader:
    """Skips what stands above the header, blank rows, and repeats of the header."""

    def __init__(
        self,
        name: str,
        blocks: Iterator[Block],
        dialect: Dialect,
        known: Collection[str],
        has_header: bool | None,
    ) -> None:
        self._separator = dialect.separator or ""
        records = dialect.records(blocks)
        lines, cells = next(records)
        rows = {i: row for i, row in enumerate(cells[:SAMPLE_ROWS]) if row and filled(row)}
        if not rows:
            raise UserError(f"{name} has no rows that can be read")
        header = find_header(list(rows.values()), known, has_header)
        start = list(rows)[header.position]
        self.first_line = lines[start]
        self.has_preamble = header.position > 0
        self.header = rows[start] if header.present else None
        self._width = len(header.names)
        self._index = {name: column for column, name in enumerate(header.names) if name}
        if len(self._index) < filled(header.names):
            twice = next(name for name in self._index if header.names.count(name) > 1)
            raise UserError(f"{name}, line {self.first_line}: two columns are named {twice!r}")
        self._named_width = max(self._index.values()) + 1
        self.last_column = header.names[self._named_width - 1]
        data = start + header.present if header.present or self.has_preamble else 0
        self._records = itertools.chain([Records(lines[data:], cells[data:])], records)
        below = [row for i, row in rows.items() if i >= data and row != self.header]
        whole = [row for row in below if len(row) >= self._named_width]
        if not whole:
            which = f" with its {self._named_width} cells" if below else ""
            raise UserError(f"{name} has a header, but no rows{which}")
        #: The first cells of each column.
        self.sample = {name: [row[i] for row in whole] for name, i in self._index.items()}

    def read(self, spill: bool) -> Iterator[Cells]:
        """With `spill`, cells past the last named column are the rest of its text."""
        for records in self._records:
            lines, problems = records.lines, dict[int, str]()
            columns = self._if_regular(records.cells)
            if columns is None:
                lines, rows = self._repair(records, spill, problems)
                columns = list(zip(*rows, strict=True))
            if columns:
                yield Cells(lines, {name: columns[i] for name, i in self._index.items()}, problems)

    def _if_regular(self, rows: Sequence[Any]) -> list[Sequence[str]] | None:
        if not all(rows) or set(map(len, rows)) != {self._width}:
            return None
        columns: list[Sequence[str]] = list(zip(*rows, strict=True))
        if (
            (self.header and all(map(operator.contains, columns, self.header)))
            or any(map(any, columns[self._named_width :]))
            or not any(all(map(str.strip, column)) for column in columns)
        ):
            return None
        return columns

    def _repair(
        self, records: Records, spill: bool, problems: dict[int, str]
    ) -> tuple[list[int], list[list[str]]]:
        width = self._named_width
        lines: list[int] = []
        rows: list[list[str]] = []
        for line, row in zip(*records, strict=True):
            if row is None:
                problems[len(rows)] = "a quoted cell is not closed, or has text after its quote"
                row = [""] * width
            elif row == self.header or not "".join(row).strip():
                continue
            elif len(row) > width and spill:
                row = [*row[: width - 1], self._separator.join(filter(None, row[width - 1 :]))]
            elif len(row) < width or (len(row) > self._width and filled(row[self._width :])):
                problems[len(rows)] = f"the row has {len(row)} cells, not {self._width}"
                row = [""] * width
            lines.append(line)
            rows.append(row[:width])
        return lines, rows
