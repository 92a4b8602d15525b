"""Messages in, predictions and refusals out. No I/O: the worker and the file commands share it."""

import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamnb.consumers.records.message import Message, Reason, Refusal
from streamnb.consumers.records.results import Results
from streamnb.consumers.serving.labels import Labels, check_names
from streamnb.consumers.serving.model import ServedModel

Messages = Sequence[Message | Refusal]

_MAX_DETAIL_LENGTH = 300
_ID, _LABEL, _WEIGHT = map(operator.attrgetter, ("id", "label", "weight"))


class _Rows(NamedTuple):
    """Usable messages, as columns."""

    positions: list[int]
    messages: list[Any]
    inputs: list[Any]
    labels: list[Any]

    def cut(self, start: int, stop: int | None = None) -> "_Rows":
        return _Rows(*(column[start:stop] for column in self))

    def pick(self, rows: list[int]) -> "_Rows":
        return _Rows(*([column[row] for row in rows] for column in self))


class _Pass(NamedTuple):
    """What is being done to a batch, and what has come of it so far."""

    scoring: bool
    learning: bool
    results: Results
    blocks: list[np.ndarray]


class Processor:
    """Runs batches through a served model.

    A batch holds messages, and refusals from an earlier stage, which are passed on in their place.
    How a stream is cut into batches makes no difference to what is learned, predicted or refused.
    `classes` lists the only labels to accept; `explain` is the number of reasons to give.
    """

    def __init__(
        self, served: ServedModel, *, classes: Sequence[Any] | None = None, explain: int = 0
    ) -> None:
        self.served = served
        self._explain = explain
        self._labels = Labels(classes, served.model.read_label)
        check_names(served.model.classes_)

    def predict_then_learn(self, batch: Messages) -> Results:
        """Predicts each message and then learns it, and updates the rolling metrics."""
        results = self._process(batch, scoring=True, learning=True, labelled=True)
        self.served.metrics.update(results)
        return results

    def learn(self, batch: Messages) -> Results:
        """Leaves the model as `predict_then_learn` would, and refuses the same messages."""
        return self._process(batch, scoring=False, learning=True, labelled=True)

    def predict(self, batch: Messages, *, replayed: bool = False) -> Results:
        """Changes nothing. `replayed` is for labels that the model has already been through."""
        results = self._process(batch, scoring=True, learning=False, labelled=replayed)
        results.replayed = replayed
        return results

    def _process(
        self, batch: Messages, *, scoring: bool, learning: bool, labelled: bool
    ) -> Results:
        model = self.served.model
        results = Results(alpha=model.alpha, min_count=model.min_count)
        work = _Pass(scoring, learning, results, [])
        rows = self._usable(batch, results)
        if labelled:
            self._run_labelled(rows, work)
        else:
            results.ignored_labels = len(rows.labels) - rows.labels.count(None)
            self._run(rows._replace(labels=[]), work)
        results.refusals.sort(key=operator.itemgetter(0))
        results.classes = model.classes_
        results.probabilities = _stack(work.blocks, len(results.classes))
        return results

    def _usable(self, batch: Messages, results: Results) -> _Rows:
        read, nothing_to_read = self.served.input
        inputs = [None if isinstance(item, Refusal) else read(item) for item in batch]
        positions, messages = list(range(len(batch))), list(batch)
        if None in inputs:
            results.refusals += [
                (position, item if isinstance(item, Refusal) else nothing_to_read)
                for position, item in enumerate(batch)
                if inputs[position] is None
            ]
            positions = [position for position in positions if inputs[position] is not None]
            messages, inputs = [batch[i] for i in positions], [inputs[i] for i in positions]
        return _Rows(positions, messages, inputs, list(map(_LABEL, messages)))

    def _run_labelled(self, rows: _Rows, work: _Pass) -> None:
        while rows.positions:
            rows = rows.cut(self._run_until_new_class(rows, work))

    def _run_until_new_class(self, rows: _Rows, work: _Pass) -> int:
        """A new class changes what the labels after it mean. Returns how many rows are done."""
        classes = self.served.model.classes_
        rows = rows._replace(labels=self._labels.read(rows.labels, classes))
        strange = set(rows.labels).difference(classes)
        if not strange:
            self._run(rows, work)
            return len(rows.labels)
        waiting = []
        for row, label in enumerate(rows.labels):
            if isinstance(label, Refusal):
                work.results.refusals.append((rows.positions[row], label))
                continue
            waiting.append(row)
            if work.learning and label in strange:
                self._run(rows.pick(waiting), work)
                waiting = []
                if self.served.model.classes_ != classes:
                    return row + 1
        self._run(rows.pick(waiting), work)
        return len(rows.labels)

    def _run(self, rows: _Rows, work: _Pass) -> None:
        """Gives the model as many rows at once as it can take, halving to find those it refuses."""
        count = len(rows.positions)
        singly = self.served.has_pipeline or (self._explain and work.scoring and work.learning)
        if singly and count > 1:
            for row in range(count):
                self._run(rows.cut(row, row + 1), work)
        elif count:
            try:
                self._call_model(rows, work)
            except (TypeError, ValueError) as error:
                if count == 1:
                    refusal = Refusal(Reason.REFUSED_BY_MODEL, str(error)[:_MAX_DETAIL_LENGTH])
                    work.results.refusals.append((rows.positions[0], refusal))
                else:
                    self._run(rows.cut(0, count // 2), work)
                    self._run(rows.cut(count // 2), work)

    def _call_model(self, rows: _Rows, work: _Pass) -> None:
        served, results, count = self.served, work.results, len(rows.positions)
        known, learned = len(served.model.classes_), served.model.n_learned
        ids = list(map(_ID, rows.messages))
        explanations = []
        if self._explain and work.scoring:
            explanations = [served.explain(x, self._explain) for x in rows.inputs]
        if not work.learning:
            probabilities, verdicts = served.score(rows.inputs)
        elif work.scoring:
            lesson = rows.inputs, rows.labels, _weights(rows.messages), ids
            probabilities, verdicts = served.score_then_learn(*lesson)
        else:
            served.learn(rows.inputs, rows.labels, _weights(rows.messages), ids)
        results.accepted += rows.positions
        results.ids += ids
        results.labels += rows.labels
        if work.scoring:
            work.blocks.append(probabilities)
            results.verdicts += verdicts
            results.explanations += explanations
            results.known_classes += [known] * count
            results.learned += _learned_before(rows.messages, learned, served.model.n_learned)


def _learned_before(messages: list[Message], first: int, last: int) -> Iterable[int]:
    """The model's count of events at each row, from the counts before and after all of them."""
    if last - first == len(messages):
        return range(first, last)
    if last == first:
        return itertools.repeat(first, len(messages))
    # Which rows were repeated spam reports is not known, so rows after one may count too many.
    counts = itertools.accumulate((each.weight != 0 for each in messages[:-1]), initial=first)
    return (min(count, last) for count in counts)


def _weights(messages: list[Message]) -> list[float] | None:
    weights = list(map(_WEIGHT, messages))
    if weights.count(None) == len(weights):
        return None
    return [1.0 if weight is None else weight for weight in weights]


def _stack(blocks: list[np.ndarray], width: int) -> np.ndarray:
    """The blocks one below the other; the earlier ones lack the classes that came later."""
    if len(blocks) == 1 and blocks[0].shape[1] == width:
        return blocks[0]
    stacked = np.zeros((sum(map(len, blocks)), width))
    row = 0
    for block in blocks:
        stacked[row : row + len(block), : block.shape[1]] = block
        row += len(block)
    return stacked
