"""Which class a row of probabilities predicts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamnb.consumers.records.message import label_name


def choose(
    probabilities: np.ndarray,
    classes: Sequence[Any],
    known_classes: Sequence[int],
    thresholds: Mapping[str, float],
) -> np.ndarray:
    """Each row's column, among its first `known_classes`. `thresholds` are by class name.

    A class that reaches its threshold goes before those that have none, and one that falls short
    goes after them. Classes with thresholds rank by their probability over their threshold.
    """
    if not thresholds:
        return probabilities.argmax(axis=1)
    least = np.array([thresholds.get(label_name(label), 0) for label in classes])
    columns = np.flatnonzero(least)
    chances, least = probabilities[:, columns], least[columns]
    ranks = probabilities.copy()
    ranks[:, columns] = chances / np.maximum(least, 1e-300) + np.where(chances >= least, 1, -2)
    if min(known_classes, default=0) < len(classes):
        ranks[np.arange(len(classes)) >= np.array(known_classes)[:, None]] = -np.inf
    return ranks.argmax(axis=1)
