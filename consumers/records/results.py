"""What the processor made of a batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from streamnb.consumers.records.message import Refusal
from streamnb.consumers.records.thresholds import choose

_BY_ROW = (
    *("accepted", "ids", "labels", "probabilities"),
    *("known_classes", "learned", "verdicts", "explanations", "kept", "joined"),
)


@dataclass(slots=True)
class Results:
    """Every message of a batch is either in `refusals` or a row of all the other lists.

    After `Processor.learn`, only `refusals`, `accepted`, `ids`, `labels` and `classes` are filled.
    """

    #: (position in the batch, why), in order.
    refusals: list[tuple[int, Refusal]] = field(default_factory=list)
    #: Each row's position in the batch, ascending.
    accepted: list[int] = field(default_factory=list)
    ids: list[Any] = field(default_factory=list)
    #: Each row's true class, or None if it needed no label; empty if labels were not read.
    labels: list[Any] = field(default_factory=list)
    #: The model's classes after the batch: the columns of `probabilities`.
    classes: list[Any] = field(default_factory=list)
    #: A class that the model did not know yet has 0, so a row before any learning is all 0.
    probabilities: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    #: How many of `classes` the model knew at each row.
    known_classes: list[int] = field(default_factory=list)
    #: How many events the model had learned at each row.
    learned: list[int] = field(default_factory=list)
    #: The spam filter's verdicts; empty for other models.
    verdicts: list[str] = field(default_factory=list)
    #: With `explain`, each row's `Explanation` (None before two classes are known); else empty.
    explanations: list[Any] = field(default_factory=list)
    #: What each row's `KeptMessage` keeps; empty if the batch has none.
    kept: Sequence[dict[str, Any] | None] = ()
    #: Whether each row repeats an event with its late label; empty if none does.
    joined: Sequence[bool] = ()
    #: Alpha and min_count as the batch began.
    alpha: float = 0.0
    min_count: float = 0
    #: By class name.
    thresholds: Mapping[str, float] = field(default_factory=dict)
    #: Whether the model had learned the rows' labels before it predicted them.
    replayed: bool = False
    #: How many messages had a label although they were only to be predicted.
    ignored_labels: int = 0
    #: Rows with no class in `labels` that are no events either, as they take a report back.
    forgetting: Sequence[int] = ()
    _columns: np.ndarray | None = field(default=None, init=False, repr=False, compare=False)

    @property
    def columns(self) -> np.ndarray:
        """Where in `classes` each row's prediction is. It means nothing before any learning."""
        if not self.classes:
            return np.zeros(len(self.known_classes), np.intp)
        if self._columns is None:
            known, thresholds = self.known_classes, self.thresholds
            self._columns = choose(self.probabilities, self.classes, known, thresholds)
        return self._columns

    @property
    def n_untaught(self) -> int:
        """How many of the first rows came before any learning."""
        known = self.known_classes
        return known.count(0) if known and not known[0] else 0

    @property
    def prediction(self) -> Any:
        """That of the only row. Working by columns would take several times as long."""
        if self.thresholds or not self.known_classes[0]:
            return self.predictions[0]
        (chances,) = self.probabilities.tolist()
        return self.classes[chances.index(max(chances))]

    @property
    def predictions(self) -> list[Any]:
        """Each row's likeliest class, unless a threshold decides; None before any learning."""
        if not self.classes:
            return [None] * len(self.known_classes)
        best = list(map(self.classes.__getitem__, self.columns.tolist()))
        untaught = self.n_untaught
        best[:untaught] = [None] * untaught
        return best

    @property
    def n_replayed(self) -> int:
        return len(self.labels) - self.labels.count(None) if self.replayed else 0

    def cut(self, start: int, stop: int) -> Results:
        """Those rows alone, without the refusals."""
        rows = {name: getattr(self, name)[start:stop] for name in _BY_ROW}
        return replace(self, refusals=[], **rows)

    def of_rows(self, per_message: Sequence[Any]) -> Sequence[Any]:
        """Of one item for each message of the batch, those that belong to the rows."""
        return [per_message[i] for i in self.accepted] if self.refusals else per_message
