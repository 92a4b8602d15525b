"""The records of the join log. A record's key is the id, and times are in milliseconds."""

from collections.abc import Callable
from typing import Any

import msgspec

#: A place in a queue: the time from which a row waits, and its offset.
Cutoff = tuple[int, int]


class Rules(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Entries carry the options that they were written under, so that a replay needs no others."""

    window: int
    #: For how long after its window an event's label can still be corrected.
    correctable: int
    default: Any = None
    #: Whether labels that differ only in letter case are different classes.
    is_case_sensitive: bool = False


class Input(msgspec.Struct, array_like=True, gc=False):
    """A record of the events or the feedback topic, as it was."""

    #: Its timestamp, but never later than `read_at`.
    time: int
    read_at: int
    rules: Rules
    topic: str
    partition: int
    offset: int
    key: bytes | None
    value: bytes
    headers: list[tuple[str, bytes | None]] | None


class Event(Input, tag=0):
    pass


class Feedback(Input, tag=1):
    label: Any


class Timeout(msgspec.Struct, array_like=True, tag=2, gc=False):
    """Ends the wait of the rows up to each cutoff. All feedback that was written before their
    time ran out comes before this in the log."""

    rules: Rules
    #: Only for rows from lower offsets, which are those that the writer has counted.
    below: int
    unlabelled: Cutoff | None
    labelled: Cutoff | None
    unmatched: Cutoff | None


class Forget(msgspec.Struct, array_like=True, tag=3, gc=False):
    """Removes all that is held under an id.

    A replay may begin after an event and before its feedback or its repeat, and would take those
    for new. So an event that has had either is not dropped by a timeout, but by this entry.
    """


Entry = Event | Feedback | Timeout | Forget

encode = msgspec.msgpack.Encoder().encode
decode: Callable[[bytes], Any] = msgspec.msgpack.Decoder(Entry).decode
