"""Scores, learns and unlearns one event."""

from __future__ import annotations

import numbers
from typing import Any

import cython
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import exp, log
from cython.cimports.streamnb.engine.limits import Limits
from cython.cimports.streamnb.engine.lock import Lock, PyThread_get_thread_ident
from cython.cimports.streamnb.engine.recent import RecentEvent
from cython.cimports.streamnb.likelihoods.base import Likelihood, Smoothing
from cython.cimports.streamnb.statistics.arrays import Workspace, doubles
from cython.cimports.streamnb.statistics.classes import Classes
from cython.cimports.streamnb.statistics.store import less

from streamnb.engine.prior import fixed_log_priors
from streamnb.errors import EventTypeError, EventValueError
from streamnb.statistics.eviction import drop_rarest

# With values up to 1e100, these keep a weighted sum of squares finite.
HEAVIEST = cython.declare(cython.double, 1e30)
LARGEST_SCALE = cython.declare(cython.double, 2.0**200)


@cython.cfunc
@cython.exceptval(check=False)
def softmax(scores: p_double, size: Py_ssize_t) -> cython.void:
    """Turns log scores into probabilities, in place."""
    if not size:
        return
    best: float = scores[0]
    total: float = 0
    c: Py_ssize_t
    for c in range(1, size):
        best = max(best, scores[c])
    for c in range(size):
        scores[c] = exp(scores[c] - best)
        total += scores[c]
    for c in range(size):
        scores[c] /= total


@cython.cfunc
def read_weight(weight: Any) -> float:
    real: cython.bint = isinstance(weight, (float, int)) or isinstance(weight, numbers.Real)  # noqa: SIM101
    if not real:
        raise EventTypeError(f"the weight must be a number, not a {type(weight).__name__}")
    value: float = weight if isinstance(weight, float) or abs(weight) < 1e100 else -1
    if not (value == 0 or 1 / HEAVIEST <= value <= HEAVIEST):
        raise EventValueError("the weight must be 0, or from 1e-30 to 1e30")
    return value


@cython.cclass
class Observer:
    """Sees each labelled event once it is read, before it is learned."""

    @cython.cfunc
    def observe(self, engine: Engine, c: Py_ssize_t, weight: float) -> cython.int:
        raise NotImplementedError


