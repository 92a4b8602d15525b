"""A message on its way through the engine, and the verdict on it."""

from typing import Any

import cython
from cython.cimports.cpython.unicode import PyUnicode_AsEncodedString
from cython.cimports.libc.math import pow
from cython.cimports.streamnb.statistics.store import threshold_for

# Before anything is called spam, there must be a ham for every so many spam, or else that much ham.
SPAM_FOR_A_HAM = cython.declare(cython.double, 4)
ENOUGH_HAM = cython.declare(cython.double, 200)
# With less ham than this, and less than spam, some kinds of ham are unseen and look like spam.
PLENTY_OF_HAM = cython.declare(cython.double, 1000)


@cython.cfunc
@cython.exceptval(check=False)
def has_enough_ham(ham: float, spam: float) -> cython.bint:
    return ham >= threshold_for(min(spam / SPAM_FOR_A_HAM, ENOUGH_HAM))


@cython.final
@cython.no_gc
@cython.cclass
class Submission:
    """Takes a report id into the engine's loops, and brings out how much `ham` and `spam` the
    filter had learned. Both stay 0 while that is too little for any verdict."""

    def __init__(self) -> None:
        self.message: Any = None
        self.report_id: bytes | None = None
        self.ham: float = 0
        self.spam: float = 0


@cython.ccall
def submit(message: Any, report_id: Any) -> Submission:
    """Ids that print the same are the same."""
    submission: Submission = Submission()
    submission.message = message
    if isinstance(report_id, bytes):
        submission.report_id = bytes(report_id)
    elif report_id is not None:
        submission.report_id = PyUnicode_AsEncodedString(str(report_id), "utf-8", "surrogatepass")
    return submission


def submit_all(messages: list[Any], ids: list[Any] | None) -> list[Submission]:
    if ids is not None and len(ids) != len(messages):
        raise ValueError(f"there are {len(messages)} messages but {len(ids)} ids")
    return [submit(messages[i], None if ids is None else ids[i]) for i in range(len(messages))]


def verdicts(submissions: list[Any], chances: list[float], low: float, high: float) -> list[str]:
    """`chances` are those of spam, and `low` and `high` the thresholds."""
    return [verdict(submissions[i], chances[i], low, high) for i in range(len(submissions))]


@cython.cfunc
def verdict(submission: Submission, chance: float, low: float, high: float) -> str:
    ham: float = submission.ham
    spam: float = submission.spam
    if ham and chance < low:
        return "ham"
    if not (ham and chance > high and has_enough_ham(ham, spam)):
        return "unsure"
    # The odds must pass those of the threshold by this factor.
    caution: float = pow(max(spam / ham, 1), 2 * max(1 - ham / PLENTY_OF_HAM, 0))
    return "spam" if chance - high > (1 - chance) * high * (caution - 1) else "unsure"
