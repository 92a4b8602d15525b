"""Reads the feature columns of one file, each with the type that its schema gives it."""

from collections.abc import Mapping, Sequence
from typing import Any

from streamnb.consumers.errors import UserError
from streamnb.consumers.records.schema import Schema, find, fold
from streamnb.consumers.records.values import as_cell, read_values

from .columns import Sample, listing
from .options import Inputs
from .values import StoredNumber, find_decimal_mark, infer_type

_MARKS = {".": "point", ",": "comma"}


class FeatureColumns:
    """`complete` says that the sample has every column, as a table's has."""

    def __init__(
        self,
        file: str,
        schema: Schema,
        sample: Sample,
        inputs: Inputs,
        *,
        separator: str | None = None,
        complete: bool = True,
    ) -> None:
        self._types = schema.types
        ignored = set(map(fold, inputs.ignore))
        found = {name: find(name, sample) for name in schema.types if fold(name) not in ignored}
        lacking = [name for name, column in found.items() if column is None]
        if lacking and (complete or len(lacking) == len(found)):
            raise UserError(
                f"{file} lacks the columns {listing(lacking)} (--ignore goes on without them); "
                f"its columns are {listing(sample)}"
            )
        #: The file's column for each feature.
        self.columns = {name: column or name for name, column in found.items()}
        numbers = [c for name, c in self.columns.items() if self._types[name] == "number"]
        cells = [cell for column in numbers for cell in dict.fromkeys(sample.get(column, ()))]
        cells = [cell for cell in cells if type(cell) is not StoredNumber]
        try:
            self.decimal = inputs.decimal or find_decimal_mark(cells, separator)
        except ValueError as error:
            raise UserError(
                f"{file}: the mark in {error} may set off decimals or thousands: "
                "name the decimal mark with --decimal , or --decimal ."
            ) from error

    def settle_type(self, name: str, values: Sequence[Any]) -> None:
        """For a column in which no value has been seen so far."""
        if self._types[name] is None and (found := infer_type(name, list(map(as_cell, values)))):
            self._types[name] = "category" if found == "text" else found

    def problem(self, name: str, value: Any) -> str:
        hint = f"with a decimal {_MARKS[self.decimal]} (see --decimal, --categories)"
        return f"{name} holds {as_cell(value)[:40]!r}, which is no number {hint}"

    def read(self, name: str, cells: Sequence[Any], problems: dict[int, str]) -> Sequence[Any]:
        """A feature's values. Rows whose cell is not of its type are added to `problems`."""

        def bad(position: int) -> None:
            problems.setdefault(position, self.problem(name, cells[position]))

        self.settle_type(name, cells)
        return read_values(self._types[name] or "number", list(cells), self.decimal, bad)

    def rows(
        self, columns: Mapping[str, Sequence[Any]], problems: dict[int, str]
    ) -> list[dict[str, Any]]:
        values = [self.read(name, columns[at], problems) for name, at in self.columns.items()]
        names = list(self.columns)
        return [dict(zip(names, row)) for row in zip(*values)]  # noqa: B905 (strict is slower)
