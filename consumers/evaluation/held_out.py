"""Scores on rows that the model never learns: a test file's, or each fold's in turn."""

import pickle
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import compress, starmap
from typing import IO, Any

import numpy as np
from msgspec.structs import astuple

from streamnb.consumers.errors import UserError
from streamnb.consumers.files.batch import RowBatch
from streamnb.consumers.files.rejects import Rejects
from streamnb.consumers.records.message import Message
from streamnb.consumers.records.results import Results
from streamnb.consumers.serving.processor import Processor

from .progressive import Evaluation
from .tally import LabelTally, depends_on_order


class HeldOut(Evaluation):
    """First `learn`, then `test` or, instead of both, `cross_validate`."""

    def __init__(self, new_processor: Callable[[], Processor], rejects: Rejects) -> None:
        super().__init__(new_processor(), rejects)
        self._new_processor = new_processor
        self.learned = LabelTally()
        self._fold_accuracies: list[float] = []
        self._start = time.perf_counter()

    def learn(self, batches: Iterable[RowBatch]) -> None:
        for batch in batches:
            self._learn(batch)
        self.rejects.finish(self.learned.events)

    def test(self, batches: Iterable[RowBatch], rejects: Rejects) -> None:
        for batch in batches:
            results = self.processor.predict(batch.messages, replayed=True)
            rejects.add(batch, results.refusals)
            self._score(results)
        rejects.finish(self.metrics.tally.events)
        self.rejects.include(rejects)
        self.seconds = time.perf_counter() - self._start

    def cross_validate(self, batches: Iterable[RowBatch], folds: int) -> None:
        """One model at a time, with the rows in a temporary file. Learning all of them first
        settles which can be used, and their classes."""
        # The file has no name, so nothing but this method's own pickles is ever loaded.
        with tempfile.TemporaryFile() as file:
            for batch in batches:
                results, classes = self._learn(batch)
                pickle.dump((list(map(astuple, results.of_rows(batch.messages))), classes), file)
            self.rejects.finish(self.learned.events)
            if folds > self.learned.events:
                raise UserError(f"{self.learned.events:,} rows are too few for {folds:,} folds")
            for fold in range(folds):
                self.processor = self._new_processor()
                for messages, is_held in _split(file, self.learned.counts, fold, folds):
                    self.processor.learn(list(compress(messages, ~is_held)))
                hits, scored = self.metrics.confusion.trace(), self.metrics.scored
                for messages, is_held in _split(file, self.learned.counts, fold, folds):
                    if held := list(compress(messages, is_held)):
                        self._score(self.processor.predict(held, replayed=True))
                hits, scored = self.metrics.confusion.trace() - hits, self.metrics.scored - scored
                self._fold_accuracies.append(float(hits / max(scored, 1)))
        self.seconds = time.perf_counter() - self._start

    def _learn(self, batch: RowBatch) -> tuple[Results, np.ndarray]:
        results = self.processor.learn(batch.messages)
        self.rejects.add(batch, results.refusals)
        return results, self.learned.add(results.labels)

    def summary(self) -> dict[str, Any]:
        misleads = self.learned.is_sorted and depends_on_order(self.processor.served)
        summary = super().summary() | {"sorted_by_label": misleads}
        if self._fold_accuracies:
            return summary | {"fold_accuracies": self._fold_accuracies}
        events = self.learned.events + self.metrics.tally.events
        return summary | {
            "learned": self.learned.events,
            "events_per_second": events / self.seconds,
        }


def _split(
    file: IO[bytes], counts: np.ndarray, fold: int, folds: int
) -> Iterator[tuple[list[Message], np.ndarray]]:
    """The rows, and which are in the fold. It holds a stretch of each class, as large as if the
    rows were sorted by class and dealt out in turn."""
    ends = counts.cumsum()

    def dealt_before(fold: int) -> np.ndarray:
        return np.diff(ends // folds * fold + np.minimum(ends % folds, fold), prepend=0)

    first, last, seen = dealt_before(fold), dealt_before(fold + 1), np.zeros_like(counts)
    end = file.seek(0, 2)
    file.seek(0)
    while file.tell() < end:
        rows, classes = pickle.load(file)
        order = np.argsort(classes, kind="stable")
        rank = np.empty_like(classes)
        rank[order] = np.arange(len(rows)) - np.searchsorted(classes[order], classes[order])
        rank += seen[classes]
        seen += np.bincount(classes, minlength=len(counts))
        yield list(starmap(Message, rows)), (first[classes] <= rank) & (rank < last[classes])
