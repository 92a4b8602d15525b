"""Multinomial Naive Bayes over a message's set of tokens, with a mean in place of the sum."""

from collections.abc import Mapping
from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import NAN, fabs, log, sqrt
from cython.cimports.streamnb.likelihoods.base import Likelihood, Smoothing
from cython.cimports.streamnb.likelihoods.counting import CountLikelihood, stored_alpha
from cython.cimports.streamnb.likelihoods.numeric import is_missing
from cython.cimports.streamnb.spam.calibration import Calibration
from cython.cimports.streamnb.spam.tokens import (
    add_fact,
    add_field,
    add_text,
    plain_field,
    plain_text,
)
from cython.cimports.streamnb.statistics.arrays import doubles
from cython.cimports.streamnb.statistics.classes import Classes
from cython.cimports.streamnb.statistics.counts import Counts, Totals
from cython.cimports.streamnb.statistics.store import threshold_for

from streamnb.errors import EventTypeError
from streamnb.spam.mail import Mail
from streamnb.spam.metadata import EMAIL_TYPES, metadata_tokens, split_record
from streamnb.spam.reports import id_bytes
from streamnb.spam.tokens import readable

# The tokens of one message are far from independent, so their votes are averaged, not added.
# These many abstain in every message, which keeps a short one from being sure of itself.
ABSTENTIONS = cython.declare(cython.double, 10)
# A passage of this many tokens, about 25 words, may stand for the whole text, less a handicap.
# The handicap is too much for a stray line in good mail, but not for a pitch inside padding.
PASSAGE = cython.declare(Py_ssize_t, 64)
HANDICAP = cython.declare(cython.double, 2.3)
ENOUGH = cython.declare(cython.double, 10)  # messages of each class, before any verdict
REST = "<the rest of the text>"


@cython.final
@cython.cclass
class Content:
    """A message once all is done that could fail: what is left is to cut it into tokens."""

    fields: list  # of names and values, which are read word by word
    facts: list  # of names and values, which are one token each
    text: str


@cython.cfunc
def content_of(x: Any, authserv_id: str) -> Content:
    """None for a dict of ready-made tokens."""
    if type(x) is Content:
        return x
    content: Content = Content.__new__(Content)
    if isinstance(x, str):
        content.text = plain_text(str.__str__(x))
        return content
    email: Any = x
    texts: list = []
    content.facts = []
    if isinstance(x, Mapping):
        record = split_record({name: value for name, value in x.items() if not is_missing(value)})
        if record is None:
            return None  # type: ignore[return-value]
        email, texts, metadata = record
        content.facts += [("metadata", token) for token in metadata_tokens(metadata)]
    elif not isinstance(x, EMAIL_TYPES):
        raise EventTypeError(
            "the spam filter takes a str (plain text), bytes or an email.message.Message "
            f"(an e-mail), or a dict of texts or tokens, not a {type(x).__name__}"
        )
    if email is not None:
        mail = Mail(bytes(email) if isinstance(email, bytearray) else email, authserv_id)
        content.fields = [
            (name, plain_field(value)) for name, values in mail.fields.items() for value in values
        ]
        content.facts += mail.facts
        texts += mail.texts
    content.text = plain_text("\n".join(texts))
    return content


@cython.final
@cython.cclass
class Submission:
    """A message with what must pass through the engine's loops beside it: its report id on the
    way in, and on the way out whether the filter had seen enough to judge it."""

    def __init__(self, message: Any, report_id: Any = None) -> None:
        self.message: Any = message
        self.report_id: bytes | None = None if report_id is None else id_bytes(report_id)
        self.judged: bool = False


