"""A batch of decoded records, read a field at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

from streamnb.consumers.records.columns import all_keys, has_none, types, values_at
from streamnb.consumers.records.schema import fold, is_metadata

Record = dict[str, Any]
#: Gives the key or a header of each record, by its name in a schema.
Metadata = Callable[[str], Sequence[Any]]

_EMPTY: Record = {}
_LONGEST_NAME = 200
_MOST_SPELLINGS = 20
_fold = lru_cache(maxsize=4096)(fold)


class TooManySpellings(Exception):
    """The records have more spellings of one name than any producer would write."""


class Table:
    """What is found in one record never depends on the others.

    >>> table = Table([{"tx": {"Amount": 1}}, {"tx.amount": 2}, {"tx": 3}])
    >>> table.column("tx.amount"), table.column("tx.amount", any_case=True)
    ([None, 2, None], [1, 2, None])
    """

    def __init__(self, records: list[Record], metadata: Metadata | None = None) -> None:
        self.records, self._metadata = records, metadata
        self._children: dict[str, Table] = {}

    def pick(self, rows: list[int]) -> Table:
        if len(rows) == len(self.records):
            return self
        metadata = self._metadata

        def picked(name: str) -> list[Any]:
            return list(map(metadata(name).__getitem__, rows)) if metadata else [None] * len(rows)

        return Table([self.records[row] for row in rows], picked)

    def column(self, name: str, any_case: bool = False) -> list[Any]:
        """Dots lead into objects, unless a field has them in its own name."""
        values = list(self._metadata(name)) if self._metadata and is_metadata(name) else None
        for table, key in self._places(name, any_case):
            values = first_of(values, values_at(table.records, key))
            if not has_none(values):
                break
        return [None] * len(self.records) if values is None else values

    def has_any(self, names: Sequence[str]) -> list[bool]:
        """For each record, whether it has one of the fields, even as null."""
        found = [False] * len(self.records)
        for name in names:
            for table, key in self._places(name, any_case=True):
                found = [has or key in each for has, each in zip(found, table.records, strict=True)]
            if all(found):
                break
        return found

    def _places(self, name: str, any_case: bool) -> Iterator[tuple[Table, str]]:
        for key in self._spellings(name, any_case):
            yield self, key
        head, dot, rest = name.partition(".")
        for key in self._spellings(head, any_case) if dot else ():
            if key not in self._children:
                self._children[key] = Table(objects(values_at(self.records, key)))
            yield from self._children[key]._places(rest, any_case)

    def _spellings(self, name: str, any_case: bool) -> Iterator[str]:
        if name in self._keys:
            yield name
        if any_case:
            others = self._by_fold.get(_fold(name), ())
            # One record could otherwise have its whole batch searched for each of a million keys.
            if len(others) > _MOST_SPELLINGS:
                raise TooManySpellings
            yield from (key for key in others if key != name)

    @cached_property
    def _keys(self) -> set[str]:
        return all_keys(self.records)

    @cached_property
    def _by_fold(self) -> dict[str, list[str]]:
        spellings = defaultdict(list)
        for key in sorted(key for key in self._keys if len(key) <= _LONGEST_NAME):
            spellings[_fold(key)].append(key)
        return spellings


def objects(values: list[Any]) -> list[Record]:
    """With an empty one in place of whatever is not an object."""
    if types(values) == {dict}:
        return values
    return [value if type(value) is dict else _EMPTY for value in values]


def first_of(values: list[Any] | None, others: list[Any]) -> list[Any]:
    if values is None:
        return others
    return [other if value is None else value for value, other in zip(values, others, strict=True)]
