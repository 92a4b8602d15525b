"""The lines of a JSON Lines file as messages, decoded as a worker decodes them."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from streamnb.consumers.errors import UserError
from streamnb.consumers.records.formats.format import Format
from streamnb.consumers.records.formats.json import JsonParser, without_nan
from streamnb.consumers.records.message import Message, Refusal
from streamnb.consumers.records.reader import RecordReader, with_refusals
from streamnb.consumers.records.schema import Schema
from streamnb.consumers.records.table import Record, Table, objects
from streamnb.consumers.records.values import as_cell

from .batch import RowBatch
from .columns import SchemaGuesser
from .features import FeatureColumns
from .options import Inputs, Purpose
from .sources import SAMPLE_ROWS, Block, InputFile

_LISTED_DEPTH = 6
_RECORDS = JsonParser(Record)


class JsonLinesFile:
    """Messages as a topic holds them, or flat objects whose other keys are the features."""

    def __init__(
        self, source: InputFile, blocks: Iterator[Block], inputs: Inputs, purpose: Purpose
    ) -> None:
        self._name = source.name
        first = next(blocks)
        self._blocks = itertools.chain([first], blocks)
        self.sample, nested = _sample(source.name, first.lines[:SAMPLE_ROWS])
        self.schema = SchemaGuesser(source.name, self.sample, inputs, purpose, nested).choose()
        self.features = FeatureColumns(
            source.name, self.schema, self.sample, inputs, complete=False
        )
        self._all_keys = not inputs.columns and purpose.reads != "mail"
        self._used = {*self.sample, *inputs.ignore}
        self._ignore = list(inputs.ignore)
        asked = Schema(self.schema.fields, dict(inputs.types), ignore=self._ignore)
        self._format = None if self.schema.types else Format(asked)

    def describe(self) -> str:
        return "JSON Lines"

    def batches(self) -> Iterator[RowBatch]:
        decode = self._format.decode if self._format else self._decode_flat
        for first, lines in self._blocks:
            numbers: Sequence[int] = range(first, first + len(lines))
            messages = decode(list(map(str.encode, lines)))
            if Refusal in map(type, messages):
                filled = [bool(line.strip()) for line in lines]
                numbers = list(itertools.compress(numbers, filled))
                messages = list(itertools.compress(messages, filled))
            if messages:
                yield RowBatch(messages, [self._name] * len(messages), numbers)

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


def _sample(name: str, lines: list[str]) -> tuple[dict[str, list[str]], set[str]]:
    """The first values under each dotted path, as cells, and the paths of objects and arrays."""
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

    top = next((line.strip() for line in lines if line.strip()), "")
    if top == "{" or top.startswith("["):
        raise UserError(
            f"{name} is one JSON document, not JSON Lines: put each object on a line of its own, "
            f"as jq -c '{'.' if top == '{' else '.[]'}' does"
        )
    problem = None
    for line in filter(str.strip, lines):
        try:
            add("", msgspec.json.decode(without_nan(line.encode()), type=dict), 1)
        except (msgspec.DecodeError, RecursionError) as error:
            problem = problem or f"line {lines.index(line) + 1}: {error}"
    if not sample:
        raise UserError(
            f"{name} has no JSON objects with keys" + (f" ({problem})" if problem else "")
        )
    return sample, nested
