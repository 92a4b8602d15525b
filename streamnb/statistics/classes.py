"""The classes seen so far, how much each was seen, and the clock that makes old events fade."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t
from cython.cimports.streamnb.statistics.arrays import doubles
from cython.cimports.streamnb.statistics.store import less

from streamnb.errors import EventTypeError, EventValueError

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
        self.labels: list[Any] = []
        self.index: dict[Any, int] = {}
        self.hold([], [])

    def hold(self, events: list[float], weights: list[float]) -> None:
        self.event_array: Any = np.array(events, float)
        self.weight_array: Any = np.array(weights, float)
        self.events = doubles(self.event_array)
        self.weights = doubles(self.weight_array)
        self.size: Py_ssize_t = len(events)

    def assign(self, labels: list[Any], index: dict[Any, int], dropped: list[int]) -> None:
        """Takes the labels that are left after dropping those classes, and any new ones."""
        events, weights = self.event_array.tolist(), self.weight_array.tolist()
        for c in sorted(dropped, reverse=True):
            del events[c], weights[c]
        unseen = [0.0] * (len(labels) - len(events))
        self.hold(events + unseen, weights + unseen)
        self.labels, self.index = labels, index

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def find(self, label: Any) -> Py_ssize_t:
        """The class's number, or `size` for a new one. Raises for what cannot be a label."""
        try:
            known = self.index.get(label)
        except TypeError:
            kind = type(label).__name__
            raise EventTypeError(f"a label must be hashable, not a {kind}") from None
        if known is not None:
            return known
        # NaN is unequal to itself; pandas' NA will not even say so.
        if label is None or (label == label) not in (True, np.True_):
            raise EventValueError("the label is missing (None or NaN)")
        return self.size

    def check_room(self, more: int) -> None:
        if self.size + more > MOST_CLASSES:
            raise EventValueError(f"over {MOST_CLASSES} different labels: is the label a category?")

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

    def check(self, state: dict[str, Any]) -> None:
        """Raises ValueError unless `state` could have given this."""
        labels, events, weights = state["labels"], state["events"], state["weights"]
        if not events.shape == weights.shape == (len(set(labels)),) == (len(labels),):
            raise ValueError("the classes do not match their weights")
        amounts = np.array([events, weights])
        # A model with fixed classes may not have seen all of them yet.
        counted = ((amounts >= 0) & (amounts < 1e300)).all() and (events.any() or not labels)
        if not (counted and 1 <= state["scale"] < 1e70 and 0 <= state["n_learned"] < 2**62):
            raise ValueError("the classes' weights are out of range")

    def absorb(self, state: dict[str, Any], places: list[int]) -> None:
        """Adds another model's state, whose classes have the numbers `places` here."""
        self.event_array[places] += state["events"]
        self.weight_array[places] += state["weights"]
        self.scale = state["scale"]  # models that fade are only ever absorbed by empty ones
        self.n_learned += state["n_learned"]
