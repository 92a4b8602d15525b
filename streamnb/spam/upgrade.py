"""Brings what a filter had learned from model file format 1 to today's layout."""

import hashlib
import re
from typing import Any

import numpy as np

from streamnb.spam.calibration import Calibration
from streamnb.spam.reports import REPORT

_REPORT_1 = np.dtype([("c", "u1"), ("weight", "f8"), ("n_learned", "i8")])
# The filters that wrote format 1 did not read List-Id (tag 1a) or In-Reply-To (tag 1b).
_NEW_TOKENS = re.compile(rb"(?:\x1a|<start> \x1b).*?(?=<start>|\Z)", re.S)

is_new_token = re.compile(rb"[\x1a\x1b]").search


def key_in_format_1(report_id: bytes, text: bytes, is_mail: bool) -> bytes:
    """The key that a report has if it came from such a file. `text` is its line of tokens."""
    known = _NEW_TOKENS.sub(b"", text) if is_mail else text
    return hashlib.blake2b(b"%d:%b%b" % (len(report_id), report_id, known)).digest()[:16]


def from_format_1(learned: dict[str, Any]) -> dict[str, Any]:
    """Every report had been counted at its full weight, and nothing had been adjusted."""
    (store,) = learned["stores"]
    events, counts = store["rows"][:, 0], store["rows"][:, 1:]
    rows = np.zeros((len(events), 1 + 2 * counts.shape[1]))
    rows[:, 0], rows[:, 1::2] = events, counts
    old = np.frombuffer(learned["reports"]["reports"].tobytes(), _REPORT_1)
    new = np.zeros(len(old), REPORT)
    for name in ("c", "weight", "n_learned"):
        new[name] = old[name]
    new["count"] = old["weight"]
    reports = {"reports": new.view(np.uint8), "unnamed": np.zeros(0, np.uint8), "upgraded": True}
    return learned | {
        "stores": [store | {"rows": rows}],
        "reports": learned["reports"] | reports,
        "calibration": learned["calibration"] | {"noise": Calibration().noise},
        "run": [0, 0.0],
    }
