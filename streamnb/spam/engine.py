"""The engine with what a spam filter adds: two fixed classes, calibration and report ids."""

from typing import Any

import cython
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import exp, log1p, pow
from cython.cimports.streamnb.engine.core import Engine
from cython.cimports.streamnb.likelihoods.base import Smoothing
from cython.cimports.streamnb.spam.calibration import Calibration
from cython.cimports.streamnb.spam.counts import SpamCounts, Update
from cython.cimports.streamnb.spam.learning import Learner
from cython.cimports.streamnb.spam.likelihood import SpamLikelihood
from cython.cimports.streamnb.spam.reports import Report, Reports, key_of
from cython.cimports.streamnb.spam.submission import has_enough_ham
from cython.cimports.streamnb.statistics.event import UNSEEN, Event
from cython.cimports.streamnb.statistics.store import less

from streamnb.spam.labels import CLASSES
from streamnb.spam.reports import with_adjustments_times
from streamnb.spam.upgrade import is_new_token, key_in_format_1

# Learning judges a message under this, so that the live settings change nothing that is stored.
FIXED = cython.declare(Smoothing, Smoothing(0.05, 0))
# Until both classes are seen, the first reports of each have no score to adjust.
FEWEST_ALONE = cython.declare(cython.double, 10)
MOSTLY = cython.declare(cython.double, 0.9)  # of its tokens


