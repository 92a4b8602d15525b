"""The engine with what a spam filter adds: two fixed classes, calibration and report ids."""

from typing import Any

import cython
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import exp, log1p, pow
from cython.cimports.streamnb.engine.core import Engine
from cython.cimports.streamnb.spam.calibration import Calibration
from cython.cimports.streamnb.spam.likelihood import SpamLikelihood
from cython.cimports.streamnb.statistics.event import Event
from cython.cimports.streamnb.statistics.store import less

from streamnb.spam.labels import CLASSES
from streamnb.spam.reports import Reports, key_of


@cython.final
@cython.cclass
class SpamEngine(Engine):
    reader: SpamLikelihood
    calibration: Calibration
    reports: Any

    def __init__(self, likelihood: SpamLikelihood, max_features: Any, fading: bool) -> None:
        Engine.__init__(self, likelihood, max_features, fading)
        self.reader, self.calibration = likelihood, likelihood.calibration
        self.reports = Reports()

    def add_class(self, label: Any) -> int:
        """The two classes come and go together, so that each keeps its number."""
        self.change_classes(*self.plan_classes(list(CLASSES), []))
        return CLASSES.index(label)

    @cython.cfunc
    def emptied(self, c: Py_ssize_t, weight: float) -> list:
        return [0, 1] if Engine.emptied(self, c, weight) and not self.classes.events[1 - c] else []

    @cython.ccall
    def n_classes_with(self, n_new_labels: Py_ssize_t) -> Py_ssize_t:
        return len(CLASSES) if n_new_labels else self.classes.size

    @cython.cfunc
    @cython.exceptval(check=False)
    def prior_scores(self, out: p_double) -> cython.void:
        """The learned prior is the calibration's: the odds of a message that says nothing."""
        if self.log_priors or not self.classes.size:
            Engine.prior_scores(self, out)
        else:
            out[0] = -log1p(exp(self.calibration.intercept))
            out[1] = out[0] + self.calibration.intercept

    @cython.cfunc
    def spam_share(self) -> float:
        total: float = self.classes.weights[0] + self.classes.weights[1] if self.classes.size else 0
        return self.classes.weights[1] / total if total else 0

    @cython.cfunc
    def report_key(self) -> Any:
        """Of the id and the tokens: only with the same tokens can a report be taken back."""
        if self.reader.report_id is None:
            return None
        event: Event = self.reader.event
        return key_of(self.reader.report_id, event.text[: event.used])

    @cython.cfunc
    def commit(self, label: Any, c: Py_ssize_t, weight: float) -> cython.int:
        if weight == 0:
            return 0
        key = self.report_key()
        if not self.classes.size:
            c = self.add_class(label)
        earlier = None if key is None else self.reports.find(key)
        if earlier is None:
            self.calibrate(c)
            Engine.commit(self, label, c, weight)
            if key is not None:
                self.reports.remember(key, c, weight, self.classes.n_learned)
        elif earlier[0] != c:
            self.correct(c, weight, earlier[1], self.classes.n_learned - earlier[2])
            self.reports.remember(key, c, weight, earlier[2])
        return 0

    @cython.cfunc
    def calibrate(self, c: Py_ssize_t) -> cython.int:
        if self.reader.has_seen(0):
            self.calibration.observe(self.reader.raw_score(self.smoothing), c, self.spam_share())
        return 0

    @cython.cfunc
    def uncalibrate(self, c: Py_ssize_t) -> cython.int:
        """Called once the event has left the counts, when it scores as it did before learning."""
        self.reader.locate()
        if self.reader.has_seen(0):
            self.calibration.forget(self.reader.raw_score(self.smoothing), c)
        return 0

    @cython.cfunc
    def correct(self, c: Py_ssize_t, weight: float, old_weight: float, age: float) -> cython.int:
        """Moves the event just read to class `c`, faded as far as it had faded in the other."""
        scale: float = self.classes.scale * pow(self.classes.growth, -max(age, 0))
        self.reader.counts.subtract(self.reader.event, 1 - c, old_weight, scale)
        self.classes.events[1 - c] = less(self.classes.events[1 - c], old_weight)
        self.classes.weights[1 - c] = less(self.classes.weights[1 - c], old_weight * scale)
        self.uncalibrate(1 - c)
        self.calibrate(c)
        self.classes.events[c] += weight
        self.classes.weights[c] += weight * scale
        self.reader.counts.learn(self.reader.event, c, weight, scale)
        self.evict()
        return 0

    @cython.cfunc
    def retract(self, c: Py_ssize_t, weight: float) -> cython.int:
        if weight == 0 or c == self.classes.size or not self.classes.events[c]:
            return 0
        if (key := self.report_key()) is not None:
            earlier = self.reports.find(key)
            if earlier is not None and earlier[0] != c:
                raise ValueError(f"under that id the message is learned as {CLASSES[1 - c]}")
        Engine.retract(self, c, weight)
        if key is not None:
            self.reports.forget(key)
        self.uncalibrate(c)
        self.calibration.settle(self.spam_share())
        if not self.classes.size:
            self.reports = Reports()
        return 0

    def state(self) -> dict[str, Any]:
        own = {"calibration": self.calibration.state(), "reports": self.reports.state()}
        return Engine.state(self) | own

    def check(self, state: dict[str, Any]) -> None:
        if state["classes"]["labels"] not in ([], list(CLASSES)):
            raise ValueError("a spam filter's classes are ham and spam")
        Engine.check(self, state)
        self.calibration.check(state["calibration"])

    def absorb(self, state: dict[str, Any]) -> None:
        Engine.absorb(self, state)
        self.calibration.absorb(state["calibration"], self.spam_share())
        self.reports.absorb(state["reports"])

    def restore(self, state: dict[str, Any]) -> None:
        Engine.restore(self, state)
        self.calibration.restore(state["calibration"])
