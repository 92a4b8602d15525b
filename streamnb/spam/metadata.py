"""A message given as a dict: its text, and tokens for the metadata beside it."""

import itertools
import math
import numbers
from collections.abc import Iterator, Mapping
from decimal import Decimal
from email.message import Message
from typing import Any

import numpy as np

from streamnb.errors import EventTypeError
from streamnb.spam.limits import MOST_METADATA, both_ends

EMAIL_TYPES = (bytes, bytearray, Message)
_TEXT_NAMES = ("body", "subject", "text", "title")
_DEEPEST = 4  # lists and dicts inside each other
_LONGEST = 100  # characters of a name, and of a value
_LEAST, _MOST = 2.0**-10, 2.0**40


def split_record(record: dict[Any, Any]) -> tuple[Any, list[str], dict[Any, Any]] | None:
    """The e-mail or None, the texts and the metadata. None for a dict of ready-made tokens."""
    email = record.get("email") if isinstance(record.get("email"), EMAIL_TYPES) else None
    texts = {name: value for name, value in record.items() if isinstance(value, str)}
    if email is not None or "text" in texts:
        texts = {name: texts[name] for name in _TEXT_NAMES if name in texts}
    elif not texts:
        return None
    elif len(texts) < len(record):
        other = next(name for name in record if name not in texts)
        raise EventTypeError(
            f"{next(iter(texts))!r} is a str and {other!r} is not: for a message with metadata, "
            'put its text under "text", or its e-mail as bytes under "email"'
        )
    metadata = {name: value for name, value in record.items() if name not in texts}
    if email is not None:
        del metadata["email"]
    return email, [texts[name] for name in sorted(texts, key=str)], metadata


def metadata_tokens(metadata: dict[Any, Any]) -> list[str]:
    """One for each value. Sorted, so that a report is known whatever the order of its dict."""
    tokens = {
        f"{_printable(name)}={word}"
        for key, outer in metadata.items()
        for name, value in _values(str(key), outer, _DEEPEST)
        if (word := _word(name, value))
    }
    return both_ends(sorted(tokens), MOST_METADATA)


def _values(name: str, value: Any, depth: int) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for key, inner in value.items() if depth else ():
            yield from _values(f"{name[:_LONGEST]}.{key}", inner, depth - 1)
    elif isinstance(value, (list, tuple, set, frozenset, np.ndarray)):
        for inner in itertools.islice(value, MOST_METADATA if depth else 0):
            yield from _values(name, inner, depth - 1)
    elif value is not None:
        yield name, value


def _word(name: str, value: Any) -> str:
    if isinstance(value, (str, bool, np.bool_)):
        return _printable(str(value)).casefold()
    if isinstance(value, (numbers.Real, Decimal)):
        return _bucket(value) if value == value else ""
    raise EventTypeError(
        f"the metadata {name!r} must be a number, a str, a boolean, or a list or dict of those, "
        f"not a {type(value).__name__}"
    )


def _bucket(number: Any) -> str:
    """From one power of two up to the next."""
    size = float(min(max(number, -_MOST), _MOST))
    if abs(size) == _MOST:
        low, high = _MOST, math.inf
    elif abs(size) < _LEAST:
        low, high = 0, _LEAST
    else:
        high = 2.0 ** math.frexp(size)[1]
        low = high / 2
    if not number:
        return "0"
    return f"[{low:.13g}, {high:.13g})" if number > 0 else f"({-high:.13g}, {0 - low:.13g}]"


def _printable(text: str) -> str:
    """Control characters mark the kinds of token, so none may come from outside."""
    words = ("".join(filter(str.isprintable, word)) for word in text[:_LONGEST].split())
    return " ".join(filter(None, words))