@cython.final
@cython.cclass
class SpamLikelihood(CountLikelihood):
    """The event holds the tokens of the header fields, then from `text_start` those of the text,
    in order of first appearance. Class 0 is ham and class 1 is spam.
    """

    def __init__(self, classes: Classes, authserv_id: str | None = None) -> None:
        CountLikelihood.__init__(self, classes, Counts(), False)
        self.authserv_id: str = authserv_id or ""
        self.by_column = self.adds_values = False
        self.calibration: Calibration = Calibration()
        self.last_smoothing: Smoothing = Smoothing(NAN, 0)  # under which `last_score` holds

    @cython.cfunc
    def unwrap(self, x: Any) -> Any:
        self.report_id: bytes | None = None
        if not isinstance(x, Submission):
            return x
        submission: Submission = x
        self.report_id, submission.judged = submission.report_id, self.has_seen(ENOUGH)
        return submission.message

    @cython.cfunc
    def parse(self, x: Any) -> cython.int:
        x = self.unwrap(x)
        self.event.clear()
        content: Content = content_of(x, self.authserv_id)
        if content is None:
            Likelihood.parse(self, x)
        elif content.facts is not None:
            for name, value in content.fields or ():
                add_field(self.event, name, value)
            for name, value in content.facts:
                add_fact(self.event, name, value)
        self.text_start: Py_ssize_t = self.event.size
        self.n_lengths: Py_ssize_t = 0 if content is None else add_text(self.event, content.text)
        i: Py_ssize_t
        for i in range(self.event.size):
            self.event.features[i].value = 1
        return 0

    @cython.cfunc
    def checked(self, x: Any) -> Any:
        if isinstance(x, Submission):
            submission: Submission = x
            submission.message = self.checked(submission.message)
            return submission
        if type(x) is str and x.isascii():  # it has no disguises, and so nothing can fail
            return x
        content: Content = content_of(x, self.authserv_id)
        return Likelihood.checked(self, x) if content is None else content

    @cython.cfunc
    @cython.exceptval(check=False)
    def has_seen(self, least: float) -> cython.bint:
        """Whether both classes have been seen, at least that often."""
        events: p_double = self.classes.events
        return self.classes.size > 0 and min(events[0], events[1]) >= threshold_for(least)

    @cython.cfunc
    @cython.exceptval(check=False)
    def locate(self) -> cython.void:
        self.store.locate(self.event)
        self.last_smoothing.alpha = NAN

    @cython.cfunc
    def cast_votes(self, smoothing: Smoothing) -> cython.int:
        """Each token's log-ratio to the power 1.5, so that a few telling ones outvote the many."""
        self.votes: p_double = self.workspace.take(self.event.size)
        totals: Totals = self.counts.totals(smoothing.min_count)
        alpha: float = stored_alpha(smoothing, self.classes.scale)
        ratio: float = 0
        if self.has_seen(0):
            spread: float = alpha * max(totals.sums[0], 1)
            ratio = (totals.sums[1] + spread) / (totals.sums[2] + spread)
        # Every message has a length, so among a few examples it would pass for a telling token.
        n_voters: Py_ssize_t = self.event.size - (0 if self.has_seen(ENOUGH) else self.n_lengths)
        self.n_known: Py_ssize_t = 0
        self.n_known_fields: Py_ssize_t = 0
        i: Py_ssize_t
        for i in range(self.event.size):
            row: Py_ssize_t = self.event.features[i].row
            cells: p_double = self.counts.cells + max(row, 0) * self.counts.stride
            self.votes[i] = 0
            if ratio and i < n_voters and row >= 0 and cells[0] >= totals.threshold:
                odds: float = log((cells[2] + alpha) / (cells[1] + alpha) * ratio)
                self.votes[i] = odds * sqrt(fabs(odds))
                self.n_known += 1
                self.n_known_fields += i < self.text_start
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def raw_score(self, smoothing: Smoothing) -> float:
        """The score before calibration: of the whole message, or of its fields and one passage."""
        if (
            smoothing.alpha == self.last_smoothing.alpha
            and smoothing.min_count == self.last_smoothing.min_count
        ):
            return self.last_score
        self.cast_votes(smoothing)
        votes: p_double = self.votes
        size: Py_ssize_t = self.event.size
        first_stop: Py_ssize_t = min(self.text_start + PASSAGE, size)
        total: float = 0
        i: Py_ssize_t
        for i in range(first_stop):
            total += votes[i]
        passage: float = total
        best: float = total
        best_stop: Py_ssize_t = first_stop
        for i in range(first_stop, size):
            total += votes[i]
            passage += votes[i] - votes[i - PASSAGE]
            if passage > best:
                best, best_stop = passage, i + 1
        self.passage_start, self.passage_stop, self.handicap = self.text_start, size, 0
        # Unknown tokens abstain too, but only so many that made-up words cannot drown the rest.
        self.divisor: float = min(size, 2 * self.n_known) + ABSTENTIONS
        self.last_score: float = total / self.divisor
        if first_stop < size:
            divisor: float = min(self.text_start, 2 * self.n_known_fields) + PASSAGE + ABSTENTIONS
            if best / divisor - HANDICAP > self.last_score:
                self.passage_start, self.passage_stop = best_stop - PASSAGE, best_stop
                self.handicap, self.divisor = HANDICAP, divisor
                self.last_score = best / divisor - HANDICAP
        self.last_smoothing = smoothing
        return self.last_score

    @cython.cfunc
    def score(self, smoothing: Smoothing, out: p_double) -> cython.int:
        if self.classes.size:
            out[1] += self.calibration.slope * self.raw_score(smoothing)
        return 0

    def shown(self, name: Any) -> Any:
        return readable(name) if isinstance(name, str) else name

    def names(self) -> list[Any]:
        return [*Likelihood.names(self), REST]

    @cython.ccall
    def shares(self, smoothing: Smoothing, columns: Any) -> Any:
        self.last_smoothing.alpha = NAN
        self.raw_score(smoothing)
        shares = np.zeros((self.event.size + 1, 2))
        out: p_double = doubles(shares)
        i: Py_ssize_t
        for i in range(self.event.size):
            if i < self.text_start or self.passage_start <= i < self.passage_stop:
                out[2 * i + 1] = self.votes[i] / self.divisor
        out[2 * self.event.size + 1] = -self.handicap
        return shares[:, slice(None) if columns is None else columns] * self.calibration.slope

    def survey(self, smoothing: Smoothing, c: Py_ssize_t, start: int, stop: int) -> tuple[Any, Any]:
        """Each token's whole vote, as there is no message to average over."""
        self.text_start, self.n_lengths = stop - start, 0
        rows, shares = Likelihood.survey(self, smoothing, c, start, stop)
        return rows, shares[: len(rows)] * self.divisor
