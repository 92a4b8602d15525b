"""Gives each file the reader for its format."""

import importlib
import io
import itertools
import re
from collections.abc import Iterator

from streamnb.consumers.errors import UserError

from .csv.reader import read_csv
from .json import JsonFile, json_lines
from .json_values import split_values
from .options import Inputs, Purpose
from .signatures import OFFICE, PARQUET, ZIP, refuse_other_layouts
from .sources import Block, InputFile, first_block, read_text, seekable, split_lines
from .table import TableFile

Reader = TableFile | JsonFile

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".tab", *_JSON_SUFFIXES),
    *(".parquet", ".pq", ".xlsx", ".xlsm", ".xlsb", ".xls"),
)
_JSON_START = re.compile(r'\s*(?:\[\s*)?\{\s*"|\[\{')
# An array, or an object that goes on in the next line.
_JSON_VALUES = re.compile(r"\s*(?:\[|\{[ \t]*\n|\{[^\n]*[,{\[][ \t]*\n[ \t])")
_PARQUET_START = re.compile(PARQUET + rb"[\0-\x1f]")


def open_readers(
    source: InputFile, stream: io.BufferedReader, inputs: Inputs, purpose: Purpose
) -> Iterator[Reader]:
    """A workbook may hold several tables, and a part of a Parquet data set none."""
    start = stream.peek()
    if start.startswith((ZIP, OFFICE)):
        from .excel import read_workbook

        with seekable(stream) as file:
            yield from read_workbook(source, file, inputs, purpose)
    elif _PARQUET_START.match(start):
        try:
            importlib.import_module("pyarrow")
        except ImportError as error:
            raise UserError(
                f"{source.name} is a Parquet file, which needs an extra: "
                "pip install 'streamnb[parquet]'"
            ) from error
        from .parquet import read_parquet

        with seekable(stream) as file:
            yield from read_parquet(source, file, inputs, purpose)
    else:
        yield _text_reader(source, stream, inputs, purpose)


def _text_reader(
    source: InputFile, stream: io.BufferedReader, inputs: Inputs, purpose: Purpose
) -> Reader:
    name, chunks = source.name, read_text(stream, source.name, inputs.encoding)
    start = next(chunks, "")
    chunks = itertools.chain([start], chunks)
    is_json = inputs.format in ("json", "jsonl") or (
        not inputs.format and (source.suffix in _JSON_SUFFIXES or _JSON_START.match(start))
    )
    if is_json and _JSON_VALUES.match(start):
        return JsonFile(
            name, "JSON, a line being an item", split_values(chunks, name), inputs, purpose
        )
    if is_json:
        return JsonFile(name, "JSON Lines", json_lines(chunks, name), inputs, purpose)
    blocks = itertools.starmap(Block, split_lines(chunks, "\n", name))
    first = first_block(blocks, name)
    if not inputs.format:
        refuse_other_layouts(name, first.lines)
    return read_csv(source, itertools.chain([first], blocks), inputs, purpose)
