"""A file's JSON objects as messages, decoded as a worker decodes them."""

import itertools
import json
import shlex
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from streamnb.consumers.errors import UserError
from streamnb.consumers.records.columns import types
from streamnb.consumers.records.formats.format import Format
from streamnb.consumers.records.formats.json import JsonParser
from streamnb.consumers.records.message import Message, Refusal
from streamnb.consumers.records.reader import RecordReader, with_refusals
from streamnb.consumers.records.schema import Schema, find
from streamnb.consumers.records.table import Record, Table, objects
from streamnb.consumers.records.values import as_cell

from .batch import RowBatch
from .columns import SchemaGuesser
from .features import FeatureColumns
from .options import Inputs, Purpose, named_columns
from .sources import BLOCK_CHARS, SAMPLE_BLOCKS, SAMPLE_ROWS, split_lines

_LISTED_DEPTH = 6
_RECORDS = JsonParser(Record)


class Payloads(NamedTuple):
    """Consecutive values as JSON, and the number of each."""

    lines: Sequence[int]
    values: list[bytes]


def json_lines(chunks: Iterator[str], name: str) -> Iterator[Payloads]:
    for first, lines in split_lines(map(str.encode, chunks), b"\n", name):
        yield Payloads(range(first, first + len(lines)), lines)


class JsonFile:
    """Messages as a topic holds them, or flat objects whose other keys are the features."""

    def __init__(
        self, name: str, title: str, blocks: Iterator[Payloads], inputs: Inputs, purpose: Purpose
    ) -> None:
        self.name, self._title = name, title
        first = _first_payloads(blocks)
        self._blocks = itertools.chain([first], blocks)
        self.sample, nested = _sample(
            name, first, ["text", "email", "label", *named_columns(inputs, purpose)]
        )
        self.schema = SchemaGuesser(name, self.sample, inputs, purpose, nested).choose()
        self.features = FeatureColumns(name, self.schema, self.sample, inputs, complete=False)
        self._all_keys = not inputs.columns and purpose.reads != "mail"
        self._used = {*self.sample, *inputs.ignore}
        self._ignore = list(inputs.ignore)
        asked = Schema(self.schema.fields, dict(inputs.types), ignore=self._ignore)
        self._format = None if self.schema.types else Format(asked)

    def describe(self) -> str:
        return self._title

    def batches(self) -> Iterator[RowBatch]:
        decode = self._format.decode if self._format else self._decode_flat
        for numbers, lines in self._blocks:
            messages = decode(lines)
            if Refusal in types(messages):
                filled = [bool(line.strip()) for line in lines]
                numbers = list(itertools.compress(numbers, filled))
                messages = list(itertools.compress(messages, filled))
            if messages:
                yield RowBatch(messages, [self.name] * len(messages), numbers)

    def _decode_flat(self, payloads: Sequence[bytes]) -> list[Message | Refusal]:
        """Unlike a topic's, a file's columns and their types may still be found on the way."""
        records = _RECORDS.parse(payloads)
        table, types, features = Table(objects(records)), self.schema.types, self.features
        for key in sorted(set().union(*table.records) - self._used) if self._all_keys else ():
            types.setdefault(key, None)
            features.columns.setdefault(key, key)
            self._used.add(key)
        for name in [name for name in features.columns if types[name] is None]:
            features.settle_type(name, table.column(name))
        fields = self.schema.fields
        columns, inherited = list(features.columns), [*fields, "label"]
        schema = Schema(fields, types, columns=columns, ignore=self._ignore, inherited=inherited)
        messages = RecordReader(schema, features.decimal, features.problem).messages(
            table, all_flat=True
        )
        return with_refusals(records, messages)


def _first_payloads(blocks: Iterator[Payloads]) -> Payloads:
    lines: list[int] = []
    values: list[bytes] = []
    for block in blocks:
        lines += block.lines
        values += block.values
        if len(values) >= SAMPLE_ROWS or sum(map(len, values)) > SAMPLE_BLOCKS * BLOCK_CHARS:
            break
    return Payloads(lines, values)


def _refuse_whole_table(name: str, record: Record) -> None:
    """A file's only object may be no message, but hold them all."""
    for key, value in record.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            path = shlex.quote(f".[{json.dumps(key)}]")
            raise UserError(f"{name} has its rows inside an object: take them out with jq {path}")
    shapes = {tuple(each) if type(each) is dict else type(each) for each in record.values()}
    if len(record) > 1 and len(shapes) == 1 and isinstance(value, list | dict):
        raise UserError(
            f"{name} holds a table by its columns: save an object for each row, as pandas does "
            'with orient="records"'
        )


def _sample(name: str, first: Payloads, parts: list[str]) -> tuple[dict[str, list[str]], set[str]]:
    """The first values under each dotted path, as cells, and the paths of objects and arrays.
    A record with one of `parts` is a message."""
    sample: dict[str, list[str]] = {}
    nested: set[str] = set()

    def add(prefix: str, item: dict[str, Any], depth: int) -> None:
        for key, value in item.items():
            cells = sample.setdefault(prefix + key, [])
            if not isinstance(value, dict | list):
                cells.append(as_cell(value))
                continue
            nested.add(prefix + key)
            if isinstance(value, dict) and depth < _LISTED_DEPTH and key.lower() != "features":
                add(f"{prefix}{key}.", value, depth + 1)

    problem = None
    filled = list(
        itertools.islice((p for p in zip(*first, strict=True) if p[1].strip()), SAMPLE_ROWS)
    )
    if not filled:
        raise UserError(f"{name} is empty")
    for line, value in filled:
        if isinstance(record := _RECORDS.parse_one(value), Refusal):
            problem = problem or f"line {line}: {record.detail}"
            continue
        add("", record, 1)
        if len(filled) == 1 and "features" not in record:
            scalars = sample.keys() - nested
            if not any(find(part, scalars) for part in parts):
                _refuse_whole_table(name, record)
    if not sample:
        raise UserError(
            f"{name} has no JSON objects with keys" + (f" ({problem})" if problem else "")
        )
    return sample, nested
