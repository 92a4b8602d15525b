"""The rows of a table as messages, whichever format holds its cells."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from streamnb.consumers.errors import UserError
from streamnb.consumers.records.columns import map_distinct
from streamnb.consumers.records.message import Message, Reason, Refusal
from streamnb.consumers.records.values import as_cell, read_code, read_values

from .batch import RowBatch
from .columns import Sample, SchemaGuesser
from .features import FeatureColumns
from .options import Inputs, Purpose


class Cells(NamedTuple):
    """Consecutive rows, column by column. A row in `problems` has blank cells.

    A cell is a string, or what JSON would have for a number, a boolean or a missing value.
    """

    lines: Sequence[int]
    columns: dict[str, Sequence[Any]]
    problems: dict[int, str]


class Grid(Protocol):
    #: The first cells of each column.
    sample: Sample
    #: The format and the layout, for the user to check.
    traits: list[str]
    separator: str | None

    def read(self, used: Collection[str], text: str | None) -> Iterator[Cells]:
        """At least the `used` columns. `text` names the one with the message's text."""


class TableFile:
    """Its first rows decide how it is read."""

    def __init__(self, name: str, grid: Grid, inputs: Inputs, purpose: Purpose) -> None:
        if "features" in inputs.fields:
            raise UserError("--features-field is for JSON; in a table, --columns names features")
        self.name, self.grid, self.sample = name, grid, grid.sample
        self.schema = SchemaGuesser(name, self.sample, inputs, purpose).choose()
        self.features = FeatureColumns(
            name, self.schema, self.sample, inputs, separator=grid.separator
        )

    def describe(self) -> str:
        return ", ".join(self.grid.traits + ["decimal commas"] * (self.features.decimal == ","))

    def batches(self) -> Iterator[RowBatch]:
        fields = self.schema.fields
        used = {*fields.values(), *self.features.columns.values()}
        for cells in self.grid.read(used, fields.get("text")):
            messages: list[Message | Refusal] = list(map(Message, *self._parts(cells), strict=True))
            for position, problem in cells.problems.items():
                messages[position] = Refusal(Reason.WRONG_TYPE, problem)
            yield RowBatch(messages, [self.name] * len(messages), cells.lines)

    def _parts(self, cells: Cells) -> list[Iterable[Any]]:
        """A column for each of `Message`'s attributes."""
        fields = self.schema.fields
        parts: dict[str, Sequence[Any]]
        parts = {part: _as_text(cells.columns[name]) for part, name in fields.items()}
        if "label" in parts:
            parts["label"] = map_distinct(read_code, parts["label"])
        if "id" in parts:
            parts["id"] = [cell.strip() or None for cell in parts["id"]]
        if name := fields.get("weight"):
            parts["weight"] = read_values(
                "number",
                list(cells.columns[name]),
                self.features.decimal,
                lambda position: cells.problems.setdefault(position, "the weight is not a number"),
            )
        if self.features.columns:
            parts["features"] = self.features.rows(cells.columns, cells.problems)
        nothing = [None] * len(cells.lines)
        return [parts.get(part, nothing) for part in Message.__struct_fields__]


def _as_text(cells: Sequence[Any]) -> Sequence[str]:
    return cells if set(map(type, cells)) == {str} else list(map(as_cell, cells))
