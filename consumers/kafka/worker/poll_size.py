"""How many records to poll at once."""

from streamnb.consumers.kafka.clients.base import POLL_RECORDS

# Settings and commits wait for the work in hand, so there should be about this many seconds of it.
_SECONDS = 0.15
_FEWEST = 20


class PollSize:
    """Our own models take the most that a poll gives; a slow pipeline gets fewer."""

    def __init__(self) -> None:
        self.records = 500

    def note(self, records: int, seconds: float) -> None:
        # A few quick records say little, since most of their time is overhead.
        if records >= self.records or seconds > _SECONDS:
            fitting = int(records * _SECONDS / max(seconds, 1e-6))
            self.records = max(_FEWEST, min(fitting, POLL_RECORDS))
