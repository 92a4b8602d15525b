"""Gives a column's values the type that its schema says, whether a file or a topic has them."""

import contextlib
import json
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from streamnb.consumers.records.columns import map_distinct, types
from streamnb.consumers.records.schema import ColumnType

# "NA" and "None" are missing numbers, but as categories they may be Namibia or "no garage".
_NO_CATEGORY = frozenset({"", "?", "n/a", "#n/a", "nan", "null", "\\n", "<na>"})
NO_NUMBER = _NO_CATEGORY | {"na", "n.a.", "none", "-", "--", "–", "—", "."}
BOOLEANS = {"true": True, "false": False}
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})(?:\.0+)?")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d.\d\d:")
_PLAIN = re.compile(r"[-+0-9.,eE ]*").fullmatch
_SYMBOLS = re.compile(r"[$€£¥₹%]")
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(?:\d*|[1-9]\d{{0,2}}(?:[{group} '’]\d{{2,3}})*[{group} '’]\d{{3}})"
        rf"(?:[{mark}]\d*)?(?:e[-+]?\d+)?",
        re.I,
    )
    for mark, group in (".,", ",.")
}
LONGEST_NUMBER = 100
# The JSON types that need no reading, for each type of column.
_NATIVE: dict[ColumnType | None, set[type]] = {
    "number": {type(None), int, float},
    "code": {type(None), bool, int},
    "text": {type(None), str},
    None: {type(None), bool, int, float},
}


def read_number(cell: str, decimal: str) -> float | None:
    """A number as people write it: `1,234.5`, `1 234,5`, `$12`, `45%`, `(3)`; None if missing."""
    text = unicodedata.normalize("NFKC", cell).strip()
    if text.lower() in NO_NUMBER:
        return None
    text = _SYMBOLS.sub("", text).strip().replace("−", "-")
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    elif text.endswith("-"):
        text = "-" + text[:-1]
    if len(text) <= LONGEST_NUMBER and _NUMBER[decimal].fullmatch(text):
        number = float(re.sub(rf"[^-+\deE{decimal}]", "", text).replace(",", "."))
        if math.isfinite(number):
            return number
    raise ValueError("is not a number")


def read_category(cell: str) -> str | None:
    text = cell.strip()
    if text.lower() in _NO_CATEGORY:
        return None
    if text[10:11] in ("T", " ") and _MOMENT.match(text):  # each format spells it in its own way
        with contextlib.suppress(ValueError):
            return str(datetime.fromisoformat(text)).removesuffix(" 00:00:00")
    whole = _WHOLE.fullmatch(text)  # a column with gaps leaves pandas as 1.0, 2.0
    return whole[1] if whole else unicodedata.normalize("NFC", text)


def read_code(cell: str) -> bool | int | str | None:
    """A category with the type that it would have in JSON, so that files and topics agree."""
    text = read_category(cell)
    if text is None:
        return None
    return int(text) if _WHOLE.fullmatch(text) else BOOLEANS.get(text.lower(), text)


def read_numbers(cells: Sequence[str], decimal: str, bad: Callable[[int], object]) -> list[Any]:
    """`bad` is called with the position of each cell that is no number."""
    joined = "".join(cells)
    # float() also takes 1_0, and what a cell means must not depend on the cells beside it.
    if (
        _PLAIN(joined)
        and (decimal == "." or "." not in joined)
        and max(map(len, cells), default=0) <= LONGEST_NUMBER
    ):
        pointed = cells if decimal == "." else [cell.replace(",", ".") for cell in cells]
        with contextlib.suppress(ValueError):
            numbers = [float(cell) if cell else None for cell in pointed]
            if math.isfinite(sum(filter(None, numbers))):
                return numbers
    known: dict[str, float | None] = {}
    for position, cell in enumerate(cells):
        if cell not in known:
            try:
                known[cell] = read_number(cell, decimal)
            except ValueError:
                bad(position)
    return list(map(known.get, cells))


def read_cells(
    kind: ColumnType | None, cells: Sequence[str], decimal: str, bad: Callable[[int], object]
) -> Sequence[Any]:
    match kind:
        case "text":
            return cells
        case "category":
            return map_distinct(read_category, cells)
        case "code":
            return map_distinct(read_code, cells)
    return read_numbers(cells, decimal, bad)


def read_values(
    kind: ColumnType | None, values: list[Any], decimal: str, bad: Callable[[int], object]
) -> Sequence[Any]:
    """JSON's values, each as its text would be read in a table. With no `kind`, JSON's own type
    decides. No value's meaning depends on the others."""
    native = _NATIVE.get(kind, {type(None)})
    found = types(values)
    if found <= native:
        return values
    if kind == "category" and found <= {type(None), str, int, bool}:
        return map_distinct(lambda value: read_category(as_cell(value)), values)
    rows = range(len(values))
    if found & native:
        rows = [row for row in rows if type(values[row]) not in native]  # type: ignore[assignment]
    cells = values if found == {str} else [as_cell(values[row]) for row in rows]
    read = read_cells(kind or "category", cells, decimal, lambda place: bad(rows[place]))
    if len(read) == len(values):
        return read
    values = list(values)
    for row, value in zip(rows, read, strict=True):
        values[row] = value
    return values


def as_cell(value: Any) -> str:
    if type(value) in (str, int):
        return str(value)
    return "" if value is None else json.dumps(value)
