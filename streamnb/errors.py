"""The errors about an event, and their wording."""

import reprlib

_short = reprlib.Repr()
_short.maxstring = _short.maxother = 80


class EventError(Exception):
    """An event that a model refuses. The message quotes no text or value, so it is safe to log."""


class EventTypeError(EventError, TypeError):
    pass


class EventValueError(EventError, ValueError):
    pass


class WeightLimitError(EventValueError):
    """The event's weight or counts are past the limit that the model is served under."""


class SizeLimitError(EventValueError):
    """The event would take the model past the size that it is served under."""


def is_caused_by_input(error: BaseException) -> bool:
    """Whether every process would meet this error on the same input, unlike a signal or a lack of
    memory. Each extension written in Rust has a `PanicException` of its own."""
    if isinstance(error, Exception):
        return not isinstance(error, MemoryError)
    return type(error).__name__ == "PanicException"


def about_feature(name: object, problem: str) -> str:
    """Names the feature but never its value."""
    return f"feature {_short.repr(name)} {problem}"
