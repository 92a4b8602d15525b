"""The two classes, and the ways people write them."""

from typing import Any

from streamnb.errors import EventValueError

CLASSES = ("ham", "spam")

# True, 1.0 and NumPy's kinds of them are the same key as 1.
_SPELLINGS: dict[Any, str] = {
    **dict.fromkeys(("spam", "1", "true", 1), "spam"),
    **dict.fromkeys(("ham", "0", "false", 0), "ham"),
}


def read_label(y: Any) -> str:
    """Gives "spam" or "ham", and raises ValueError for a label that means neither.

    >>> read_label(" Spam"), read_label(True), read_label("0")
    ('spam', 'spam', 'ham')
    """
    try:
        return _SPELLINGS.get(y) or _SPELLINGS[y.strip().lower()]
    except (KeyError, TypeError, AttributeError):
        raise EventValueError("the label must be spam (or 1, true) or ham (or 0, false)") from None


def read_labels(ys: list[Any]) -> list[str]:
    try:
        return list(map(_SPELLINGS.__getitem__, ys))  # several times as fast
    except (KeyError, TypeError):
        return list(map(read_label, ys))
