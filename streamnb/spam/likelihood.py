"""Multinomial Naive Bayes over a message's set of tokens, with a mean in place of the sum."""

from collections.abc import Mapping
from email.message import Message
from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import NAN, fabs, log, sqrt
from cython.cimports.streamnb.likelihoods.base import Likelihood, Smoothing
from cython.cimports.streamnb.likelihoods.counting import CountLikelihood, stored_alpha
from cython.cimports.streamnb.likelihoods.numeric import is_missing
from cython.cimports.streamnb.spam.calibration import Calibration
from cython.cimports.streamnb.spam.counts import SpamCounts
from cython.cimports.streamnb.spam.quotes import Quotes
from cython.cimports.streamnb.spam.scoring import Score, Vote, score_votes, share_of
from cython.cimports.streamnb.spam.submission import Submission
from cython.cimports.streamnb.spam.tokens import (
    add_fact,
    add_field,
    add_text,
    plain_field,
    plain_text,
)
from cython.cimports.streamnb.statistics.arrays import doubles
from cython.cimports.streamnb.statistics.classes import Classes
from cython.cimports.streamnb.statistics.counts import Totals
from cython.cimports.streamnb.statistics.event import Feature
from cython.cimports.streamnb.statistics.store import threshold_for
from cython.cimports.streamnb.statistics.table import prefetch

from streamnb.errors import EventTypeError
from streamnb.spam.mail import Mail
from streamnb.spam.metadata import EMAIL_TYPES, metadata_tokens, split_record
from streamnb.spam.tokens import readable

ENOUGH = cython.declare(cython.double, 10)  # messages of each class, before any verdict
# A token's adjustment is divided by sqrt(1 + its count / COMMON): it gets a step from every report
# that it is in, so the most common tokens would swing with the last few.
COMMON = cython.declare(cython.double, 300)
REST = "<the rest of the text>"
NOT_DIGITS = bytes(range(128)).translate(None, b"0123456789")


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
    if type(x) is not bytes and isinstance(x, Mapping):
        present: dict = {name: value for name, value in x.items() if not is_missing(value)}
        if x.get("text", "") is None:  # not NaN, which a frame of word counts has too
            present["text"] = ""
        record = split_record(present)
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
        mail = Mail(email if isinstance(email, Message) else bytes(email), authserv_id)
        content.fields = [
            (name, plain_field(value)) for name, values in mail.fields.items() for value in values
        ]
        content.facts += mail.facts
        texts += mail.texts
    content.text = plain_text("\n".join(texts))
    return content


