"""How well the model has been predicting the labels that it then learned."""

from collections import Counter, deque
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from streamnb.consumers.records.columns import has_none, look_up
from streamnb.consumers.records.message import label_name
from streamnb.consumers.records.results import Results

WINDOW = 1000
# Keeps the loss finite when the true class was given no chance, as a new class is.
LEAST_PROBABILITY = 1e-15


class ClassScores(NamedTuple):
    """`precision` is None for a class that was never predicted, `recall` for one with no label."""

    labels: int
    precision: float | None
    recall: float | None


class RollingMetrics:
    """Figures over the last `WINDOW` labels, and counts since the model began.

    A label that came before any learning had no prediction and is left out.
    """

    def __init__(self, state: dict[str, Any] | None = None) -> None:
        state = state or {"scored": 0, "correct": 0, "hits": [], "losses": []}
        self.scored: int = state["scored"]
        self.correct: int = state["correct"]
        self._hits = np.array(state["hits"], dtype=bool)
        self._losses = np.array(state["losses"], dtype=float)
        # Each label, and its prediction. Release 0.1.0 did not store them.
        names = state.get("classes", [])
        true, predicted = ([names[i] for i in state.get(key, [])] for key in ("true", "predicted"))
        self._pairs = deque(zip(true, predicted, strict=False), WINDOW)

    @property
    def accuracy(self) -> float | None:
        return float(self._hits.mean()) if self.scored else None

    @property
    def log_loss(self) -> float | None:
        return float(self._losses.mean()) if self.scored else None

    def by_class(self) -> dict[str, ClassScores]:
        """By class name, the commonest first."""
        true, predicted = self._names()
        labels, named = Counter(true), Counter(predicted)
        hits = Counter(y for y, guess in zip(true, predicted, strict=True) if y == guess)
        return {
            y: ClassScores(labels[y], *(hits[y] / n if n else None for n in (named[y], labels[y])))
            for y in sorted({*labels, *named}, key=lambda y: (-labels[y], y))
        }

    def update(self, results: Results, n_learned: int | None = None) -> None:
        """With the model's `n_learned` after the batch, labels that did not raise it are left out:
        the spam filter had learned those messages before it predicted them."""
        untaught = results.n_untaught
        probabilities, labels = results.probabilities[untaught:], results.labels[untaught:]
        best, learned = results.columns[untaught:], results.learned
        rows = None
        if n_learned is not None and labels and n_learned - learned[untaught] < len(labels):
            rows = (np.diff([*learned[untaught:], n_learned]) > 0).tolist()
        elif has_none(labels):
            rows = [label is not None for label in labels]
        if rows:
            probabilities, best = probabilities[rows], best[rows]
            labels = list(compress(labels, rows))
        if not len(probabilities):
            return
        columns = {label: column for column, label in enumerate(results.classes)}
        # A label of weight 0 may have added no class.
        truth = look_up(labels, columns)
        hits = best == truth
        truth = truth[-WINDOW:]
        given = np.where(truth < 0, 0, probabilities[np.arange(-len(truth), 0), truth])
        losses = -np.log(np.maximum(given, LEAST_PROBABILITY))
        self.scored += len(hits)
        self.correct += int(np.count_nonzero(hits))
        self._hits = np.concatenate([self._hits, hits])[-WINDOW:]
        self._losses = np.concatenate([self._losses, losses])[-WINDOW:]
        guesses = map(results.classes.__getitem__, best[-WINDOW:].tolist())
        self._pairs.extend(zip(labels[-WINDOW:], guesses, strict=True))

    def state(self) -> dict[str, Any]:
        """Plain data that the constructor takes back."""
        true, predicted = self._names()
        numbers = {name: number for number, name in enumerate(sorted({*true, *predicted}))}
        return {
            "scored": self.scored,
            "correct": self.correct,
            "hits": self._hits.tolist(),
            "losses": self._losses.tolist(),
            "classes": list(numbers),
            "true": [numbers[name] for name in true],
            "predicted": [numbers[name] for name in predicted],
        }

    def _names(self) -> list[list[str]]:
        pairs = list(self._pairs)  # another thread may add some
        return [[label_name(pair[side]) for pair in pairs] for side in (0, 1)]
