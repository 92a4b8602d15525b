"""How much of its input the model has never learned, from a sample."""

import time
from collections import deque
from collections.abc import Sequence
from typing import Any

from streamnb.engine.shares import count_unseen
from streamnb.errors import is_caused_by_input

_MOST_OF_A_BATCH = 16
# An event is read a second time for this, so sampling gets this share of the time.
_SHARE_OF_TIME = 0.005


class UnseenSample:
    """It depends on timing, so it is no part of the model's state."""

    def __init__(self, model: Any, window: int | None = 1000) -> None:
        self._model = model
        self._counts: deque[tuple[int, int]] = deque(maxlen=window)
        #: When the next sample is due, by `time.monotonic`.
        self.due = 0.0

    @property
    def share(self) -> float | None:
        """Of the features of the last events that were sampled."""
        counts = list(self._counts)  # another thread may add one
        total = sum(total for _, total in counts)
        return sum(unseen for unseen, _ in counts) / total if total else None

    def offer(self, events: Sequence[Any]) -> None:
        """Call before they are learned."""
        if time.monotonic() >= self.due and self._model.n_learned:
            began = time.thread_time()
            self.add(events[:: -(-len(events) // _MOST_OF_A_BATCH)])
            self.due = time.monotonic() + (time.thread_time() - began) / _SHARE_OF_TIME

    def add(self, events: Sequence[Any]) -> None:
        engine = self._model._engine
        with engine.lock:
            for event in events:
                try:
                    self._counts.append(count_unseen(engine, event))
                except BaseException as error:
                    if not is_caused_by_input(error):
                        raise
