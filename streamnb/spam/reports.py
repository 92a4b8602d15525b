"""What was learned under which id, so that a repeat is ignored and a correction undoes it."""

import hashlib
import struct
from collections import OrderedDict
from typing import Any

import cython
import numpy as np

MOST_REPORTS = 100_000

_KEY_SIZE = 16
_REPORT = struct.Struct("<Bdq")  # class, weight, and how many events had been learned with it


def id_bytes(report_id: Any) -> bytes:
    """Ids that print the same are the same. The length keeps an id apart from what follows it."""
    if not isinstance(report_id, bytes):
        report_id = str(report_id).encode(errors="surrogatepass")
    return b"%d:%b" % (len(report_id), report_id)


def key_of(report_id: bytes, content: bytes) -> bytes:
    return hashlib.blake2b(report_id + content).digest()[:_KEY_SIZE]


@cython.final
@cython.cclass
class Reports:
    """The latest reports. Only a digest of id and content is kept, never the message."""

    _packed: Any

    def __init__(self) -> None:
        self._packed = OrderedDict()

    def find(self, key: bytes) -> tuple[int, float, int] | None:
        packed = self._packed.get(key)
        return None if packed is None else _REPORT.unpack(packed)

    def remember(self, key: bytes, c: int, weight: float, n_learned: int) -> None:
        self._packed[key] = _REPORT.pack(c, weight, n_learned)
        if len(self._packed) > MOST_REPORTS:
            self._packed.popitem(last=False)

    def forget(self, key: bytes) -> None:
        self._packed.pop(key, None)

    def state(self) -> dict[str, Any]:
        # A plain dict's views are in the same order here, and several times as fast.
        keys, reports = b"".join(dict.keys(self._packed)), b"".join(dict.values(self._packed))
        return {"keys": np.frombuffer(keys, np.uint8), "reports": np.frombuffer(reports, np.uint8)}

    def absorb(self, state: dict[str, Any]) -> None:
        keys, reports = state["keys"].tobytes(), state["reports"].tobytes()
        if len(keys) * _REPORT.size != len(reports) * _KEY_SIZE or len(keys) % _KEY_SIZE:
            raise ValueError("the reports do not match their keys")
        for i, (c, weight, n_learned) in enumerate(_REPORT.iter_unpack(reports)):
            if c > 1 or not 0 < weight <= 1e30:
                raise ValueError("a report has an impossible class or weight")
            self.remember(keys[i * _KEY_SIZE : (i + 1) * _KEY_SIZE], c, weight, n_learned)