@cython.final
@cython.cclass
class SpamLikelihood(CountLikelihood):
    """The event holds the tokens of the header fields, then from `text_start` those of the text,
    in order of first appearance. Class 0 is ham and class 1 is spam.
    """

    def __init__(self, classes: Classes, authserv_id: str | None = None) -> None:
        CountLikelihood.__init__(self, classes, SpamCounts(), False)
        self.authserv_id: str = authserv_id or ""
        self.by_column = self.adds_values = False
        self.calibration: Calibration = Calibration()
        self.quotes: Quotes = Quotes()
        self.last_smoothing: Smoothing = Smoothing(NAN, 0)  # under which `last_score` holds

    @cython.cfunc
    def unwrap(self, x: Any) -> Any:
        self.report_id: bytes | None = None
        if not isinstance(x, Submission):
            return x
        submission: Submission = x
        self.report_id = submission.report_id
        if self.has_seen(ENOUGH):
            submission.ham, submission.spam = self.classes.events[0], self.classes.events[1]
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
        self.is_mail: bool = content is not None and content.fields is not None
        self.content: Any = content if self.is_mail else None
        self.quotes.n_own = 0
        if content is not None:
            self.quotes.find(self.event, content.text, content.fields)
        i: Py_ssize_t
        for i in range(self.event.size):
            self.event.features[i].value = 1
        return 0

    @cython.cfunc
    def name(self) -> bytes:
        """The report's id. For mail with none it is its digits, which the tokens leave out."""
        if self.report_id is not None or not self.is_mail:
            return self.report_id  # type: ignore[return-value]
        content: Content = self.content
        read: str = "".join([value for _, value in content.fields]) + content.text
        return b"\xff" + read.encode("ascii", "ignore").translate(None, NOT_DIGITS)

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
    def cast_votes(self, smoothing: Smoothing, scale: float) -> cython.pointer[Vote]:
        """Each token's log-ratio to the power 1.5, so that a few telling ones outvote the many.

        There is room for as many again behind them.
        """
        size: Py_ssize_t = self.event.size
        space: p_double = self.workspace.take(2 * size * cython.sizeof(Vote) // 8)
        votes: cython.pointer[Vote] = cython.cast(cython.pointer[Vote], space)
        totals: Totals = self.counts.totals(smoothing.min_count)
        alpha: float = stored_alpha(smoothing, scale)
        ratio: float = 0
        if self.has_seen(0):
            spread: float = alpha * max(totals.sums[0], 1)
            ratio = (totals.sums[1] + spread) / (totals.sums[2] + spread)
        # Every message has a length, so among a few examples it would pass for a telling token.
        n_voters: Py_ssize_t = size - (0 if self.has_seen(ENOUGH) else self.n_lengths)
        per_count: float = scale / COMMON
        # Which tokens are known cannot be predicted, so they are first listed without a branch.
        known: cython.p_Py_ssize_t = cython.cast(cython.p_Py_ssize_t, votes + size)
        n_known: Py_ssize_t = 0
        features: cython.pointer[Feature] = self.event.features
        rows: p_double = self.counts.cells
        stride: Py_ssize_t = self.counts.stride
        threshold: float = totals.threshold
        i: Py_ssize_t
        for i in range(size):
            row: Py_ssize_t = features[i].row
            votes[i], known[n_known] = Vote(0, 0, i, False), i
            prefetch(rows + max(row, 0) * stride + 4)  # half of the rows span two cache lines
            n_known += (i < n_voters) & (row >= 0) & (rows[max(row, 0) * stride] >= threshold)
        for i in known[:n_known]:
            cells: p_double = rows + features[i].row * stride
            odds: float = log((cells[3] + alpha) / (cells[1] + alpha) * ratio) if ratio else 0
            divisor: float = sqrt(scale * scale + (cells[1] + cells[3]) * per_count)
            votes[i] = Vote(odds * sqrt(fabs(odds)), (cells[4] - cells[2]) / divisor, i, True)
        return votes

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def score_at(self, smoothing: Smoothing, scale: float) -> float:
        """The raw score, which is before calibration, with fading as far as `scale` says."""
        self.last_smoothing.alpha = NAN
        votes: cython.pointer[Vote] = self.cast_votes(smoothing, scale)
        whole: Score = score_votes(votes, self.event.size, self.text_start)
        self.last_score: Score = self.quotes.limited(whole, votes + self.event.size)
        return self.last_score.value

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def raw_score(self, smoothing: Smoothing) -> float:
        if (
            smoothing.alpha != self.last_smoothing.alpha
            or smoothing.min_count != self.last_smoothing.min_count
        ):
            self.score_at(smoothing, self.classes.scale)
            self.last_smoothing = smoothing
        return self.last_score.value

    @cython.cfunc
    def score(self, smoothing: Smoothing, out: p_double) -> cython.int:
        if self.classes.size:
            out[1] += self.calibration.slope * self.raw_score(smoothing)
        return 0

    @cython.cfunc
    def learn(self, c: Py_ssize_t, weight: float) -> cython.int:
        """Adds `update`, which the engine has set."""
        counts: SpamCounts = cython.cast(SpamCounts, self.counts)
        return counts.add(self.event, c, self.update, self.classes.scale)

    @cython.cfunc
    def unlearn(self, c: Py_ssize_t, weight: float) -> cython.int:
        """Takes back `update`, which the engine has set."""
        return cython.cast(SpamCounts, self.counts).take_back(self.event, c, self.update, 1)

    def shown(self, name: Any) -> Any:
        return readable(name) if isinstance(name, str) else name

    def names(self) -> list[Any]:
        return [*Likelihood.names(self), REST]

    @cython.ccall
    def shares(self, smoothing: Smoothing, columns: Any) -> Any:
        self.score_at(smoothing, self.classes.scale)
        score: cython.pointer[Score] = cython.address(self.last_score)
        shares = np.zeros((self.event.size + 1, 2))
        out: p_double = doubles(shares)
        i: Py_ssize_t
        for i in range(score.stop):
            if i < score.n_fields or i >= score.start:
                out[2 * score.votes[i].token + 1] = share_of(score, i)
        out[2 * self.event.size + 1] = score.offset
        return shares[:, slice(None) if columns is None else columns] * self.calibration.slope

    def survey(self, smoothing: Smoothing, c: Py_ssize_t, start: int, stop: int) -> tuple[Any, Any]:
        """Each token's whole vote, as there is no message to average over."""
        self.text_start = self.n_lengths = self.quotes.n_own = 0
        rows, shares = Likelihood.survey(self, smoothing, c, start, stop)
        out: p_double = doubles(shares)
        i: Py_ssize_t
        for i in range(len(rows)):
            out[2 * i + 1] = self.last_score.votes[i].odds * self.calibration.slope
        return rows, shares[: len(rows)]
