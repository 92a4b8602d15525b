"""The sheets of an Excel workbook as tables."""

import dataclasses
import itertools
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any, BinaryIO

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetVisibleEnum,
)

from streamnb.consumers.errors import UserError
from streamnb.consumers.records.schema import find

from .columns import listing
from .csv.cells import CellReader
from .csv.dialect import Records
from .csv.header import PREAMBLE_ROWS, filled, header_names
from .options import Inputs, Purpose
from .signatures import ZIP
from .sources import SAMPLE_ROWS, InputFile
from .table import Cells, TableFile
from .values import StoredNumber

MAX_UNPACKED_BYTES = 1 << 30  # the library holds a whole sheet, and all the workbook's strings
_BATCH_CELLS = 1 << 16
_Range = tuple[tuple[int, int], tuple[int, int]]


def read_workbook(
    source: InputFile, file: BinaryIO, inputs: Inputs, purpose: Purpose
) -> Iterator[TableFile]:
    """The sheets that --sheet names, or else the only one that can be meant."""
    try:
        _check_archive(source.name, file)
        book = CalamineWorkbook.from_filelike(file)
        if not inputs.sheets:
            yield _only_table(source.name, book, inputs, purpose)
        for asked in inputs.sheets:
            if (title := find(asked, book.sheet_names)) is None:
                sheets = listing(book.sheet_names)
                raise UserError(f"{source.name} has no sheet {asked!r}; its sheets are {sheets}")
            table = _table(source.name, _sheet(book, title), len(book.sheet_names), inputs, purpose)
            purpose = dataclasses.replace(purpose, schema=table.schema)
            yield table
    except PasswordError as error:
        raise UserError(f"{source.name} has a password: save it without one") from error
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UserError(f"{source.name} cannot be read as an Excel workbook: {error}") from error


def _check_archive(name: str, file: BinaryIO) -> None:
    if file.read(len(ZIP)) == ZIP:
        parts = zipfile.ZipFile(file).infolist()
        if not any(part.filename.startswith("xl/") for part in parts):
            raise UserError(
                f"{name} is a ZIP archive or a document, but no Excel workbook: "
                "unpack it, or save it as CSV or .xlsx"
            )
        if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
            raise UserError(
                f"{name} unpacks to over {MAX_UNPACKED_BYTES:,} bytes: save it as CSV or Parquet"
            )
    file.seek(0)


def _sheet(book: CalamineWorkbook, title: str) -> Any:
    return book.get_sheet_by_name(title, load_merged_cells=True)


def _table(name: str, sheet: Any, count: int, inputs: Inputs, purpose: Purpose) -> TableFile:
    name = f"{name}, sheet {sheet.name}" if count > 1 else name
    known = header_names(inputs, purpose)
    return TableFile(name, _Sheet(name, _records(sheet), known, inputs.header), inputs, purpose)


def _only_table(name: str, book: CalamineWorkbook, inputs: Inputs, purpose: Purpose) -> TableFile:
    """The longest visible sheet, unless another could be read as well."""
    titles = [
        each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible
    ]
    longest: TableFile | UserError = UserError(f"{name} is empty")
    most, chosen, usable = 0, "", []
    for title in titles:
        sheet = _sheet(book, title)
        found: TableFile | UserError
        try:
            found = _table(name, sheet, len(book.sheet_names), inputs, purpose)
            usable += [title] * ("no header" not in found.grid.traits)
        except UserError as error:
            found = error
        if sheet.height > most:
            longest, most, chosen = found, sheet.height, title
    if set(usable) - {chosen}:
        raise UserError(
            f"{name} has the sheets {listing(titles)}: name one with --sheet, which repeats"
        )
    if isinstance(longest, UserError):
        raise longest
    if others := [title for title in book.sheet_names if title != chosen]:
        longest.grid.traits.append(f"without the sheets {listing(others)}")
    return longest


class _Sheet(CellReader):
    def __init__(
        self, name: str, records: Iterator[Records], known: Collection[str], header: bool | None
    ) -> None:
        super().__init__(name, "Excel", records, known, header)

    def read(self, used: Collection[str], text: str | None) -> Iterator[Cells]:
        for cells in super().read(used, None):
            for name in used:
                column = cells.columns[name]
                if StoredNumber in map(type, column):
                    cells.columns[name] = [
                        float(cell) if type(cell) is StoredNumber else cell for cell in column
                    ]
            yield cells


def _records(sheet: Any) -> Iterator[Records]:
    rows, size = _without_group_headings(sheet), 2 * SAMPLE_ROWS
    while batch := list(itertools.islice(rows, size)):
        yield Records(*zip(*batch, strict=True))
        size = _BATCH_CELLS // sheet.width + 1


def _without_group_headings(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    """A merged heading over several column names is no part of the header."""
    if not sheet.height:
        return
    left, merged = sheet.start[1], defaultdict[int, list[_Range]](list)
    for (top, first), (bottom, last) in sheet.merged_cell_ranges:
        if left <= first < left + sheet.width:
            merged[top + 1].append(((top + 1, first - left), (bottom + 1, last - left)))
    rows = _rows(sheet, merged)
    top_rows = list(itertools.islice(rows, PREAMBLE_ROWS))
    for position, ((number, row), (_, below)) in enumerate(itertools.pairwise(top_rows[:])):
        spans = [slice(first, last + 1) for (_, first), (_, last) in merged.get(number, ())]
        if any(filled(below[span]) > 1 for span in spans):
            top_rows[position] = number, [""] * len(row)
        elif filled(row) > min(2, sheet.width - 1):  # the table has begun
            break
    yield from itertools.chain(top_rows, rows)


def _rows(sheet: Any, merged: dict[int, list[_Range]]) -> Iterator[tuple[int, list[str]]]:
    """The filled rows with their numbers. A merged cell counts in each of its rows."""
    spanning: dict[int, tuple[int, str]] = {}
    for number, values in enumerate(sheet.iter_rows(preserve_errors=True), 1):
        if values.count("") == len(values):
            continue
        row = [value if type(value) is str else _as_cell(value) for value in values]
        for (_, column), (bottom, _) in merged.get(number, ()):
            spanning[column] = bottom, row[column]
        for column, (bottom, cell) in spanning.items():
            if number <= bottom:
                row[column] = cell
        yield number, row


def _as_cell(value: Any) -> str:
    if type(value) is float:
        is_whole = value.is_integer() and abs(value) < 1e18
        return str(int(value)) if is_whole else StoredNumber(value)
    if type(value) is bool:
        return "true" if value else "false"
    return value.value if isinstance(value, CellError) else str(value)