@cython.cclass
class Engine:
    """`configure` and the `*_one` methods take the lock; for all others the caller holds it.

    An error, or Ctrl-C, must never find a change half made. So each change first does all that
    can fail or run Python code, such as hashing a label, and only then touches the model.
    """

    def __init__(self, likelihood: Likelihood, max_features: Any, fading: bool) -> None:
        self.likelihood: Likelihood = likelihood
        self.classes: Classes = likelihood.classes
        self.stores = [part.store for part in likelihood.parts()]
        self.max_features: Py_ssize_t = min(max_features or 1 << 31, 1 << 31)
        self.fading = fading
        self.lock: Lock = Lock()
        self.workspace: Workspace = Workspace()
        self.recent: RecentEvent = RecentEvent()
        self.scored_turn = self.learned_turn = -1
        self.limits: Limits = None
        self.observers: dict[int, Observer] = {}  # by thread
        self.smoothing: Smoothing = Smoothing(1, 0)
        self.set_prior("learned", None)

    def configure(self, alpha: Any, min_count: Any, prior: Any) -> None:
        """Changes the settings that are not None."""
        with self.lock:
            if prior is not None:
                self.set_prior(prior, fixed_log_priors(prior, self.classes.labels))
            if min_count is not None:
                for store in self.stores:
                    store.focus(min_count)
                self.smoothing.min_count = min_count
            if alpha is not None:
                self.smoothing.alpha = alpha

    def observed(self, observer: Observer, method: Any, args: tuple, kwargs: dict) -> Any:
        """Calls a method, with an observer of what this thread learns meanwhile."""
        thread = PyThread_get_thread_ident()
        if thread in self.observers:
            return method(*args, **kwargs)
        self.observers[thread] = observer
        try:
            return method(*args, **kwargs)
        finally:
            del self.observers[thread]

    def is_observed(self) -> bool:
        return PyThread_get_thread_ident() in self.observers

    def set_prior(self, prior: Any, prior_array: Any) -> None:
        self.prior, self.prior_array = prior, prior_array
        self.log_priors = cython.NULL if prior_array is None else doubles(prior_array)

    def plan_classes(self, added: list[Any], dropped: list[int]) -> tuple[Any, ...]:
        """The arguments of `change_classes`. Changes nothing."""
        self.classes.check_room(len(added))
        labels = [label for c, label in enumerate(self.classes.labels) if c not in dropped] + added
        index = {label: c for c, label in enumerate(labels)}
        return labels, index, dropped, fixed_log_priors(self.prior, labels)

    def change_classes(
        self, labels: list[Any], index: dict[Any, int], dropped: list[int], prior_array: Any
    ) -> None:
        for store in self.stores:
            store.make_room(len(labels))
        self.classes.assign(labels, index, dropped)
        self.set_prior(self.prior, prior_array)
        for store in self.stores:
            if dropped:
                store.drop_classes(dropped)
            else:
                store.widen(len(labels))

    def add_class(self, label: Any) -> int:
        self.change_classes(*self.plan_classes([label], []))
        return self.classes.size - 1

    @cython.ccall
    def n_classes_with(self, n_new_labels: Py_ssize_t) -> Py_ssize_t:
        return self.classes.size + n_new_labels

    @cython.cfunc
    def emptied(self, c: Py_ssize_t, weight: float) -> list:
        """The classes that go when that weight is unlearned from one."""
        return [] if less(self.classes.events[c], weight) else [c]

    def evict(self) -> None:
        if self.likelihood.n_features() > self.max_features:
            drop_rarest(self.stores, self.max_features, self.fading)

    @cython.cfunc
    def read(self, x: Any) -> cython.int:
        self.likelihood.parse(x)
        self.likelihood.locate()
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def prior_scores(self, out: p_double) -> cython.void:
        total: float = 0
        c: Py_ssize_t
        for c in range(self.classes.size):
            total += self.classes.weights[c]
        for c in range(self.classes.size):
            # A class that has faded to nothing keeps a finite score.
            out[c] = (
                self.log_priors[c]
                if self.log_priors
                else log(max(self.classes.weights[c] / total, 1e-300))
            )

    @cython.cfunc
    def joint(self, smoothing: Smoothing, out: p_double) -> cython.int:
        """The joint log-likelihood, by class, of the event just read."""
        self.prior_scores(out)
        self.likelihood.baseline(smoothing, out)
        return self.likelihood.score(smoothing, out)

    @cython.cfunc
    def check_limits(self, c: Py_ssize_t, weight: float) -> cython.int:
        """Refuses the event just read if learning it would pass one of `limits`."""
        if self.limits is not None and weight:
            n_classes: Py_ssize_t = self.classes.size
            self.limits.check(weight, n_classes, self.n_classes_with(c == n_classes))
        return 0

    @cython.cfunc
    def commit(self, label: Any, c: Py_ssize_t, weight: float) -> cython.int:
        """Learns the event just read. `c` is what `Classes.find` said of its label."""
        if weight == 0:
            return 0
        if c == self.classes.size:
            self.add_class(label)
        elif self.observers:
            observer = self.observers.get(PyThread_get_thread_ident())
            if observer is not None:
                cython.cast(Observer, observer).observe(self, c, weight)
        self.classes.record(c, weight)
        self.likelihood.learn(c, weight)
        if self.classes.scale > LARGEST_SCALE:
            self.classes.rescale(1 / LARGEST_SCALE)
            for store in self.stores:
                store.rescale(1 / LARGEST_SCALE)
        if self.likelihood.n_features() > self.max_features:
            self.evict()
        return 0

    @cython.cfunc
    def retract(self, c: Py_ssize_t, weight: float) -> cython.int:
        """Unlearns the event just read."""
        if weight == 0 or c == self.classes.size:
            return 0
        dropped = self.emptied(c, weight)
        plan = self.plan_classes([], dropped) if dropped else None
        self.likelihood.unlearn(c, weight)
        self.classes.record(c, -weight)
        if plan is not None:
            self.change_classes(*plan)
        for store in self.stores:
            store.reweigh()
            store.sweep()
        return 0

    @cython.cfunc
    def was_just_scored(self, content: Any) -> cython.bint:
        """Whether the previous call scored the same event, which then need not be read again."""
        return self.scored_turn == self.lock.turn - 1 and self.recent.matches(content)

    @cython.cfunc
    def scores_of(self, x: Any) -> p_double:
        content = self.likelihood.unwrap(x)
        known: cython.bint = self.was_just_scored(content)
        # Remembering a dict takes a pass over it, which pays only if the caller learns in between.
        # That pass goes first, as it is the quicker way to bring the items into the CPU's cache.
        kept: cython.bint = (
            known or type(content) is not dict or self.learned_turn == self.lock.turn - 1
        )
        if not known:
            if kept:
                self.recent.remember(content)
            self.read(x)
        if kept:
            self.scored_turn = self.lock.turn
        scores: p_double = self.workspace.take(self.classes.size)
        self.joint(self.smoothing, scores)
        return scores

    def scores_one(self, x: Any, normalised: cython.bint) -> dict[Any, float]:
        c: Py_ssize_t
        self.lock.acquire()
        try:
            scores: p_double = self.scores_of(x)
            if normalised:
                softmax(scores, self.classes.size)
            by_label = {}
            for c in range(self.classes.size):
                by_label[self.classes.labels[c]] = scores[c]
            return by_label
        finally:
            self.lock.release()

    def predict_one(self, x: Any) -> Any:
        best: Py_ssize_t = 0
        c: Py_ssize_t
        self.lock.acquire()
        try:
            scores: p_double = self.scores_of(x)
            for c in range(1, self.classes.size):
                if scores[c] > scores[best]:
                    best = c
            return self.classes.labels[best] if self.classes.size else None
        finally:
            self.lock.release()

    def learn_one(self, x: Any, y: Any, w: Any) -> None:
        weight: float = read_weight(w)
        self.lock.acquire()
        try:
            c: Py_ssize_t = self.classes.find(y)
            if not self.was_just_scored(self.likelihood.unwrap(x)):
                self.read(x)
            self.learned_turn = self.lock.turn
            self.check_limits(c, weight)
            self.commit(y, c, weight)
        finally:
            self.lock.release()

    def unlearn_one(self, x: Any, y: Any, w: Any) -> None:
        weight: float = read_weight(w)
        with self.lock:
            c: Py_ssize_t = self.classes.find(y)
            self.read(x)
            self.retract(c, weight)

    def state(self) -> dict[str, Any]:
        """A copy of all that was learned, as plain data and arrays."""
        return {"classes": self.classes.state(), "stores": [store.state() for store in self.stores]}

    def check(self, state: dict[str, Any]) -> None:
        """Raises unless an engine of this kind could have given the state."""
        self.classes.check(state["classes"])
        for store, theirs in zip(self.stores, state["stores"], strict=True):
            store.check(theirs, len(state["classes"]["labels"]))

    def absorb(self, state: dict[str, Any]) -> None:
        """Adds what another engine of the same kind has learned."""
        places: list[int] = []
        added: list[Any] = []
        for label in state["classes"]["labels"]:
            c: Py_ssize_t = self.classes.find(label)
            if c == self.classes.size:
                c += len(added)
                added.append(label)
            places.append(c)
        if added:
            self.change_classes(*self.plan_classes(added, []))
        self.classes.absorb(state["classes"], places)
        for store, theirs in zip(self.stores, state["stores"], strict=True):
            store.reweigh()
            store.absorb(theirs, places)

    def merge(self, state: dict[str, Any]) -> None:
        self.absorb(state)
        self.evict()

    def restore(self, state: dict[str, Any]) -> None:
        """Makes a new engine the same as the one that gave the state, whatever its size."""
        self.check(state)
        self.absorb(state)
        for store, theirs in zip(self.stores, state["stores"], strict=True):
            store.restore(theirs)
