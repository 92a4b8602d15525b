"""The attributes that river's models have. Each is a new copy, made from the whole vocabulary."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from streamnb.models.base import NaiveBayes


def cells(model: NaiveBayes) -> Iterator[tuple[Any, Any, float, list[float]]]:
    """For each feature and class that have met: the faded weight, and the cell as it is stored."""
    engine = model._engine
    with engine.lock:
        store, labels, scale = engine.stores[0], list(engine.classes.labels), engine.classes.scale
        names = [store.table.name(row) for row in range(store.table.size)]
        rows = store.rows[:, 1:].reshape(len(names), len(labels), -1).tolist() if names else []
    for name, row in zip(names, rows, strict=True):
        for label, cell in zip(labels, row, strict=True):
            if cell[0] > 0:
                yield name, label, cell[0] / scale, cell


class WordCounts(NaiveBayes):
    """What the multinomial, complement and Bernoulli models share with river's."""

    _sorts_classes = True

    @property
    def feature_counts(self) -> dict[Any, Counter[Any]]:
        """Each feature's count in each class."""
        counts: Any = defaultdict(Counter)
        for name, label, count, _ in cells(self):
            counts[name][label] = count
        return counts

    @property
    def class_totals(self) -> Counter[Any]:
        """The sum of each class's counts."""
        totals: Any = Counter()
        for _, label, count, _ in cells(self):
            totals[label] += count
        return totals

    @property
    def feature_totals(self) -> Counter[Any]:
        """The sum of each feature's counts."""
        return Counter({name: counts.total() for name, counts in self.feature_counts.items()})

    @property
    def n_terms(self) -> int:
        return self.n_features
