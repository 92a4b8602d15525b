"""How much of a message is read. Padding goes in front or behind, so both ends always are."""

from typing import Any, TypeVar

from cython import Py_ssize_t

LONGEST_MAIL = 1 << 24  # bytes
LONGEST_TEXT = 1 << 19  # characters, of text or of HTML
LONGEST_FIELD = 4000  # bytes of a header's value
MOST_DELIMITERS = 10_000  # lines that start as one does
MOST_PARTS = 200
MOST_ENCLOSED = 3  # forwarded messages, side by side or one inside the other
MOST_TOKENS = 20_000  # different ones; past that, only the text's tail is still read
MOST_METADATA = 1000  # tokens
TAIL = 8_000  # characters

Cuttable = TypeVar("Cuttable", str, bytes, list[Any])


def both_ends(whole: Cuttable, limit: Py_ssize_t) -> Cuttable:
    """Leaves out the middle of what is longer than the limit."""
    if len(whole) <= limit:
        return whole
    return whole[: limit // 2] + whole[len(whole) - limit // 2 :]
