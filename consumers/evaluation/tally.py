"""Counts a stream's labels, and notices when they come sorted."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamnb.consumers.files.columns import listing
from streamnb.consumers.records.columns import distinct, look_up
from streamnb.consumers.records.message import label_name
from streamnb.consumers.serving.model import ServedModel


def depends_on_order(served: ServedModel) -> bool:
    model = served.model
    return bool(model.gives_verdicts or model.half_life or served.settings.learner is not model)


class LabelTally:
    def __init__(self) -> None:
        #: In order of first appearance.
        self.classes: list[Any] = []
        self.counts = np.zeros(0, np.int64)
        self._numbers: dict[str, int] = {}
        self._last, self._changes = -1, -1

    def number(self, label: Any) -> int:
        """A label's place in `classes`, to which it is added if it is new."""
        name = label_name(label)
        if name not in self._numbers:
            self._numbers[name] = len(self.classes)
            self.classes.append(label)
            self.counts = np.pad(self.counts, (0, 1))
        return self._numbers[name]

    def add(self, labels: Sequence[Any]) -> np.ndarray:
        """Counts labels, and gives the number of each."""
        known = {label: self.number(label) for label in distinct(labels)}
        numbers = look_up(labels, known)
        if labels:
            self.counts += np.bincount(numbers, minlength=len(self.classes))
            self._changes += int(np.count_nonzero(np.diff(numbers, prepend=self._last)))
            self._last = int(numbers[-1])
        return numbers

    @property
    def events(self) -> int:
        return int(self.counts.sum())

    @property
    def notes(self) -> list[str]:
        """A label that occurs once is suspect among common classes, and so are very many such."""
        once = [repr(label) for label, n in zip(self.classes, self.counts, strict=True) if n == 1]
        if once and self.events >= 15 * len(self.classes):
            return [f"Seen only once as a label, so perhaps a typo or a total: {listing(once)}."]
        if len(once) > max(self.events / 2, 100):
            return ["Most rows have a label of their own: is the label column an id or an amount?"]
        return []

    @property
    def is_sorted(self) -> bool:
        """Whether the label changes far less often than it would in a random order."""
        expected = self.events - float(np.square(self.counts, dtype=float).sum()) / max(
            self.events, 1
        )
        return expected >= 8 and self._changes <= expected / 4
