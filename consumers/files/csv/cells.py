"""The rows of a delimited file or a sheet as named columns of cells."""

import itertools
import operator
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from streamnb.consumers.errors import UserError
from streamnb.consumers.files.columns import Sample
from streamnb.consumers.files.sources import SAMPLE_ROWS
from streamnb.consumers.files.table import Cells

from .dialect import Records
from .header import filled, find_header


class CellReader:
    """Skips what stands above the header, blank rows, and repeats of the header."""

    def __init__(
        self,
        name: str,
        title: str,
        records: Iterator[Records],
        known: Collection[str],
        has_header: bool | None,
        separator: str | None = None,
    ) -> None:
        self.separator = separator
        lines, cells = next(records, Records([], []))
        rows = {i: row for i, row in enumerate(cells[: 2 * SAMPLE_ROWS]) if row and filled(row)}
        if not rows:
            raise UserError(f"{name} has no rows that can be read")
        header = find_header(list(rows.values())[:SAMPLE_ROWS], known, has_header)
        start = list(rows)[header.position]
        has_preamble = header.position > 0
        self.traits = [title] + ["no header"] * (not header.present and len(header.names) > 1)
        self.traits += [f"title skipped, starts at line {lines[start]}"] * has_preamble
        self._header = rows[start] if header.present else None
        self._width = len(header.names)
        self._index = {name: column for column, name in enumerate(header.names) if name}
        if len(self._index) < filled(header.names):
            twice = next(name for name in self._index if header.names.count(name) > 1)
            raise UserError(f"{name}, line {lines[start]}: two columns are named {twice!r}")
        self._named_width = max(self._index.values()) + 1
        self._last_column = header.names[self._named_width - 1]
        data = start + header.present if header.present or has_preamble else 0
        self._records = itertools.chain([Records(lines[data:], cells[data:])], records)
        below = [row for i, row in rows.items() if i >= data and row != self._header]
        whole = [row for row in below if len(row) >= self._named_width][:SAMPLE_ROWS]
        if not whole:
            which = f" with its {self._named_width} cells" if below else ""
            raise UserError(f"{name} has a header, but no rows{which}")
        self.sample: Sample = {name: [row[i] for row in whole] for name, i in self._index.items()}

    def read(self, used: Collection[str], text: str | None) -> Iterator[Cells]:
        """Where the text is the last named column, the cells past it are the rest of it."""
        spill = text == self._last_column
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
            (self._header and all(map(operator.contains, columns, self._header, strict=False)))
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
            elif row == self._header or not "".join(row).strip():
                continue
            elif len(row) > width and spill:
                row = [
                    *row[: width - 1],
                    (self.separator or "").join(filter(None, row[width - 1 :])),
                ]
            elif len(row) < width or (len(row) > self._width and filled(row[self._width :])):
                problems[len(rows)] = f"the row has {len(row)} cells, not {self._width}"
                row = [""] * width
            lines.append(line)
            rows.append(row[:width])
        return lines, rows
