"""Plain data and NumPy arrays as MessagePack, with the arrays' bytes kept apart and uncopied."""

import functools
import math
from typing import Any

import msgspec
import numpy as np
from msgspec.msgpack import Ext

# MessagePack extension types.
_ARRAY = 1  # [dtype, shape, offset into the array bytes]
_TUPLE = 2  # the items
_HUGE_INTEGER = 3  # hexadecimal text
_RAW_TEXT = 4  # UTF-8 with lone surrogates
_PAIRS = 5  # a mapping with other keys than ASCII text, as a list of [key, value]

_DTYPES = frozenset({"|u1", "|b1", "<u2", "<u4", "<u8", "<i4", "<i8", "<f4", "<f8"})
_STORED_AS = {np.dtype(order + name[1:]): name for name in _DTYPES for order in "<>"}
_PLAIN = frozenset({type(None), bytes, bool, float})
_PLACE = msgspec.msgpack.Decoder(tuple[str, list[int], int])
_ALIGNMENT = 8


def pack(value: Any) -> tuple[bytes, list[bytes]]:
    """The description, and the pieces that make up the array bytes."""
    pieces: list[bytes] = []
    size = 0

    def plain(item: Any) -> Any:
        nonlocal size
        kind = type(item)
        if kind in _PLAIN:
            return item
        if kind is str:
            if item.isascii():
                return item
            raw = item.encode("utf-8", "surrogatepass")
            return item if raw == item.encode("utf-8", "replace") else Ext(_RAW_TEXT, raw)
        if kind is int:
            return item if -(2**63) <= item < 2**64 else Ext(_HUGE_INTEGER, hex(item).encode())
        if isinstance(item, np.ndarray) and (dtype := _STORED_AS.get(item.dtype)):
            place = msgspec.msgpack.encode([dtype, item.shape, size])
            padding = bytes(-item.nbytes % _ALIGNMENT)
            pieces.extend([_bytes_of(np.ascontiguousarray(item, dtype)), padding])
            size += item.nbytes + len(padding)
            return Ext(_ARRAY, place)
        if isinstance(item, dict):
            if all(type(key) is str and key.isascii() for key in item):
                return {key: plain(part) for key, part in item.items()}
            return Ext(_PAIRS, msgspec.msgpack.encode(plain([list(pair) for pair in item.items()])))
        if isinstance(item, list):
            return [plain(part) for part in item]
        if isinstance(item, tuple):
            return Ext(_TUPLE, msgspec.msgpack.encode(plain(list(item))))
        if isinstance(item, np.generic) and not isinstance(own := item.item(), np.generic):
            return plain(own)
        kinds = "str, bytes, bool, numbers and tuples of those"
        raise TypeError(f"cannot store a {type(item).__name__}: labels and names may be {kinds}")

    try:
        return msgspec.msgpack.encode(plain(value)), pieces.copy()
    finally:
        pieces.clear()  # `plain` refers to itself, and would hold them until a garbage collection


def _bytes_of(array: np.ndarray) -> bytes:
    """A contiguous array's content; not copied, if it is a view of a whole `bytes`."""
    owner: Any = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return owner if isinstance(owner, bytes) and len(owner) == array.nbytes else array.tobytes()


def unpack(description: memoryview | msgspec.Raw, array_bytes: memoryview, copy: bool) -> Any:
    """The value that `pack` was given. Without `copy` its arrays are views of `array_bytes`."""
    hook = functools.partial(_extension, array_bytes, copy)
    return msgspec.msgpack.decode(description, ext_hook=hook)


def _extension(array_bytes: memoryview, copy: bool, code: int, data: memoryview) -> Any:
    if code == _TUPLE:
        return tuple(unpack(data, array_bytes, copy))
    if code == _PAIRS:
        return dict(unpack(data, array_bytes, copy))
    if code == _HUGE_INTEGER:
        return int(bytes(data), 16)
    if code == _RAW_TEXT:
        return str(data, "utf-8", "surrogatepass")
    dtype, shape, offset = _PLACE.decode(data)
    if code != _ARRAY or dtype not in _DTYPES or min(shape, default=0) < 0:
        raise ValueError("unknown type of value")
    array = np.frombuffer(array_bytes, dtype, math.prod(shape), offset).reshape(shape)
    return array.copy() if copy else array
