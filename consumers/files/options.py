"""What is to be read, and what for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from streamnb.consumers.records.schema import ColumnType, Schema
from streamnb.kinds import KINDS, Reads, class_of

FileFormat = Literal["csv", "tsv", "json", "jsonl", "lines", "mail"]


@dataclass(frozen=True)
class Inputs:
    """Files and folders, and what the user says about them. None means: find it from the data."""

    paths: Sequence[Path] = ()
    spam: Sequence[Path] = ()
    ham: Sequence[Path] = ()
    format: FileFormat | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    sheets: Sequence[str] = ()
    #: The column for each part of a message, such as `{"text": "body"}`.
    fields: Mapping[str, str] = field(default_factory=dict)
    #: The only columns to use as features; those to leave out; and the types of some.
    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    types: Mapping[str, ColumnType] = field(default_factory=dict)
    #: The seed of a random order, or None for the order of the files.
    shuffle: int | None = None

    @property
    def all_paths(self) -> list[Path]:
        return [*self.paths, *self.spam, *self.ham]


@dataclass(frozen=True)
class Purpose:
    """What the messages are for."""

    needs_labels: bool = True
    #: The kind of model that gets them, if it is known.
    kind: str | None = None
    #: The labels that the user has listed.
    classes: Sequence[str] = ()
    #: How the model's earlier input was read.
    schema: Schema | None = None

    @property
    def reads(self) -> Reads | None:
        return class_of(self.kind).reads if self.kind in KINDS else None


def named_columns(inputs: Inputs, purpose: Purpose) -> list[str]:
    """The columns that the user or the model asks for."""
    schema = purpose.schema or Schema()
    return [*inputs.fields.values(), *inputs.columns, *schema.fields.values(), *schema.types]
