"""Combines the votes of a message's tokens into its raw score."""

import cython
from cython import Py_ssize_t
from cython.cimports.libc.math import sqrt
from cython.cimports.streamnb.spam.scoring import Score, Vote

# The tokens of one message are far from independent, so their votes are averaged, not added.
# These many abstain in every message, which keeps a short one from being sure of itself.
ABSTENTIONS = cython.declare(cython.double, 10)
# A passage of this many tokens, about 25 words, may stand for the whole text, less a handicap.
# The handicap is too much for a stray line in good mail, but not for a pitch inside padding.
PASSAGE = cython.declare(Py_ssize_t, 64)
HANDICAP = cython.declare(cython.double, 2.3)


@cython.cfunc
@cython.exceptval(check=False)
def adjustment_factor(size: Py_ssize_t) -> float:
    """With the root, one step of learning moves a long message's score as far as a short one's."""
    return 1 / sqrt(size + ABSTENTIONS)


@cython.cfunc
@cython.exceptval(check=False)
def share_of(score: cython.pointer[cython.const[Score]], i: Py_ssize_t) -> float:
    return score.votes[i].odds * score.per_odds + score.votes[i].adjustment * score.per_adjustment


@cython.cfunc
@cython.exceptval(check=False)
def score_votes(
    votes: cython.pointer[cython.const[Vote]], size: Py_ssize_t, n_fields: Py_ssize_t
) -> Score:
    """The score of the whole message, or if that is higher of its fields and one passage."""
    odds: float = 0
    adjustments: float = 0
    n_known: Py_ssize_t = 0
    i: Py_ssize_t
    for i in range(size):
        odds += votes[i].odds
        adjustments += votes[i].adjustment
        n_known += votes[i].known
    # Unknown tokens abstain too, but only so many that made-up words cannot drown the rest.
    per_odds: float = 1 / (min(size, 2 * n_known) + ABSTENTIONS)
    per_adjustment: float = adjustment_factor(size)
    value: float = odds * per_odds + adjustments * per_adjustment
    whole: Score = Score(value, votes, n_fields, n_fields, size, per_odds, per_adjustment, 0)
    if size - n_fields <= PASSAGE:
        return whole
    passage: Score = best_passage(votes, size, n_fields)
    return passage if passage.value > whole.value else whole


@cython.cfunc
@cython.exceptval(check=False)
def best_passage(
    votes: cython.pointer[cython.const[Vote]], size: Py_ssize_t, n_fields: Py_ssize_t
) -> Score:
    n_known: Py_ssize_t = 0
    i: Py_ssize_t
    for i in range(n_fields):
        n_known += votes[i].known
    stop: Py_ssize_t = n_fields + PASSAGE
    per_odds: float = 1 / (min(n_fields, 2 * n_known) + PASSAGE + ABSTENTIONS)
    best: Score = Score(
        -HANDICAP, votes, n_fields, n_fields, stop, per_odds, adjustment_factor(stop), -HANDICAP
    )
    for i in range(stop):
        best.value += share_of(cython.address(best), i)
    value: float = best.value
    for i in range(stop, size):
        value += share_of(cython.address(best), i) - share_of(cython.address(best), i - PASSAGE)
        if value > best.value:
            best.value, best.start, best.stop = value, i + 1 - PASSAGE, i + 1
    return best
