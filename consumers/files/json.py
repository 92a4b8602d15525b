"""The lines of a JSON Lines file as messages, decoded as a worker decodes them."""

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from streamnb.consumers.errors import UserError
from streamnb.consumers.records.formats.json import JsonFormat
from streamnb.consumers.records.message import Message, Reason, Refusal
from streamnb.consumers.records.schema import PARTS, Schema

from .batch import RowBatch
from .columns import SchemaGuesser
from .features import FeatureColumns
from .options import Inputs, Purpose
from .sources import SAMPLE_ROWS, Block, InputFile

_STRING_OR_NAN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|NaN')
_LISTED_DEPTH = 6
# The JSON types that need no reading, for each type of column.
_NATIVE: dict[str | None, set[type]] = {"number": {int, float}, "code": {bool, int}, "text": {str}}


class JsonLinesFile:
    """Messages as a topic holds them, or flat objects whose other keys are the features."""

    def __init__(
        self, source: InputFile, blocks: Iterator[Block], inputs: Inputs, purpose: Purpose
    ) -> None:
        self._name = source.name
        first = next(blocks)
        self._blocks = itertools.chain([first], blocks)
        self.sample, nested = _sample(source.name, _without_nan(first.lines[:SAMPLE_ROWS]))
        self.schema = SchemaGuesser(source.name, self.sample, inputs, purpose, nested).choose()
        self.features = FeatureColumns(
            source.name, self.schema, self.sample, inputs, complete=False
        )
        fields = self.schema.fields
        self._is_flat = bool(self.schema.types)
        self._all_keys = not inputs.columns and purpose.reads != "mail"
        self._used = {*self.sample, *inputs.ignore}
        if self._is_flat:  # a key such as "weight" is a feature here
            absent = {part: f"no {part}" for part in PARTS}
            fields = absent | {"label": "label"} | fields
        else:
            fields = {part: f"no {part}" for part in inputs.ignore if part in PARTS} | fields
        self._format = JsonFormat(Schema(fields))

    def describe(self) -> str:
        return "JSON Lines"

    def batches(self) -> Iterator[RowBatch]:
        for first, lines in self._blocks:
            numbers: Sequence[int] = range(first, first + len(lines))
            payloads = list(map(str.encode, lines))
            messages = self._format.decode(payloads)
            if Refusal in map(type, messages):
                numbers = [n for n, line in zip(numbers, lines, strict=True) if line.strip()]
                payloads = [line.encode() for line in _without_nan(lines) if line.strip()]
                messages = self._format.decode(payloads)
            if self._is_flat:
                self._add_features(messages, payloads)
            if messages:
                yield RowBatch(messages, [self._name] * len(messages), numbers)

    def _add_features(self, messages: list[Any], payloads: list[bytes]) -> None:
        problems: dict[int, str] = {}
        objects: list[dict[str, Any]] = []
        for message, payload in zip(messages, payloads, strict=True):
            try:
                objects.append(msgspec.json.decode(payload) if isinstance(message, Message) else {})
            except msgspec.DecodeError as error:  # a number out of range
                problems[len(objects)] = str(error)
                objects.append({})
        if self._all_keys:
            late = set().union(*objects) - self._used
            for key in sorted(late):
                self.schema.types.setdefault(key, None)
                self.features.columns.setdefault(key, key)
            self._used |= late
        rows: list[dict[str, Any]] = [{} for _ in objects]
        for name, key in self.features.columns.items():
            values: Sequence[Any] = [each.get(key) for each in objects]
            if not set(map(type, values)) <= {
                type(None),
                *_NATIVE.get(self.schema.types[name], ()),
            }:
                values = self.features.read(name, list(map(_as_cell, values)), problems)
            for row, value in zip(rows, values, strict=True):
                if value is not None:
                    row[name] = value
        for position, row in enumerate(rows):
            if position in problems:
                messages[position] = Refusal(Reason.WRONG_TYPE, problems[position])
            elif isinstance(messages[position], Message):
                messages[position].features = row


def _without_nan(lines: list[str]) -> list[str]:
    """Python writes a missing number as NaN, which is not JSON."""

    def mend(match: re.Match[str]) -> str:
        return "null" if match[0] == "NaN" else match[0]

    return [_STRING_OR_NAN.sub(mend, line) if "NaN" in line else line for line in lines]


def _as_cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value)


def _sample(name: str, lines: list[str]) -> tuple[dict[str, list[str]], set[str]]:
    """The first values under each dotted path, as cells, and the paths of objects and arrays."""
    sample: dict[str, list[str]] = {}
    nested: set[str] = set()

    def add(prefix: str, item: dict[str, Any], depth: int) -> None:
        for key, value in item.items():
            cells = sample.setdefault(prefix + key, [])
            if not isinstance(value, dict | list):
                cells.append(_as_cell(value))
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
            add("", msgspec.json.decode(line, type=dict), 1)
        except (msgspec.DecodeError, RecursionError) as error:
            problem = problem or f"line {lines.index(line) + 1}: {error}"
    if not sample:
        raise UserError(
            f"{name} has no JSON objects with keys" + (f" ({problem})" if problem else "")
        )
    return sample, nested
