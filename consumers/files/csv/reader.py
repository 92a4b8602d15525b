"""The rows of a CSV or TSV file, or the lines of a text file, as messages."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from streamnb.consumers.errors import UserError
from streamnb.consumers.files.batch import RowBatch
from streamnb.consumers.files.columns import LABEL_NAMES, TEXT_NAMES, SchemaGuesser
from streamnb.consumers.files.features import FeatureColumns
from streamnb.consumers.files.options import Inputs, Purpose
from streamnb.consumers.files.sources import Block, InputFile
from streamnb.consumers.records.message import Message, Reason, Refusal
from streamnb.consumers.records.schema import fold
from streamnb.consumers.records.values import read_categories, read_code, read_numbers

from .cells import CellReader, Cells
from .dialect import SEPARATORS, Dialect, sniff

_FORMAT_NAMES = {",": "CSV", "\t": "TSV", ";": "CSV with semicolons", None: "a message a line"}
# The other label names are values just as often.
_HEADER_NAMES = {*LABEL_NAMES, *TEXT_NAMES, "id", "email", "category"} - {"spam", "y"}


class CsvFile:
    """A delimited file. Its first block decides how it is read."""

    def __init__(
        self,
        source: InputFile,
        blocks: Iterator[Block],
        inputs: Inputs,
        purpose: Purpose,
    ) -> None:
        self._name = source.name
        if "features" in inputs.fields:
            raise UserError("--features-field is for JSON; in a table, --columns names features")
        names = [*inputs.fields.values(), *inputs.columns]
        if purpose.schema:
            names += [*purpose.schema.fields.values(), *purpose.schema.types]
        known = _HEADER_NAMES | {fold(name) for name in names if not name.isdigit()}
        first = next(blocks)
        dialect = _choose_dialect(source.suffix, first.lines, inputs, purpose, known)
        self._separator = dialect.separator
        blocks = itertools.chain([first], blocks)
        self._grid = CellReader(source.name, blocks, dialect, known, inputs.header)
        self.sample = self._grid.sample
        self.schema = SchemaGuesser(source.name, self.sample, inputs, purpose).choose()
        self.features = FeatureColumns(
            source.name, self.schema, self.sample, inputs, separator=self._separator
        )

    def describe(self) -> str:
        grid, separator = self._grid, self._separator
        words = [_FORMAT_NAMES.get(separator, f"cells between {separator!r}")]
        words += ["no header"] if separator and not grid.header else []
        words += [f"title skipped, starts at line {grid.first_line}"] if grid.has_preamble else []
        words += ["decimal commas"] if self.features.decimal == "," else []
        return ", ".join(words)

    def batches(self) -> Iterator[RowBatch]:
        for cells in self._grid.read(self.schema.fields.get("text") == self._grid.last_column):
            messages: list[Message | Refusal] = list(map(Message, *self._parts(cells)))
            for position, problem in cells.problems.items():
                messages[position] = Refusal(Reason.WRONG_TYPE, problem)
            yield RowBatch(messages, [self._name] * len(messages), cells.lines)

    def _parts(self, cells: Cells) -> list[Iterable[Any]]:
        """A column for each of `Message`'s attributes."""
        parts: dict[str, Iterable[Any]]
        parts = {part: cells.columns[name] for part, name in self.schema.fields.items()}
        if name := self.schema.fields.get("label"):
            parts["label"] = read_categories(cells.columns[name], read_code)
        if name := self.schema.fields.get("id"):
            parts["id"] = [cell.strip() or None for cell in cells.columns[name]]
        if name := self.schema.fields.get("weight"):
            parts["weight"] = read_numbers(
                cells.columns[name],
                self.features.decimal,
                lambda position: cells.problems.setdefault(position, "the weight is not a number"),
            )
        if self.features.columns:
            parts["features"] = self.features.rows(cells.columns, cells.problems)
        nothing = [None] * len(cells.lines)
        return [parts.get(part, nothing) for part in Message.__struct_fields__]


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
