"""Wording shared by the errors about an event."""

import reprlib

_short = reprlib.Repr()
_short.maxstring = _short.maxother = 80


def about_feature(name: object, problem: str) -> str:
    """Names the feature but never its value, so that the message is safe to log."""
    return f"feature {_short.repr(name)} {problem}"
