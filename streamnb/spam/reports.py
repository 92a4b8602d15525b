"""What each report added, so that a repeat is ignored and a correction takes back just that."""

from collections import deque
from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_char
from cython.cimports.libc.string import memcpy
from cython.cimports.streamnb.spam.digest import Digest, siphash
from cython.cimports.streamnb.spam.digest_table import KEY_SIZE, DigestTable
from cython.cimports.streamnb.spam.reports import Report
from cython.cimports.streamnb.statistics.event import Event

MOST_REPORTS = 100_000
MOST_UNNAMED = 10_000

REPORT = np.dtype(
    [("c", "u1"), ("n_learned", "i8"), ("weight", "f8"), ("count", "f8"), ("adjustment", "f8")]
)
UNNAMED = np.dtype([("key", "V16"), ("report", REPORT)])


@cython.cfunc
def key_of(report_id: bytes | None, event: Event) -> bytes:
    """The digest of the id and the tokens: only with the same tokens is a report taken back."""
    key: Digest = Digest(0, 0)
    if report_id is not None:
        key = siphash(key, report_id, len(report_id))
    key = siphash(key, event.text, event.used)
    return cython.cast(p_char, cython.address(key))[:KEY_SIZE]


@cython.cfunc
def packed(report: Report) -> bytes:
    return cython.cast(p_char, cython.address(report))[: cython.sizeof(Report)]


@cython.final
@cython.cclass
class Reports:
    """The latest reports. Only a digest of id and content is kept, never the message.

    A text with no id is *unnamed*. Each copy of it is a report, and is kept only for unlearning.
    """

    def __init__(self) -> None:
        self.by_key: DigestTable = DigestTable(cython.sizeof(Report))
        self.unnamed: Any = deque(maxlen=MOST_UNNAMED)  # each a key and its report, joined
        self.upgraded: bool = False  # whether any came from model file format 1

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def find(self, key: bytes, report: cython.pointer[Report]) -> cython.bint:
        found: cython.p_uchar = self.by_key.find(key)
        if found:
            memcpy(report, found, cython.sizeof(Report))
        return found != cython.NULL

    @cython.cfunc
    def remember(self, key: bytes, report: Report) -> cython.int:
        self.by_key.put(key, cython.address(report))
        self.by_key.keep_latest(MOST_REPORTS)
        return 0

    @cython.cfunc
    def forget(self, key: bytes) -> cython.int:
        self.by_key.drop(key)
        return 0

    @cython.cfunc
    def note_unnamed(self, key: bytes, report: Report) -> cython.int:
        self.unnamed.appendleft(key + packed(report))
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def pop_unnamed(self, key: bytes, report: cython.pointer[Report]) -> cython.bint:
        """Takes out the latest with that key, and with the class and weight in `report`."""
        found = cython.declare(Report)
        entry: bytes
        for place, entry in enumerate(self.unnamed):
            if entry.startswith(key):
                memcpy(
                    cython.address(found),
                    cython.cast(p_char, entry) + KEY_SIZE,
                    cython.sizeof(Report),
                )
                if found.c == report.c and found.update.weight == report.update.weight:
                    report[0] = found
                    del self.unnamed[place]
                    return True
        return False

    def state(self) -> dict[str, Any]:
        keys, reports = self.by_key.dump()
        unnamed = np.frombuffer(b"".join(reversed(self.unnamed)), np.uint8)
        return {"keys": keys, "reports": reports, "unnamed": unnamed, "upgraded": self.upgraded}

    def check(self, state: dict[str, Any]) -> None:
        reports = np.frombuffer(state["reports"].tobytes(), REPORT)
        unnamed = np.frombuffer(state["unnamed"].tobytes(), UNNAMED)
        if state["keys"].nbytes != len(reports) * KEY_SIZE:
            raise ValueError("the reports do not match their keys")
        for each in (reports, unnamed["report"]):
            amounts = np.array([each["weight"], each["count"], each["adjustment"]])
            sound = (amounts >= 0) & (amounts <= 1e30) & (each["weight"] >= 1e-30)
            if not (sound & (each["c"] <= 1) & (each["count"] <= each["weight"])).all():
                raise ValueError("a report has an impossible class or weight")

    def absorb(self, state: dict[str, Any]) -> None:
        size: Py_ssize_t = cython.sizeof(Report)
        key: bytes
        value: bytes
        keys, values = pieces(state["keys"], KEY_SIZE), pieces(state["reports"], size)
        for key, value in zip(keys, values, strict=True):
            self.by_key.put(key, cython.cast(p_char, value))
        self.by_key.keep_latest(MOST_REPORTS)
        self.unnamed.extendleft(pieces(state["unnamed"], KEY_SIZE + size))
        self.upgraded |= bool(state["upgraded"])


@cython.cfunc
def pieces(array: Any, size: Py_ssize_t) -> list:
    joined: bytes = array.tobytes()
    return [joined[start : start + size] for start in range(0, len(joined), size)]


def with_adjustments_times(factor: float, state: dict[str, Any]) -> dict[str, Any]:
    reports, unnamed = state["reports"].copy(), state["unnamed"].copy()
    reports.view(REPORT)["adjustment"] *= factor
    unnamed.view(UNNAMED)["report"]["adjustment"] *= factor
    return state | {"reports": reports, "unnamed": unnamed}
