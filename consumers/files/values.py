"""Finds from the cells of a table's column whether they are numbers, categories or text."""

import re
from collections.abc import Sequence

from streamnb.consumers.records.schema import ColumnType
from streamnb.consumers.records.values import BOOLEANS, LONGEST_NUMBER, NO_NUMBER, read_number

_CODE_NAME = re.compile(r"(?:^|[\W_])(?:zip|zip.?code|post(?:al)?.?code|plz|phone)$", re.I)
_ZERO_PADDED = re.compile(r"0\d+")
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]*+ ?([^\d\s]{1,6})")
_FEW_VALUES = 12


class StoredNumber(str):
    """The text of a cell that its file holds as a number, whatever the decimal mark."""


def _is_number(cell: str, decimal: str) -> bool:
    try:
        return read_number(cell, decimal) is not None
    except ValueError:
        return False


def is_number(cell: str) -> bool:
    return len(cell) <= LONGEST_NUMBER and (_is_number(cell, ".") or _is_number(cell, ","))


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
    values = {cell.strip() for cell in cells if cell.strip().lower() not in NO_NUMBER}
    if not values:
        return None
    if all(value.lower() in BOOLEANS for value in values):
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
            elif marks and ("," in cell or separator == ";") and cell.strip() not in NO_NUMBER:
                ambiguous = cell
    if ambiguous and not any(votes.values()):
        raise ValueError(ambiguous)
    return "," if votes[","] > votes["."] else "."
