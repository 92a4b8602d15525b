"""How well the model has been predicting the labels that it then learned."""

from itertools import repeat
from typing import Any

import numpy as np

from streamnb.consumers.records.results import Results

WINDOW = 1000
# Keeps the loss finite when the true class was given no chance, as a new class is.
LEAST_PROBABILITY = 1e-15


class RollingMetrics:
    """Accuracy and log loss over the last `WINDOW` labels, and counts since the model began.

    A label that came before any learning had no prediction and is left out.
    """

    def __init__(self, state: dict[str, Any] | None = None) -> None:
        state = state or {"scored": 0, "correct": 0, "hits": [], "losses": []}
        self.scored: int = state["scored"]
        self.correct: int = state["correct"]
        self._hits = np.array(state["hits"], dtype=bool)
        self._losses = np.array(state["losses"], dtype=float)

    @property
    def accuracy(self) -> float | None:
        return float(self._hits.mean()) if self.scored else None

    @property
    def log_loss(self) -> float | None:
        return float(self._losses.mean()) if self.scored else None

    def update(self, results: Results) -> None:
        untaught = results.known_classes.count(0)
        best = results.columns[untaught:]
        probabilities, labels = results.probabilities[untaught:], results.labels[untaught:]
        if None in labels:
            rows = [label is not None for label in labels]
            probabilities, best = probabilities[rows], best[rows]
            labels = [label for label in labels if label is not None]
        if not len(probabilities):
            return
        columns = {label: column for column, label in enumerate(results.classes)}
        # A label of weight 0 may have added no class.
        truth = np.fromiter(map(columns.get, labels, repeat(-1)), np.intp)
        hits = best == truth
        given = np.where(truth < 0, 0, probabilities[np.arange(len(truth)), truth])[-WINDOW:]
        losses = -np.log(np.maximum(given, LEAST_PROBABILITY))
        self.scored += len(hits)
        self.correct += int(np.count_nonzero(hits))
        self._hits = np.concatenate([self._hits, hits])[-WINDOW:]
        self._losses = np.concatenate([self._losses, losses])[-WINDOW:]

    def state(self) -> dict[str, Any]:
        """Plain data that the constructor takes back."""
        return {
            "scored": self.scored,
            "correct": self.correct,
            "hits": self._hits.tolist(),
            "losses": self._losses.tolist(),
        }
