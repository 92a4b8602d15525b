"""The rows of a CSV or TSV file, or the lines of a text file, as messages."""

import itertools
from collections.abc import Iterator

from streamnb.consumers.files.columns import TEXT_NAMES
from streamnb.consumers.files.options import Inputs, Purpose
from streamnb.consumers.files.sources import Block, InputFile
from streamnb.consumers.files.table import TableFile
from streamnb.consumers.records.schema import fold

from .cells import CellReader
from .dialect import SEPARATORS, Dialect, sniff
from .header import header_names

_FORMAT_NAMES = {",": "CSV", "\t": "TSV", ";": "CSV with semicolons", None: "a message a line"}


def read_csv(
    source: InputFile, blocks: Iterator[Block], inputs: Inputs, purpose: Purpose
) -> TableFile:
    known, first = header_names(inputs, purpose), next(blocks)
    dialect = _choose_dialect(source.suffix, first.lines, inputs, purpose, known)
    separator, records = dialect.separator, dialect.records(itertools.chain([first], blocks))
    title = _FORMAT_NAMES.get(separator, f"cells between {separator!r}")
    grid = CellReader(source.name, title, records, known, inputs.header, separator)
    return TableFile(source.name, grid, inputs, purpose)


def _choose_dialect(
    suffix: str, lines: list[str], inputs: Inputs, purpose: Purpose, known: set[str]
) -> Dialect:
    if inputs.format == "lines":
        return Dialect(None)
    if inputs.separator or inputs.format == "tsv":
        return sniff(lines, inputs.separator or "\t")
    top = list(itertools.islice(filter(str.strip, lines), 30))
    # A header tells the separator even where long cells leave few whole rows to go by.
    headed = [each for each in SEPARATORS if each in top[0] and _cells(top[:1], each) & known]
    dialect = sniff(lines, headed[0] if len(headed) == 1 else None)
    if suffix in (".csv", ".tsv") or inputs.format == "csv":
        if dialect.separator is None or fold(top[0].strip('"')) in TEXT_NAMES:
            return sniff(lines, "\t" if suffix == ".tsv" else ",")
        return dialect
    if dialect.separator in (None, "\t") or purpose.reads not in ("mail", "counts"):
        return dialect
    # The commas in a plain list of messages are no separators.
    cells = _cells(top, dialect.separator)
    is_table = purpose.needs_labels or inputs.fields or cells & {*known, "spam", "ham"}
    return dialect if is_table else Dialect(None)


def _cells(lines: list[str], separator: str) -> set[str]:
    return {fold(cell.strip(' "')) for line in lines for cell in line.split(separator)}
