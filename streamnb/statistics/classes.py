"""The classes seen so far, how much each was seen, and the clock that makes old events fade."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t
from cython.cimports.streamnb.statistics.arrays import doubles
from cython.cimports.streamnb.statistics.store import less

MOST_CLASSES = 10_000


@cython.final
@cython.cclass
class Classes:
    """Fading never visits old statistics. Instead each new event is stored `scale` times as
    heavy, and `scale` doubles every half-life; whoever reads them multiplies alpha by it too.

    `weights` are in those units. `events` are plain sums of weights, and never fade.
    """

    def __init__(self, half_life: Any) -> None:
        self.growth: float = 1.0 if half_life is None else 2.0 ** (1.0 / half_life)
        self.scale: float = 1.0
        self.n_learned: cython.longlong = 0
        self.assign([], [], [])

    def assign(self, labels: list[Any], events: Any, weights: Any) -> None:
        event_array, weight_array = np.array(events, float), np.array(weights, float)
        index = {label: c for c, label in enumerate(labels)}
        if not event_array.shape == weight_array.shape == (len(index),) == (len(labels),):
            raise ValueError("the classes do not match their weights")
        self.labels, self.index, self.size = labels, index, len(labels)
        self.event_array, self.weight_array = event_array, weight_array
        self.events = doubles(event_array)
        self.weights = doubles(weight_array)

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def find(self, label: Any) -> Py_ssize_t:
        """The class's number, or `size` for a new one. Raises for what cannot be a label."""
        try:
            known = self.index.get(label)
        except TypeError:
            raise TypeError(f"a label must be hashable, not a {type(label).__name__}") from None
        if known is not None:
            return known
        # NaN is unequal to itself; pandas' NA will not even say so.
        if label is None or (label == label) not in (True, np.True_):
            raise ValueError("the label is missing (None or NaN)")
        return self.size

    def check_room(self, more: int) -> None:
        if self.size + more > MOST_CLASSES:
            raise ValueError(f"over {MOST_CLASSES} different labels: is the label a category?")

    @cython.ccall
    def add(self, label: Any) -> Py_ssize_t:
        self.check_room(1)
        events, weights = np.zeros((2, self.size + 1))
        events[: self.size], weights[: self.size] = self.event_array, self.weight_array
        self.assign([*self.labels, label], events, weights)
        return self.size - 1

    def remove(self, c: int) -> None:
        labels = self.labels[:c] + self.labels[c + 1 :]
        self.assign(labels, np.delete(self.event_array, c), np.delete(self.weight_array, c))

    @cython.cfunc
    @cython.exceptval(check=False)
    def record(self, c: Py_ssize_t, weight: float) -> cython.void:
        """Counts an event, or with a negative weight takes one back."""
        if weight < 0:
            self.events[c] = self.weights[c] = less(self.events[c], -weight)
            self.n_learned = max(self.n_learned - 1, 0)
            return
        self.scale *= self.growth
        self.events[c] += weight
        self.weights[c] += weight * self.scale
        self.n_learned += 1

    def rescale(self, factor: float) -> None:
        self.scale *= factor
        self.weight_array *= factor

    def state(self) -> dict[str, Any]:
        return {
            "labels": list(self.labels),
            "events": self.event_array.copy(),
            "weights": self.weight_array.copy(),
            "scale": self.scale,
            "n_learned": self.n_learned,
        }

    def absorb(self, state: dict[str, Any], places: list[int]) -> None:
        """Adds another model's state, whose classes have the numbers `places` here."""
        events, weights = state["events"], state["weights"]
        # A model with fixed classes may not have seen all of them yet.
        counted = (events >= 0).all() and (events.any() or not places)
        if not (counted and (weights >= 0).all() and 1 <= state["scale"] < 1e70):
            raise ValueError("the classes' weights are out of range")
        self.event_array[places] += events
        self.weight_array[places] += weights
        self.scale = state["scale"]  # models that fade are only ever absorbed by empty ones
        self.n_learned += state["n_learned"]
