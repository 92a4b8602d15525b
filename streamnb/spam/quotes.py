"""Keeps a quoted spam from condemning the reply. A quote is a line that starts with `>`."""

import re

import cython
from cython import Py_ssize_t
from cython.cimports.cpython.unicode import PyUnicode_DATA, PyUnicode_KIND, PyUnicode_READ
from cython.cimports.libc.math import INFINITY
from cython.cimports.streamnb.spam.scoring import Score, Vote, score_votes
from cython.cimports.streamnb.statistics.arrays import Workspace
from cython.cimports.streamnb.statistics.event import Event

# What a quote may add to the raw score: by itself too little for the verdict spam.
ALLOWANCE = cython.declare(cython.double, 0.5)
LONGEST_INDENT = cython.declare(Py_ssize_t, 4)
_OWN_LINE = re.compile(rf"^(?! {{0,{LONGEST_INDENT}}}>)[^\S\n]*+\S", re.M)


@cython.cfunc
@cython.exceptval(check=False)
def starts_quote(text: str, position: Py_ssize_t) -> cython.bint:
    """Whether the line that starts there is quoted."""
    i: Py_ssize_t
    for i in range(position, min(position + LONGEST_INDENT + 1, len(text))):
        code: cython.uint = PyUnicode_READ(PyUnicode_KIND(text), PyUnicode_DATA(text), i)
        if code != ord(" "):
            return code == ord(">")
    return False


@cython.cfunc
@cython.exceptval(check=False)
def mark_quoted(event: Event, first: Py_ssize_t) -> cython.void:
    """Marks the tokens from `first` on, with a value that counting them again does not change."""
    i: Py_ssize_t
    for i in range(first, event.size):
        event.features[i].value = INFINITY


@cython.final
@cython.cclass
class Quotes:
    """A token is quoted if that is how it first appears."""

    def __init__(self) -> None:
        self.workspace: Workspace = Workspace()

    @cython.cfunc
    def find(self, event: Event, text: str, fields: list | None) -> cython.int:
        """Reads the marks in an event that has just been made of that text and those fields."""
        self.own = cython.cast(cython.p_Py_ssize_t, self.workspace.take(event.size))
        n_own: Py_ssize_t = 0
        i: Py_ssize_t
        for i in range(event.size):
            self.own[n_own] = i
            n_own += event.features[i].value != INFINITY
        if n_own < event.size:
            # A subject is the first line of the text, and is never quoted.
            body_start = text.find("\n") + 1 if "subject" in dict(fields or ()) else 0
            self.n_own: Py_ssize_t = n_own if _OWN_LINE.search(text, body_start) else 0
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def limited(self, whole: Score, spare: cython.pointer[Vote]) -> Score:
        """The score, or if that is lower the score without the quote, plus its allowance."""
        if not self.n_own:
            return whole
        i: Py_ssize_t
        for i in range(self.n_own):
            spare[i] = whole.votes[self.own[i]]
        own: Score = score_votes(spare, self.n_own, whole.n_fields)
        own.value += ALLOWANCE
        own.offset += ALLOWANCE
        return own if own.value < whole.value else whole
