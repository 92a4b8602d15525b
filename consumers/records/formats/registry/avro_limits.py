"""Keeps from fastavro, which has no limits, a record that is too deep or has too many values."""

import math
from typing import Any, NamedTuple

from streamnb.consumers.records.formats.json_limits import MAX_VALUES
from streamnb.consumers.records.formats.registry.limits import Scanner

# fastavro spends 15 of Python's 1,000 frames on a level, and every worker must refuse alike.
MAX_DEPTH = 32
_WIDTHS = {"null": 0, "boolean": 1, "float": 4, "double": 8}


class _Shape(NamedTuple):
    #: The most values that can come of it with one item in each array and map.
    values: float
    depth: float
    takes_bytes: bool


class AvroLimits:
    def __init__(self, schema: Any, named: dict[str, Any]) -> None:
        self._schema, self._named = schema, named
        self._shapes: dict[str, _Shape] = {}
        shape = self._shape(schema)
        #: No payload up to this length can break a limit, as each item takes a byte or more.
        self.harmless_length = MAX_VALUES / shape.values - 1 if shape.depth <= MAX_DEPTH else -1

    def check(self, payload: bytes) -> None:
        self._scan(Scanner(payload, MAX_DEPTH), self._schema, 1)

    def _shape(self, schema: Any) -> _Shape:
        if isinstance(schema, list):
            shapes = list(map(self._shape, schema))
            return _Shape(max(s.values for s in shapes), max(s.depth for s in shapes), True)
        if isinstance(schema, str):
            if schema not in self._named:
                return _Shape(1, 0, schema != "null")
            if schema not in self._shapes:
                self._shapes[schema] = _Shape(math.inf, math.inf, False)  # if it holds itself
                self._shapes[schema] = self._shape(self._named[schema])
            return self._shapes[schema]
        if schema["type"] == "record":
            shapes = [self._shape(field["type"]) for field in schema["fields"]]
            depth = 1 + max((s.depth for s in shapes), default=0)
            takes_bytes = any(s.takes_bytes for s in shapes)
            return _Shape(1 + sum(s.values for s in shapes), depth, takes_bytes)
        if schema["type"] in ("array", "map"):
            item = self._shape(_items(schema))
            return _Shape(1 + item.values if item.takes_bytes else math.inf, 1 + item.depth, True)
        return _Shape(1, 0, schema.get("size") != 0)

    def _scan(self, scanner: Scanner, schema: Any, depth: int) -> None:
        while isinstance(schema, list):
            schema = schema[scanner.zigzag()]
        if isinstance(schema, str):
            schema = self._named.get(schema, schema)
        type = schema if isinstance(schema, str) else schema["type"]
        if type == "record":
            scanner.count(len(schema["fields"]), depth)
            for field in schema["fields"]:
                self._scan(scanner, field["type"], depth + 1)
        elif type in ("array", "map"):
            scanner.count(0, depth)
            while length := scanner.zigzag():
                if length < 0:
                    scanner.varint()  # the size of the block
                scanner.count(abs(length), depth)
                for _ in range(abs(length)):
                    if type == "map":
                        scanner.skip(scanner.zigzag())
                    self._scan(scanner, _items(schema), depth + 1)
        elif type in ("string", "bytes"):
            scanner.skip(scanner.zigzag())
        elif type in ("int", "long", "enum"):
            scanner.varint()
        else:
            scanner.skip(schema["size"] if type == "fixed" else _WIDTHS[type])


def _items(schema: dict[str, Any]) -> Any:
    return schema["items" if schema["type"] == "array" else "values"]
