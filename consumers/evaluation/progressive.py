"""Predict-then-learn over a stream, with the labels on time or held back."""

import time
from collections import Counter, deque
from collections.abc import Iterable
from typing import Any

import numpy as np

from streamnb.consumers.files.batch import RowBatch
from streamnb.consumers.files.rejects import Rejects
from streamnb.consumers.records.message import Message, label_name
from streamnb.consumers.records.results import Results
from streamnb.consumers.serving.processor import Processor

from .metrics import Metrics

_VERDICTS = ("ham", "unsure", "spam")


class Evaluation:
    """With `delay`, an event's label is learned once that many more events have been predicted."""

    def __init__(self, processor: Processor, rejects: Rejects, delay: int = 0) -> None:
        self.processor, self.rejects, self.delay = processor, rejects, delay
        self.metrics = Metrics()
        self.seconds = 0.0
        self._verdicts: Counter[tuple[str, str]] = Counter()
        self._held: deque[tuple[Message, str, int]] = deque()

    def run(self, batches: Iterable[RowBatch]) -> None:
        start = time.perf_counter()
        for batch in batches:
            self._step(batch)
        while self._held:
            self._learn_oldest()
        self.seconds = time.perf_counter() - start
        self.rejects.finish(self.metrics.tally.events)

    def _step(self, batch: RowBatch) -> None:
        if self.delay:
            results = self._step_delayed(batch)
        else:
            results = self.processor.predict_then_learn(batch.messages)
        self.rejects.add(batch, results.refusals)
        self._score(results)

    def _score(self, results: Results) -> None:
        self.metrics.update(results.labels, results.probabilities, results.classes, results.columns)
        self._verdicts.update(zip(results.labels, results.verdicts, strict=False))

    def _step_delayed(self, batch: RowBatch) -> Results:
        results, rows = Results(), []
        for position, (message, file, line) in enumerate(batch.rows()):
            one = self.processor.predict([message], replayed=True)
            if one.refusals:
                results.refusals.append((position, one.refusals[0][1]))
            elif isinstance(message, Message):
                results.accepted.append(position)
                results.labels += one.labels
                results.verdicts += one.verdicts
                results.known_classes += one.known_classes
                rows.append(one.probabilities[0])
                self._held.append((message, file, line))
                if len(self._held) > self.delay:
                    self._learn_oldest()
        results.classes = list(self.processor.served.model.classes_)
        results.thresholds = self.processor.served.settings.thresholds
        results.probabilities = np.zeros((len(rows), len(results.classes)))
        for target, row in zip(results.probabilities, rows, strict=True):
            target[: len(row)] = row
        return results

    def _learn_oldest(self) -> None:
        batch = RowBatch.of([self._held.popleft()])
        self.rejects.add(batch, self.processor.learn(batch.messages).refusals)

    def summary(self) -> dict[str, Any]:
        metrics, served = self.metrics, self.processor.served
        names = list(map(label_name, metrics.classes))
        figures = [each._asdict() for each in metrics.by_class().values()]
        return {
            "events": metrics.tally.events,
            "scored": metrics.scored,
            "accuracy": metrics.accuracy,
            "majority_share": metrics.majority_share,
            "log_loss": metrics.log_loss,
            "roc_auc": metrics.roc_auc,
            "classes": dict(zip(names, figures, strict=True)),
            "confusion": {
                name: dict(zip(names, row, strict=True))
                for name, row in zip(names, metrics.confusion.tolist(), strict=True)
            },
            "verdicts": {
                name: {verdict: self._verdicts[name, verdict] for verdict in _VERDICTS}
                for name in (names if self._verdicts else ())
            },
            "sorted_by_label": metrics.tally.is_sorted,
            "warnings": served.warnings,
            "model": served.model.kind,
            "settings": served.settings.current,
            "delay": self.delay,
            "seconds": self.seconds,
            "events_per_second": metrics.tally.events / self.seconds,
            **self.rejects.summary(),
        }
