"""What happens in the demo, act by act, and how each act went."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from streamnb.consumers.demo.system import System
from streamnb.consumers.records.message import Message, label_name
from streamnb.consumers.serving.settings import AUTO

# Points on the accuracy chart, for each act.
STEPS = 10
# The embedded broker keeps only the last 5 MiB of a partition.
_MOST_BYTES_IN_FLIGHT = 2_000_000
_MOST_MESSAGES_IN_FLIGHT = 5000


@dataclass
class Act:
    title: str
    settings: dict[str, Any]
    #: Seconds from writing the settings to the worker's using them.
    delay: float | None = None
    #: Alpha and min_count in use at the latest step.
    alpha: float = 0
    min_count: float = 0
    #: For each step so far, the labels that got a prediction and how many of those were right.
    steps: list[tuple[int, int]] = field(default_factory=list)

    @property
    def scored(self) -> int:
        return sum(scored for scored, _ in self.steps)

    @property
    def accuracy(self) -> float:
        return sum(right for _, right in self.steps) / max(self.scored, 1)


class Story:
    """`show` is called after every step. The labelled messages are spread over `seconds`."""

    def __init__(self, system: System, messages: Sequence[Message], seconds: float) -> None:
        rare = max(5, len(messages) // 20)
        self.acts = [
            Act("Learning from nothing", {}),
            Act("Far too much smoothing", {"alpha": 500}),
            Act("Light smoothing", {"alpha": 0.3}),
            Act("Frequent features only", {"min_count": rare}),
            Act("Rare features back", {"min_count": 2}),
            Act("Tuning itself", {"alpha": AUTO, "min_count": AUTO}),
        ]
        #: Predictions received, and how many a second of late.
        self.answered, self.rate = 0, 0.0
        #: Messages a second with no pacing, once that has begun.
        self.top_rate: float | None = None
        self.refused = 0
        self.system = system
        self._messages = [replace(message, id=row) for row, message in enumerate(messages)]
        self._seconds = seconds

    def play(self, show: Callable[[], None]) -> None:
        count, steps = len(self._messages), STEPS * len(self.acts)
        bounds = itertools.pairwise(count * step // steps for step in range(steps + 1))
        for act in self.acts:
            if act.settings:
                act.delay = self.system.change(act.settings)
            for start, stop in itertools.islice(bounds, STEPS):
                self._step(act, self._messages[start:stop], self._seconds / steps)
                show()
        self._sprint(show)

    def _step(self, act: Act, messages: Sequence[Message], seconds: float) -> None:
        start, served = time.monotonic(), self.system.served
        answers = [answer for part in _parts(messages) for answer in self.system.exchange(part)]
        read = served.model.read_label or label_name
        hits = [
            read(answer.prediction) == read(self._messages[answer.id].label)
            for answer in answers
            if answer.prediction is not None
        ]
        act.steps.append((len(hits), sum(hits)))
        act.alpha, act.min_count = served.model.alpha, served.model.min_count
        time.sleep(max(0.0, start + seconds - time.monotonic()))
        self.answered += len(answers)
        self.refused += len(messages) - len(answers)
        self.rate = len(answers) / (time.monotonic() - start)

    def _sprint(self, show: Callable[[], None]) -> None:
        """The same messages without their labels, as fast as they go round."""
        events = [replace(message, label=None) for message in self._messages]
        start, before = time.monotonic(), self.answered
        for part in itertools.cycle(_parts(events)):
            self.answered += len(self.system.exchange(part))
            elapsed = time.monotonic() - start
            self.top_rate = self.rate = (self.answered - before) / elapsed
            show()
            if elapsed > self._seconds / 8:
                return


def _parts(messages: Sequence[Message]) -> Iterator[Sequence[Message]]:
    start = size = 0
    for stop, message in enumerate(messages, 1):
        size += len(message.text or message.email or str(message.features))
        full = size > _MOST_BYTES_IN_FLIGHT or stop - start == _MOST_MESSAGES_IN_FLIGHT
        if full or stop == len(messages):
            yield messages[start:stop]
            start, size = stop, 0
