"""Measures JSON before it is parsed, in memory that does not grow with its length."""

from collections.abc import Iterator

import numpy as np

from streamnb.consumers.records.message import Reason, Refusal

# The parser's own limit depends on how deep the caller's stack is, and every worker must refuse
# the same messages.
MAX_DEPTH = 256
# Three bytes of JSON can become an object of sixty.
MAX_VALUES = 1_000_000

_CHUNK = 1 << 18
_NOT_STRUCTURE = bytes(set(range(256)) - set(b"[]{},"))
_STEPS = bytes.maketrans(b"[{]},", bytes([1, 1, 255, 255, 0]))  # in depth, as signed bytes


def refuse_structure(payload: bytes) -> Refusal | None:
    """None unless it is nested too deeply or has too many values."""
    if len(payload) <= MAX_VALUES and payload.count(b"[") + payload.count(b"{") <= MAX_DEPTH:
        return None
    depth = n_values = 0
    for structure in _outside_strings(payload):
        steps = np.frombuffer(structure.translate(_STEPS, _NOT_STRUCTURE), np.int8)
        if depth + steps.cumsum(dtype=np.int32).max(initial=0) > MAX_DEPTH:
            return Refusal(Reason.TOO_DEEP, f"the JSON is nested more than {MAX_DEPTH} levels deep")
        depth += int(steps.sum())
        n_values += int((steps >= 0).sum())  # each follows a comma or an opening bracket
        if n_values > MAX_VALUES:
            return Refusal(Reason.TOO_LARGE, f"the JSON has over {MAX_VALUES:,} values")
    return None


def _outside_strings(payload: bytes) -> Iterator[bytes]:
    inside, escape = False, b""
    for start in range(0, len(payload), _CHUNK):
        chunk = (escape + payload[start : start + _CHUNK]).replace(b"\\\\", b"")
        escape = b"\\" if chunk.endswith(b"\\") else b""
        parts = chunk.replace(b'\\"', b"").split(b'"')
        yield b"".join(parts[inside::2])
        inside ^= len(parts) % 2 == 0
