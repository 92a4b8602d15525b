"""How good a stream of predictions was, in memory that does not grow with the stream."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from streamnb.consumers.serving.metrics import LEAST_PROBABILITY
from streamnb.statistics.arrays import with_room

from .tally import LabelTally

# Scores are counted in bins of asinh(log-odds): fine near even odds, and still telling 1e-200
# from 1e-201, where Naive Bayes puts much of its ranking. No float's log-odds lie past the reach.
_BINS = 1 << 14
_REACH = 7.4
_CURVE_POINTS = 512
_SCORES_AT_ONCE = 1 << 19  # bounds the memory that an update takes with many classes


class ClassFigures(NamedTuple):
    """`precision` is None for a class that was never predicted, and so on."""

    events: int
    precision: float | None
    recall: float | None
    f1: float | None
    roc_auc: float | None


def _ratio(part: float | np.integer, whole: float | np.integer) -> float | None:
    return float(part / whole) if whole else None


class Metrics:
    """Every event counts once, whatever its weight. One that had no prediction is not scored."""

    def __init__(self) -> None:
        self.tally = LabelTally()
        self.classes = self.tally.classes
        #: Rows are true classes, columns predicted ones.
        self.confusion = np.zeros((0, 0), np.int64)
        self.scored = 0
        self._bins = np.zeros((0, 2 * _BINS), np.int64)  # with room for more classes
        self._scores = self._bins.reshape(0, 2, _BINS)  # by class, by whether it was true, by bin
        self._loss = 0.0
        self._curve = np.zeros((2, _CURVE_POINTS))  # events and hits in stretches of `_stride`
        self._stride = 1

    def update(
        self,
        labels: Sequence[Any],
        probabilities: np.ndarray,
        classes: Sequence[Any],
        chosen: np.ndarray | None = None,
    ) -> None:
        """`probabilities` has a column for each of `classes`; a row of zeros is no prediction.
        `chosen` is each row's predicted column, by default its likeliest."""
        if not labels:
            return
        truth = self.tally.add(labels)
        columns = list(map(self.tally.number, classes))
        if new := len(self.classes) - len(self.confusion):
            self._bins = with_room(self._bins, len(self.classes), len(self.confusion))
            self._scores = self._bins[: len(self.classes)].reshape(-1, 2, _BINS)
            self._scores[-new:, 0, 0] = self.scored  # so far these classes were given no chance
            self.confusion = np.pad(self.confusion, (0, new))
        if not columns:
            return
        chosen = np.array(columns)[probabilities.argmax(axis=1) if chosen is None else chosen]
        step = _SCORES_AT_ONCE // len(self.classes) + 1
        for start in range(0, len(truth), step):
            rows = slice(start, start + step)
            self._add(truth[rows], chosen[rows], probabilities[rows], columns)

    def _add(
        self, truth: np.ndarray, chosen: np.ndarray, probabilities: np.ndarray, columns: list[int]
    ) -> None:
        by_class = np.zeros((len(self.classes), len(truth)))
        by_class[columns] = probabilities.T
        rows = by_class.any(axis=0)
        if rows.all():
            self._score(truth, by_class, chosen)
        elif rows.any():
            self._score(truth[rows], by_class[:, rows], chosen[rows])

    def _score(self, truth: np.ndarray, by_class: np.ndarray, chosen: np.ndarray) -> None:
        width, events = len(self.classes), np.arange(len(truth))
        self._extend_curve(chosen == truth)
        self.scored += len(truth)
        np.add.at(self.confusion.ravel(), truth * width + chosen, 1)
        self._loss -= float(np.log(np.maximum(by_class[truth, events], LEAST_PROBABILITY)).sum())
        # For a likely class, 1 - p would round to 0 long before the others' sum does.
        classes = np.arange(width)[:, None]
        is_best = by_class > 0.5
        against = np.where(is_best, np.where(is_best, 0, by_class).sum(axis=0), 1 - by_class)
        with np.errstate(divide="ignore"):
            spread = np.arcsinh(np.log(by_class) - np.log(against))
        bins = np.clip((spread + _REACH) * (_BINS / 2 / _REACH), 0, _BINS - 1).astype(np.intp)
        np.add.at(
            self._scores.ravel(), ((2 * classes + (classes == truth)) * _BINS + bins).ravel(), 1
        )

    def _extend_curve(self, hits: np.ndarray) -> None:
        start = self.scored
        while start + len(hits) > self._stride * _CURVE_POINTS:
            halved = self._curve.reshape(2, -1, 2).sum(axis=2)
            self._curve = np.hstack([halved, np.zeros_like(halved)])
            self._stride *= 2
        stretches = np.arange(start, start + len(hits)) // self._stride
        self._curve[0] += np.bincount(stretches, minlength=_CURVE_POINTS)
        self._curve[1] += np.bincount(stretches, hits, _CURVE_POINTS)

    @property
    def accuracy(self) -> float | None:
        return _ratio(self.confusion.trace(), self.scored)

    @property
    def majority_share(self) -> float | None:
        """The accuracy of always naming the commonest class."""
        return _ratio(self.confusion.sum(axis=1).max(initial=0), self.scored)

    @property
    def log_loss(self) -> float | None:
        return _ratio(self._loss, self.scored)

    @property
    def roc_auc(self) -> float | None:
        """The mean over classes, each against the rest."""
        areas = [each.roc_auc for each in self.by_class().values() if each.roc_auc is not None]
        return _ratio(sum(areas), len(areas))

    def by_class(self) -> dict[Any, ClassFigures]:
        figures = {}
        for column, label in enumerate(self.classes):
            hits = self.confusion[column, column]
            true, predicted = self.confusion[column].sum(), self.confusion[:, column].sum()
            others, own = self._scores[column].astype(float)
            area = _ratio(own @ (others.cumsum() - others / 2), own.sum() * others.sum())
            shares = _ratio(hits, predicted), _ratio(hits, true), _ratio(2 * hits, true + predicted)
            figures[label] = ClassFigures(int(self.tally.counts[column]), *shares, area)
        return figures

    def learning_curve(self) -> tuple[np.ndarray, np.ndarray]:
        """How many events had been scored at each of some points, and how many were right."""
        events, hits = self._curve[:, self._curve[0] > 0].cumsum(axis=1)
        return events, hits

    def roc_curve(self, label: Any) -> tuple[np.ndarray, np.ndarray]:
        """False and true positive rates of one class against the rest."""
        scores = self._scores[self.tally.number(label), :, ::-1]
        counts = np.pad(scores[:, scores.any(axis=0)].cumsum(axis=1), ((0, 0), (1, 0)))
        false, true = counts / np.maximum(counts[:, -1:], 1)
        return false, true

    def calibration(self, labels: Sequence[Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each tenth of the probability given to these classes that occurred at all:
        the mean probability, how often the class was the true one, and the number of cases.
        """
        others, own = sum(
            (self._scores[self.tally.number(label)] for label in labels), np.zeros((2, _BINS), int)
        )
        log_odds = np.sinh((np.arange(_BINS) + 0.5) * (2 * _REACH / _BINS) - _REACH)
        chance = (1 + np.tanh(log_odds / 2)) / 2
        tenth = np.minimum(chance * 10, 9).astype(np.intp)
        cases, true, given = (
            np.bincount(tenth, w) for w in (others + own, own, (others + own) * chance)
        )
        used = cases > 0
        return given[used] / cases[used], true[used] / cases[used], cases[used]
