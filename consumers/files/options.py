"""What is to be read, and what for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

# A "code" is a category that JSON would hold as a boolean or a whole number.
ColumnType = Literal["number", "category", "code", "text"]
Format = Literal["csv", "tsv", "jsonl", "lines", "mail"]


@dataclass(frozen=True)
class Inputs:
    """Files and folders, and what the user says about them. None means: find it from the data."""

    paths: Sequence[Path] = ()
    spam: Sequence[Path] = ()
    ham: Sequence[Path] = ()
    format: Format | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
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


@dataclass
class Layout:
    """Which column holds what. A trained model keeps it, to read other files the same way."""

    #: The column for each part of a message.
    fields: dict[str, str] = field(default_factory=dict)
    #: The feature columns; None for one in which no value has been seen yet.
    types: dict[str, ColumnType | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Purpose:
    """What the messages are for."""

    needs_labels: bool = True
    #: The kind of model that gets them, if it is known.
    kind: str | None = None
    #: The labels that the user has listed.
    classes: Sequence[str] = ()
    #: How the model's earlier input was read.
    layout: Layout | None = None
