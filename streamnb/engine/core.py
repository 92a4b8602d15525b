"""Scores, learns and unlearns one event."""

from __future__ import annotations

import numbers
from typing import Any

import cython
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import exp, log
from cython.cimports.streamnb.engine.lock import Lock
from cython.cimports.streamnb.engine.recent import RecentEvent
from cython.cimports.streamnb.likelihoods.base import Likelihood, Smoothing
from cython.cimports.streamnb.statistics.arrays import Workspace, doubles
from cython.cimports.streamnb.statistics.classes import Classes

from streamnb.engine.prior import fixed_log_priors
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
        raise TypeError(f"the weight must be a number, not a {type(weight).__name__}")
    value: float = weight if isinstance(weight, float) or abs(weight) < 1e100 else -1
    if not (value == 0 or 1 / HEAVIEST <= value <= HEAVIEST):
        raise ValueError("the weight must be 0, or from 1e-30 to 1e30")
    return value


@cython.cclass
class Observer:
    """Sees each labelled event once it is read, before it is learned."""

    @cython.cfunc
    def observe(self, engine: Engine, c: Py_ssize_t, weight: float) -> cython.int:
        raise NotImplementedError


@cython.cclass
class Engine:
    """`configure` and the `*_one` methods take the lock; for all others the caller holds it."""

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
        self.observer: Observer = None  # type: ignore[assignment]
        self.smoothing: Smoothing = Smoothing(1, 0)
        self.set_prior("learned")

    def configure(self, alpha: Any, min_count: Any, prior: Any) -> None:
        """Changes the settings that are not None."""
        with self.lock:
            if min_count is not None:
                for store in self.stores:
                    store.focus(min_count)
                self.smoothing.min_count = min_count
            if alpha is not None:
                self.smoothing.alpha = alpha
            if prior is not None:
                self.set_prior(prior)

    def set_prior(self, prior: Any) -> None:
        self.prior = prior
        self.prior_array = fixed_log_priors(prior, self.classes.labels)
        self.log_priors = cython.NULL if self.prior_array is None else doubles(self.prior_array)

    def add_class(self, label: Any) -> int:
        self.classes.check_room(1)
        for store in self.stores:
            store.make_room(self.classes.size + 1)
        c = self.classes.add(label)
        for store in self.stores:
            store.widen(self.classes.size)
        self.set_prior(self.prior)
        return c

    def drop_class(self, c: int) -> None:
        self.classes.remove(c)
        self.set_prior(self.prior)
        for store in self.stores:
            store.drop_class(c)

    def n_classes_with(self, n_new_labels: int) -> int:
        return self.classes.size + n_new_labels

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
    def commit(self, label: Any, c: Py_ssize_t, weight: float) -> cython.int:
        """Learns the event just read. `c` is what `Classes.find` said of its label."""
        if weight == 0:
            return 0
        observer: Observer = self.observer  # another thread may take it away
        if c == self.classes.size:
            self.add_class(label)
        elif observer is not None:
            observer.observe(self, c, weight)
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
        self.likelihood.unlearn(c, weight)
        self.classes.record(c, -weight)
        if self.classes.events[c] == 0:
            self.drop_class(c)
        for store in self.stores:
            store.reweigh()
            store.sweep()
        return 0

    @cython.cfunc
    def read_unless_just_scored(self, x: Any) -> Any:
        """Skips the work if the previous call scored the same event. Gives the event, unwrapped."""
        content = self.likelihood.unwrap(x)
        if self.scored_turn != self.lock.turn - 1 or not self.recent.matches(content):
            self.read(x)
        return content

    @cython.cfunc
    def scores_of(self, x: Any) -> p_double:
        content = self.read_unless_just_scored(x)
        # Remembering a dict takes a pass over it, which pays only if the caller learns in between.
        if type(content) is not dict or self.learned_turn == self.lock.turn - 1:
            self.recent.remember(content)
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
            self.read_unless_just_scored(x)
            self.learned_turn = self.lock.turn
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

    def absorb(self, state: dict[str, Any]) -> None:
        """Adds what another engine of the same kind has learned."""
        labels = state["classes"]["labels"]
        n_new = sum(label not in self.classes.index for label in labels)
        self.classes.check_room(n_new)
        for store in self.stores:
            store.make_room(self.classes.size + n_new)
        places = []
        for label in labels:
            c: Py_ssize_t = self.classes.find(label)
            places.append(self.add_class(label) if c == self.classes.size else c)
        self.classes.absorb(state["classes"], places)
        for store, theirs in zip(self.stores, state["stores"], strict=True):
            store.reweigh()
            store.absorb(theirs, places)
        self.evict()

    def restore(self, state: dict[str, Any]) -> None:
        """Makes a new engine the same as the one that gave the state."""
        self.absorb(state)
        for store, theirs in zip(self.stores, state["stores"], strict=True):
            store.restore(theirs)
