"""Finds a table's header among its first rows, or finds that it has none."""

import statistics
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from streamnb.consumers.files.columns import LABEL_NAMES, TEXT_NAMES, are_spam_labels
from streamnb.consumers.files.options import Inputs, Purpose, named_columns
from streamnb.consumers.files.values import is_number
from streamnb.consumers.records.schema import fold

PREAMBLE_ROWS = 30
_ENOUGH_ROWS = 20
# The other label names are values just as often.
_HEADER_NAMES = {*LABEL_NAMES, *TEXT_NAMES, "id", "email", "category"} - {"spam", "y"}


class Header(NamedTuple):
    """Where the table starts, and its column names: "" for a column without one."""

    position: int
    names: list[str]
    present: bool


def filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def header_names(inputs: Inputs, purpose: Purpose) -> set[str]:
    """The folded names that mark a header."""
    names = named_columns(inputs, purpose)
    return _HEADER_NAMES | {fold(name) for name in names if not name.isdigit()}


def find_header(rows: list[list[str]], known: Collection[str], present: bool | None) -> Header:
    """`present` is the user's word, if given."""
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    usual = statistics.median_high(map(filled, rows))
    # Titles and export details fill few cells, even when a spreadsheet pads them to the width.
    starts = [
        position
        for position, row in enumerate(rows[:PREAMBLE_ROWS])
        if filled(row) * 2 > min(usual, 3) or usual == 1
    ] or [0]
    position = _with_known_name(rows, starts, known) if present is not False else None
    if position is None:
        full = (at for at in starts if len(rows[at]) >= width and filled(rows[at]) * 2 > usual)
        position = next(full, starts[0])
        if present is False or (present is None and _is_data(rows[position], rows[position + 1 :])):
            return Header(position, [str(number + 1) for number in range(width)], False)
    return Header(position, [cell.strip() for cell in rows[position]], True)


def _with_known_name(
    rows: list[list[str]], starts: list[int], known: Collection[str]
) -> int | None:
    for position in starts:
        row = rows[position]
        new = [cell not in _below(row, i, rows[position + 1 :]) for i, cell in enumerate(row)]
        if any(is_new and fold(cell) in known for cell, is_new in zip(row, new, strict=True)):
            return position
        if any(cell.strip() and not is_new for cell, is_new in zip(row, new, strict=True)):
            break  # the data has begun
    return None


def _below(row: list[str], column: int, rows: list[list[str]]) -> list[str]:
    """The values under a cell. A repeated header holds none."""
    return [other[column] for other in rows if column < len(other) and other != row]


def _is_data(row: list[str], rows: list[list[str]]) -> bool:
    columns = [(cell, _below(row, i, rows)) for i, cell in enumerate(row) if cell.strip()]
    if row[-2:] == [str(len(columns) - 2), str(len(columns) - 1)] and len(row) > 2:
        return row[-len(columns) :] != list(map(str, range(len(columns))))  # pandas' default names
    if len(columns) == 1 or any(are_spam_labels([cell, *below]) for cell, below in columns):
        return True
    if sum(is_number(cell) or cell in below for cell, below in columns) * 2 >= len(columns):
        return True
    has_sentence = len(columns) == 2 and any(len(cell.split()) > 2 for cell in row)
    return has_sentence and not any(
        len(below) >= _ENOUGH_ROWS and len(set(below)) * 4 <= len(below) for _, below in columns
    )
