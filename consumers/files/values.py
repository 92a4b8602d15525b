"""Turns the cells of a table's column into numbers, categories or text."""

import contextlib
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

from streamnb.consumers.records.schema import ColumnType

# "NA" and "None" are missing numbers, but as categories they may be Namibia or "no garage".
_NO_CATEGORY = frozenset({"", "?", "n/a", "#n/a", "nan", "null", "\\n", "<na>"})
_NO_NUMBER = _NO_CATEGORY | {"na", "n.a.", "none", "-", "--", "–", "—", "."}
_BOOLEANS = {"true": True, "false": False}
_CODE_NAME = re.compile(r"(?:^|[\W_])(?:zip|zip.?code|post(?:al)?.?code|plz|phone)$", re.I)
_ZERO_PADDED = re.compile(r"0\d+")
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})(?:\.0+)?")
_SYMBOLS = re.compile(r"[$€£¥₹%]")
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]*+ ?([^\d\s]{1,6})")
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(?:\d*|[1-9]\d{{0,2}}(?:[{group} '’]\d{{2,3}})*[{group} '’]\d{{3}})"
        rf"(?:[{mark}]\d*)?(?:e[-+]?\d+)?",
        re.I,
    )
    for mark, group in (".,", ",.")
}
_FEW_VALUES = 12
_LONGEST_NUMBER = 100


def read_number(cell: str, decimal: str) -> float | None:
    """A number as people write it: `1,234.5`, `1 234,5`, `$12`, `45%`, `(3)`; None if missing."""
    text = unicodedata.normalize("NFKC", cell).strip()
    if text.lower() in _NO_NUMBER:
        return None
    text = _SYMBOLS.sub("", text).strip().replace("−", "-")
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    elif text.endswith("-"):
        text = "-" + text[:-1]
    if len(text) <= _LONGEST_NUMBER and _NUMBER[decimal].fullmatch(text):
        number = float(re.sub(rf"[^-+\deE{decimal}]", "", text).replace(",", "."))
        if math.isfinite(number):
            return number
    raise ValueError("is not a number")


def read_category(cell: str) -> str | None:
    text = cell.strip()
    if text.lower() in _NO_CATEGORY:
        return None
    whole = _WHOLE.fullmatch(text)  # a column with gaps leaves pandas as 1.0, 2.0
    return whole[1] if whole else unicodedata.normalize("NFC", text)


def read_code(cell: str) -> bool | int | str | None:
    """A category with the type that it would have in JSON, so that files and topics agree."""
    text = read_category(cell)
    if text is None:
        return None
    return int(text) if _WHOLE.fullmatch(text) else _BOOLEANS.get(text.lower(), text)


def _is_number(cell: str, decimal: str) -> bool:
    try:
        return read_number(cell, decimal) is not None
    except ValueError:
        return False


def is_number(cell: str) -> bool:
    return len(cell) <= _LONGEST_NUMBER and (_is_number(cell, ".") or _is_number(cell, ","))


def is_prose(cells: Sequence[str]) -> bool:
    """Whether cells are sentences rather than names or codes."""
    filled = [cell for cell in cells if cell.strip()]
    if len(set(filled)) * 4 <= len(filled) and len(set(filled)) <= _FEW_VALUES:
        return False
    # Scripts without spaces take about two characters to a word.
    words = sum(
        len(cell[:200].split()) if max(cell[:200]) < "\u0e00" else len(cell[:200]) / 2
        for cell in filled
    )
    return words >= 5 * len(filled) > 0


def infer_type(name: str, cells: Sequence[str]) -> ColumnType | None:
    """The type that a column's first cells suggest, or None if they are all missing."""
    values = {cell.strip() for cell in cells if cell.strip().lower() not in _NO_NUMBER}
    if not values:
        return None
    if all(value.lower() in _BOOLEANS for value in values):
        return "code"
    if _CODE_NAME.search(name) or any(
        len(value) > 2 and _ZERO_PADDED.fullmatch(value) for value in values
    ):
        return "category"
    numbers = {value for value in values if is_number(value)}
    if numbers == values:
        return "number"
    # A few typos, or a unit, must not turn measurements into categories: their rows are reported.
    measures = [match for value in values - numbers if (match := _WITH_UNIT.fullmatch(value))]
    if len({match[1] for match in measures}) == 1:
        numbers |= {match[0] for match in measures}
    has_fractions = any("." in number or "," in number for number in numbers)
    # But 0, 1, 2 and 3+ are categories.
    if len(numbers) >= 0.8 * len(values) and (has_fractions or len(values) > _FEW_VALUES):
        return "number"
    return "text" if is_prose(cells) else "category"


def find_decimal_mark(cells: Sequence[str], separator: str | None) -> str:
    """The decimal mark that the cells of a table's number columns prove.

    Raises ValueError, with the cell, where they can be read both ways.
    """
    votes = {".": 0, ",": 0}
    ambiguous = None
    for cell in cells:
        if "." in cell or "," in cell:
            marks = [mark for mark in votes if _is_number(cell, mark)]
            if len(marks) == 1:
                votes[marks[0]] += 1
            elif marks and ("," in cell or separator == ";") and cell.strip() not in _NO_NUMBER:
                ambiguous = cell
    if ambiguous and not any(votes.values()):
        raise ValueError(ambiguous)
    return "," if votes[","] > votes["."] else "."


def read_categories(cells: Sequence[str], read: Callable[[str], Any]) -> list[Any]:
    known = {cell: read(cell) for cell in set(cells)}
    return list(map(known.__getitem__, cells))


def read_numbers(cells: Sequence[str], decimal: str, bad: Callable[[int], object]) -> list[Any]:
    """`bad` is called with the position of each cell that is no number."""
    if decimal == "." or "." not in "".join(cells):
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