@cython.final
@cython.cclass
class SpamEngine(Engine):
    reader: SpamLikelihood
    counts: SpamCounts
    calibration: Calibration
    learner: Learner
    reports: Reports

    def __init__(self, likelihood: SpamLikelihood, max_features: Any, fading: bool) -> None:
        Engine.__init__(self, likelihood, max_features, fading)
        self.reader, self.calibration = likelihood, likelihood.calibration
        self.counts, self.learner, self.reports = likelihood.store, Learner(), Reports()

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
    def is_named(self) -> cython.bint:
        """Whether the message is known again when it is reported again. Mail needs no id for that,
        but two short texts are often the same by chance."""
        return self.reader.report_id is not None or self.reader.is_mail

    @cython.cfunc
    def find_report(self, key: bytes, report: cython.pointer[Report]) -> bytes:
        """Fills in the remembered report on the event just read, and gives the key that it has."""
        if self.is_named() and self.reports.find(key, report):
            return key
        if not self.reports.upgraded or self.reader.report_id is None:
            return None  # type: ignore[return-value]
        text: bytes = self.reader.event.text[: self.reader.event.used]
        key = key_in_format_1(self.reader.report_id, text, self.reader.is_mail)
        return key if self.reports.find(key, report) else None  # type: ignore[return-value]

    @cython.cfunc
    def hide_new_tokens(self) -> cython.int:
        """Until the next `locate`, as a report from format 1 added nothing to them."""
        event: Event = self.reader.event
        i: Py_ssize_t
        for i in range(self.reader.text_start if self.reader.is_mail else 0):
            start: Py_ssize_t = event.features[i].start
            if is_new_token(event.text[start : start + event.features[i].length]):
                event.features[i].row = UNSEEN
        return 0

    @cython.cfunc
    def commit(self, label: Any, c: Py_ssize_t, weight: float) -> cython.int:
        if weight == 0:
            return 0
        key: bytes = key_of(self.reader.name(), self.reader.event)
        if not self.classes.size:
            c = self.add_class(label)
        report = cython.declare(Report)
        found: bytes = self.find_report(key, cython.address(report))
        if found is None:
            self.reader.update = self.judge(self.reader.raw_score(FIXED), c, weight)
            Engine.commit(self, label, c, weight)
            report = Report(c, self.classes.n_learned, self.reader.update)
        elif report.c != c:
            if found != key:
                self.hide_new_tokens()
                self.reports.forget(found)
            report = self.corrected(report, weight)
        else:
            return 0
        if self.is_named():
            return self.reports.remember(key, report)
        return self.reports.note_unnamed(key, report)

    @cython.cfunc
    def judge(self, score: float, c: Py_ssize_t, weight: float) -> Update:
        """Calibrates on the message's raw score, and gives what the report is to add."""
        if self.calibrates(c):
            self.calibration.observe(score, c, self.spam_share())
        alone: cython.bint = not self.reader.has_seen(0) and self.classes.events[c] < FEWEST_ALONE
        trust: float = 0 if alone else self.calibration.trust(score, c)
        return self.learner.update_for(score, self.reader.event.size, c, weight, trust)

    @cython.cfunc
    def calibrates(self, c: Py_ssize_t) -> cython.bint:
        """While there is too little ham, its scores are far worse than they will be later."""
        events: p_double = self.classes.events
        return self.reader.has_seen(0) and (c == 1 or has_enough_ham(events[0], events[1]))

    @cython.cfunc
    def uncalibrate(self, score: float, c: Py_ssize_t) -> cython.int:
        """`score` is from after the event has left the counts, and so as before learning."""
        if self.calibrates(c):
            self.calibration.forget(score, c)
        return 0

    @cython.cfunc
    def corrected(self, old: Report, weight: float) -> Report:
        """Moves the event just read to the other class, faded as far as it had faded."""
        c: Py_ssize_t = 1 - old.c
        age: float = max(self.classes.n_learned - cython.cast(float, old.n_learned), 0)
        scale: float = self.classes.scale * pow(self.classes.growth, -age)
        self.counts.take_back(self.reader.event, old.c, old.update, scale)
        self.classes.events[old.c] = less(self.classes.events[old.c], old.update.weight)
        self.classes.weights[old.c] = less(self.classes.weights[old.c], old.update.weight * scale)
        self.reader.locate()
        # A report is judged before its own event makes the others fade.
        score: float = self.reader.score_at(FIXED, self.classes.scale / self.classes.growth)
        self.uncalibrate(score, old.c)
        update: Update = self.judge(score, c, weight)
        self.classes.events[c] += weight
        self.classes.weights[c] += weight * scale
        self.counts.add(self.reader.event, c, update, scale)
        self.evict()
        return Report(c, old.n_learned, update)

    @cython.cfunc
    def likely_update(self, c: Py_ssize_t, weight: float) -> Update:
        """A counted message has a count in every token, unless some were evicted or are new."""
        full: cython.bint = self.reader.n_features() >= 0.8 * self.max_features
        share: float = MOSTLY if full or self.reports.upgraded else 1
        first: Py_ssize_t = self.reader.text_start if self.reader.n_lengths else 0
        return self.counts.likely_update(self.reader.event, first, share, c, weight)

    @cython.cfunc
    def retract(self, c: Py_ssize_t, weight: float) -> cython.int:
        if weight == 0 or c == self.classes.size or not self.classes.events[c]:
            return 0
        key: bytes = key_of(self.reader.name(), self.reader.event)
        report = cython.declare(Report)
        found: bytes = self.find_report(key, cython.address(report))
        if found is None:
            report = Report(c, 0, self.likely_update(c, weight))
        if report.c != c:
            raise ValueError(f"the message is learned as {CLASSES[report.c]}")
        if found is not None:
            self.reports.forget(found)
            if found != key:
                self.hide_new_tokens()
        elif not self.is_named():
            self.reports.pop_unnamed(key, cython.address(report))
        self.reader.update = report.update
        Engine.retract(self, c, report.update.weight)
        self.reader.locate()
        self.uncalibrate(self.reader.raw_score(FIXED), c)
        self.calibration.settle(self.spam_share())
        if not self.classes.size:
            self.reports = Reports()
        return 0

    def forget_one(self, x: Any) -> bool:
        report = cython.declare(Report)
        with self.lock:
            self.read(x)
            key: bytes = key_of(self.reader.name(), self.reader.event)
            if self.find_report(key, cython.address(report)) is None:
                return False
            self.retract(report.c, report.update.weight)
        return True

    def state(self) -> dict[str, Any]:
        own = {"calibration": self.calibration.state(), "reports": self.reports.state()}
        return Engine.state(self) | own | {"run": self.learner.state()}

    def check(self, state: dict[str, Any]) -> None:
        if state["classes"]["labels"] not in ([], list(CLASSES)):
            raise ValueError("a spam filter's classes are ham and spam")
        Engine.check(self, state)
        self.calibration.check(state["calibration"])
        self.reports.check(state["reports"])

    def absorb(self, state: dict[str, Any]) -> None:
        Engine.absorb(self, state)
        self.calibration.absorb(state["calibration"], self.spam_share())
        self.reports.absorb(state["reports"])

    def merge(self, state: dict[str, Any]) -> None:
        """Counts add up, but adjustments are averaged: each filter's had made up for the errors of
        its counts by themselves, so their sum would overshoot."""
        ours: float = sum(self.classes.state()["events"])
        theirs: float = sum(state["classes"]["events"])
        if ours and theirs:
            rows = state["stores"][0]["rows"].copy()
            rows[:, 2::2] *= theirs / (ours + theirs)
            state["stores"][0]["rows"] = rows
            state["reports"] = with_adjustments_times(theirs / (ours + theirs), state["reports"])
            reports: Reports = Reports()
            reports.absorb(with_adjustments_times(ours / (ours + theirs), self.reports.state()))
            self.reports = reports
            self.counts.rows[:, 2::2] *= ours / (ours + theirs)
        Engine.merge(self, state)

    def restore(self, state: dict[str, Any]) -> None:
        Engine.restore(self, state)
        self.calibration.restore(state["calibration"])
        self.learner.restore(state["run"])
