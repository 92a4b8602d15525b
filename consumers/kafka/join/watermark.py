"""The time before which every event and all feedback is in the join log.

It never comes from records' timestamps, which may be in any order and wrong by years.
"""

import time

from streamnb.consumers.kafka.clients.base import Offsets

# Milliseconds from a record's timestamp until the broker has it. A slower one is a correction.
_IN_FLIGHT = 1000


class Watermark:
    def __init__(self) -> None:
        #: In milliseconds; None until the inputs have been read to their ends once.
        self.time: int | None = None
        self._awaited: tuple[int, Offsets] | None = None

    @staticmethod
    def now() -> int:
        return int(time.time() * 1000) - _IN_FLIGHT

    def observe(self, asked_at: int, ends: Offsets, committed: Offsets) -> None:
        """`ends` are the input partitions' high watermarks, asked for after `now` gave `asked_at`.

        Under load the joiners never stand at the newest ends, so it waits for earlier ones.
        """
        latest = asked_at, ends
        for at, goal in filter(None, [self._awaited, latest]):
            # A partition that is gone or has been cut back cannot be read any further.
            if any(committed[each] < min(goal.get(each, 0), end) for each, end in ends.items()):
                self._awaited = at, goal
                return
            self.time = at
        self._awaited = None
