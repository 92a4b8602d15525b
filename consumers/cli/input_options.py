"""The options of the commands that read files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from streamnb.consumers.cli.groups import option
from streamnb.consumers.cli.schema_options import FieldOptions
from streamnb.consumers.errors import UserError
from streamnb.consumers.files.options import FileFormat, Inputs

_option = partial(option, "Input")


Strict = Annotated[bool, _option("", "Stop at the first row that cannot be used.", "--strict")]


@dataclass(frozen=True, kw_only=True)
class FormatOptions(FieldOptions):
    """How to read files, for a command that names them in its own way."""

    format: Annotated[
        FileFormat | None, _option("NAME", "csv, tsv, json, jsonl, lines or mail.", "--format")
    ] = None
    encoding: Annotated[str, _option("NAME", "Such as cp1252 or utf-16.", "--encoding")] = "utf-8"
    separator: Annotated[str | None, _option("CHAR|tab", "What stands between cells.")] = None
    decimal: Annotated[str | None, _option(".|,", "The decimal mark.")] = None
    header: Annotated[bool | None, _option("", "Whether the table starts with column names.")] = (
        None
    )
    sheet: Annotated[list[str] | None, _option("NAME", "A workbook's sheet. Repeats.")] = None

    def inputs_from(self, paths: Sequence[Path]) -> Inputs:
        separator = "\t" if self.separator in ("tab", "\\t") else self.separator
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise UserError("--separator takes one character, or tab")
        if self.decimal not in (None, ".", ","):
            raise UserError("--decimal takes a point or a comma")
        return Inputs(
            paths,
            format=self.format,
            encoding=self.encoding,
            separator=separator,
            decimal=self.decimal,
            header=self.header,
            sheets=self.sheet or (),
            fields=self.given_fields(),
            columns=self.given_columns(),
            ignore=self.ignored(),
            types=self.given_types(),
        )


@dataclass(frozen=True, kw_only=True)
class InputOptions(FormatOptions):
    """Which files to read, and how. `files.dataset.Dataset(options.inputs())` reads them."""

    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE",
            help="CSV, TSV, JSON, Excel, Parquet, mbox or folders; compressed or not; - for stdin.",
            show_default=False,
        ),
    ] = None
    spam: Annotated[list[Path] | None, _option("PATH", "An mbox or folder of spam. Repeats.")] = (
        None
    )
    ham: Annotated[list[Path] | None, _option("PATH", "The same of good mail.")] = None

    def inputs(self, shuffle: int | None = None) -> Inputs:
        inputs = self.inputs_from(self.files or ())
        return replace(inputs, spam=self.spam or (), ham=self.ham or (), shuffle=shuffle)


Shuffle = Annotated[bool, _option("", "Take the rows in a random order.", "--shuffle")]
Seed = Annotated[int, _option("N", "The seed of --shuffle.", "--seed")]
ModelFile = Annotated[
    Path, typer.Argument(metavar="MODEL", help="From train, export or streamnb.save.")
]
Pipeline = Annotated[
    str | None,
    typer.Option("--model", metavar="MODULE:FACTORY", help="The factory of a saved pipeline."),
]
