"""From decoded records to messages, by a schema. Files, topics and requests all come this way."""

import re
from collections.abc import Callable, Sequence
from itertools import compress
from types import NoneType
from typing import Any

from streamnb.consumers.records.columns import as_records, types
from streamnb.consumers.records.message import Message, Reason, Refusal
from streamnb.consumers.records.schema import Schema, find, is_metadata
from streamnb.consumers.records.table import Table, TooManySpellings, first_of, objects
from streamnb.consumers.records.values import read_values

# Most fields named "email" hold addresses.
MAIL_START = re.compile(r"From |[!-9;-~]+:")
_JSON_TYPES: dict[str, set[type]] = {
    "text": {NoneType, str},
    "id": {NoneType, str, int, float},
    "weight": {NoneType, int, float},
    "email": {NoneType, str, bytes},
    "features": {NoneType, dict},
}
_JSON_NAMES = {str: "a string", bool: "a boolean", list: "an array", dict: "an object"}
_NO_NUMBER = "the field {} holds something other than a number (see --categories)"

Problems = dict[int, str]


class RecordReader:
    """A record is either *flat*, with the schema's columns among its fields, or a message with
    the usual `features` object. So one model takes both a company's records and `send`'s.

    >>> reader = RecordReader(Schema({"id": "txn"}, {"mcc": "category"}, columns=["mcc"]))
    >>> [m.features for m in reader.messages(Table([{"mcc": 5411}, {"features": {"mcc": 7}}]))]
    [{'mcc': '5411'}, {'mcc': '7'}]
    """

    def __init__(
        self,
        schema: Schema,
        decimal: str = ".",
        describe_bad: Callable[[str, Any], str] = lambda name, _: _NO_NUMBER.format(name),
    ) -> None:
        self._schema, self._decimal, self._describe_bad = schema, decimal, describe_bad
        self._columns = [name for name in schema.columns if not find(name, schema.ignore)]
        self._names = names = schema.names()
        # As in a table, a field that merely has the name of a part may be anything.
        guessed = {"id", "label", "replaces", "joined"}
        guessed |= set() if schema.inherited else {"text", "email"}
        self._flat_names = {
            part: [name for name in found if name not in schema.columns]
            if part in guessed or part in schema.fields or schema.value_format
            else []
            for part, found in names.items()
        }
        others = [name for part, found in names.items() if part != "features" for name in found]
        self._not_features = {
            *schema.ignore,
            *(
                name.removeprefix(f"{outer}.").partition(".")[0]
                for outer in names["features"]
                for name in others
                if name.startswith(f"{outer}.")
            ),
        }

    def messages(self, table: Table, all_flat: bool = False) -> list[Message | Refusal]:
        try:
            return self._read(table, is_flat=True) if all_flat else self._of_both_shapes(table)
        except TooManySpellings:
            if (count := len(table.records)) == 1:
                return [Refusal(Reason.WRONG_TYPE, "a field's name is spelled in too many ways")]
        halves = list(range(count // 2)), list(range(count // 2, count))
        return [each for rows in halves for each in self.messages(table.pick(rows), all_flat)]

    def _of_both_shapes(self, table: Table) -> list[Message | Refusal]:
        if not self._columns:
            return self._read(table, is_flat=False)
        is_flat = table.has_any(self._columns)
        if any(features := objects(self._part(table, "features", self._names))):
            is_usual = Table(features).has_any(self._columns)
            is_flat = [flat and not usual for flat, usual in zip(is_flat, is_usual, strict=True)]
        if any(map(is_metadata, self._columns)):
            is_flat = [flat or not each for flat, each in zip(is_flat, features, strict=True)]
        if all(is_flat):
            return self._read(table, is_flat=True)
        rows = range(len(is_flat))
        usual = iter(self._read(table.pick([row for row in rows if not is_flat[row]]), False))
        flat = iter(self._read(table.pick(list(compress(rows, is_flat))), True))
        return [next(flat if each else usual) for each in is_flat]

    def _read(self, table: Table, is_flat: bool) -> list[Message | Refusal]:
        names = self._flat_names if is_flat else self._names
        problems: Problems = {}
        parts = {part: self._part(table, part, names) for part in Message.__struct_fields__}
        if is_flat and "email" not in self._schema.fields and not self._schema.value_format:
            parts["email"] = [
                e if type(e) is str and MAIL_START.match(e) else None for e in parts["email"]
            ]
        for part, found in names.items():
            if found and part in _JSON_TYPES:
                parts[part] = _checked(part, parts[part], found[0], problems)
        if is_flat:
            parts["features"] = self._from_columns(table, problems)
        elif self._schema.types or self._not_features:
            parts["features"] = self._from_objects(parts["features"], problems)
        messages: list[Message | Refusal] = list(map(Message, *parts.values(), strict=True))
        for row, problem in problems.items():
            messages[row] = Refusal(Reason.WRONG_TYPE, problem)
        return messages

    def _part(self, table: Table, part: str, names: dict[str, list[str]]) -> list[Any]:
        values, any_case = None, part in self._schema.inherited
        for name in names[part]:
            values = first_of(values, table.column(name, any_case))
        return [None] * len(table.records) if values is None else values

    def _typed(self, name: str, values: list[Any], problems: Problems) -> Sequence[Any]:
        def bad(row: int) -> None:
            problems.setdefault(row, self._describe_bad(name, values[row]))

        return read_values(self._schema.types.get(name), values, self._decimal, bad)

    def _from_columns(self, table: Table, problems: Problems) -> list[dict[str, Any]]:
        names = self._columns
        columns = [self._typed(name, table.column(name, True), problems) for name in names]
        return as_records(names, columns)

    def _from_objects(self, found: list[Any], problems: Problems) -> list[Any]:
        unwanted = self._not_features
        copies = [each and {k: v for k, v in each.items() if k not in unwanted} for each in found]
        table = Table(objects(copies))
        for name in [name for name, kind in self._schema.types.items() if kind]:
            values = self._typed(name, [each.get(name) for each in table.records], problems)
            for features, value in zip(table.records, values, strict=True):
                if name in features:
                    features[name] = value
        return copies


def with_refusals(records: list[Any], messages: list[Message | Refusal]) -> list[Message | Refusal]:
    """Each record that could not be decoded keeps its own refusal."""
    if Refusal not in types(records):
        return messages
    return [r if type(r) is Refusal else m for r, m in zip(records, messages, strict=True)]


def _checked(part: str, values: list[Any], name: str, problems: Problems) -> list[Any]:
    allowed = _JSON_TYPES[part]
    if types(values) <= allowed:
        return values
    if part == "weight" and is_metadata(name):  # a header holds a number only as text
        problem = f"{name} is not a number"
        return list(read_values("number", values, ".", lambda i: problems.setdefault(i, problem)))
    for row, value in enumerate(values):
        if type(value) not in allowed:
            found = _JSON_NAMES.get(type(value), "a number")
            problems.setdefault(row, f"the {part} cannot be {found} - at `$.{name}`")
            values[row] = None
    return values
