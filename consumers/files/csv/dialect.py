"""Splits the lines of a CSV or TSV file into cells."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from streamnb.consumers.files.sources import MAX_ROW_CHARS, Block

SEPARATORS = ("\t", ";", ",", "|")  # on a tie the first wins: commas are common inside cells
_SNIFFED_LINES = 200

csv.field_size_limit(MAX_ROW_CHARS)


class Records(NamedTuple):
    """Rows of cells and the line that each starts on; `None` where the quoting is broken."""

    lines: Sequence[int]
    cells: Sequence[list[str] | None]


@dataclass(frozen=True)
class Dialect:
    """How a file is split. Without a separator, each line is one cell."""

    separator: str | None
    quoted: bool = True

    def reader(self, lines: Iterable[str]) -> Iterator[list[str]]:
        if self.separator is None:
            return ([line] for line in lines)
        if not self.quoted:
            return map(str.split, lines, itertools.repeat(self.separator))
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)

    def records(self, blocks: Iterator[Block]) -> Iterator[Records]:
        bare = Dialect(self.separator, quoted=False)
        for first, lines in blocks:
            # Splitting is twice as quick, where there is neither a quote nor a space to skip.
            is_bare = not any(map("".join(lines).__contains__, '" '))
            try:
                cells = list((bare if is_bare else self).reader(lines))
            except csv.Error:
                cells = []
            if len(cells) == len(lines):
                yield Records(range(first, first + len(lines)), cells)
            else:
                yield from self._one_by_one(first, lines, blocks)

    def _one_by_one(
        self, first: int, lines: list[str], blocks: Iterator[Block]
    ) -> Iterator[Records]:
        """Reads rows that span lines, or blocks. A broken quote costs its own line only."""
        start = end = size = 0

        def rest() -> Iterator[str]:
            nonlocal end, size
            while size < MAX_ROW_CHARS:
                if end == len(lines):
                    if (block := next(blocks, None)) is None:
                        return
                    lines.extend(block.lines)
                end += 1
                size += len(lines[end - 1])
                yield lines[end - 1] + "\n"

        while lines:
            numbers: list[int] = []
            rows: list[list[str] | None] = []
            stop, reader = len(lines), self.reader(rest())
            while start < stop:
                try:
                    size = 0
                    row = next(reader)
                except csv.Error:
                    row = None
                if row is None or self._swallows_a_row(row, lines[start:end]):
                    end, reader = start + 1, self.reader(rest())
                    row = lines[start].split("\t") if self.separator == "\t" else None
                numbers.append(first + start)
                rows.append(row)
                start = end
            yield Records(numbers, rows)
            del lines[:start]
            first += start
            start = end = 0

    def _swallows_a_row(self, row: list[str], lines: list[str]) -> bool:
        """Whether two stray quotation marks have glued whole lines of a TSV file together."""
        return (
            self.separator == "\t"
            and len(lines) > 1
            and all(line.count("\t") >= len(row) - 1 for line in lines[:2])
        )


def sniff(lines: list[str], separator: str | None = None) -> Dialect:
    """The dialect that splits the most lines into the same number of cells.

    `csv.Sniffer` is no help here: apostrophes in prose and a title above the header mislead it.
    """
    if separator is None:
        share = {each: _regular_share(lines[:_SNIFFED_LINES], each) for each in SEPARATORS}
        best = max(share.values())
        if best < 0.5:
            return Dialect(None)
        separator = next(each for each in SEPARATORS if share[each] >= 0.9 * best)
    return Dialect(separator, quoted=separator != "\t" or not _has_bare_quotes(lines))


def _regular_share(lines: list[str], separator: str) -> float:
    if separator == "\t":  # tabs are rare inside cells, and quotation marks may mean nothing
        dialect = Dialect(separator, quoted=not _has_bare_quotes(lines))
    else:
        dialect = Dialect(separator)
    records = dialect.records(iter([Block(1, [line for line in lines if line.strip()])]))
    widths = [len(row or ()) for batch in records for row in batch.cells]
    common = Counter(width for width in widths if width > 1).most_common(1)
    return common[0][1] / len(widths) if common else 0.0


def _has_bare_quotes(lines: list[str]) -> bool:
    """Whether a quotation mark stands where no writer that quotes cells would leave one."""
    quoted_cell = r'(?<![^\t\n]) *"[^"]*+(?:""[^"]*+)*+(?:"(?![^\t\n])|\Z)'
    return '"' in re.sub(quoted_cell, "", "\n".join(lines))
