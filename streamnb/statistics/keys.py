"""Feature names and categories as byte strings, and back.

A str is its UTF-8. Anything else starts with a tag, one of the bytes that UTF-8 never uses.
Model files hold these bytes, so the encoding is fixed.
"""

import operator
import struct
from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_const_uchar, p_uchar
from cython.cimports.libc.math import fabs, floor
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.streamnb.statistics.event import Event
from cython.cimports.streamnb.statistics.keys import (
    PyUnicode_AsUTF8AndSize,
    PyUnicode_DATA,
    PyUnicode_GET_LENGTH,
    PyUnicode_IS_COMPACT_ASCII,
)

from streamnb.errors import EventTypeError, EventValueError, about_feature

INTEGER = cython.declare(cython.uchar, 0xF5)  # zigzag, 7 bits a byte, lowest first
HUGE_INTEGER = cython.declare(cython.uchar, 0xF6)  # hexadecimal text
FLOAT = cython.declare(cython.uchar, 0xF7)  # IEEE 754 bits, 7 a byte, lowest first
BYTES = cython.declare(cython.uchar, 0xF8)  # hexadecimal text
FALSE = cython.declare(cython.uchar, 0xF9)
TRUE = cython.declare(cython.uchar, 0xFA)
NONE = cython.declare(cython.uchar, 0xFB)
OPEN = cython.declare(cython.uchar, 0xFC)  # a tuple is OPEN, each item and a COMMA, CLOSE
COMMA = cython.declare(cython.uchar, 0xFD)
CLOSE = cython.declare(cython.uchar, 0xFE)

LONGEST_KEY = cython.declare(Py_ssize_t, 1 << 16)
DEEPEST_TUPLE = cython.declare(Py_ssize_t, 16)


@cython.cfunc
@cython.exceptval(-1, check=False)
def append_name(event: Event, name: Any, value: float) -> cython.int:
    start: Py_ssize_t = event.used
    write_item(event, name, name, 0)
    return finish(event, start, name, value)


@cython.cfunc
@cython.exceptval(-1, check=False)
def append_pair(event: Event, name: Any, category: Any) -> cython.int:
    """Adds the key of the tuple (name, category) without building the tuple."""
    start: Py_ssize_t = event.used
    write_tag(event, OPEN)
    write_item(event, name, name, 1)
    write_tag(event, COMMA)
    write_item(event, category, name, 1)
    write_tag(event, COMMA)
    write_tag(event, CLOSE)
    return finish(event, start, name, 1)


@cython.cfunc
@cython.inline
def finish(event: Event, start: Py_ssize_t, name: Any, value: float) -> cython.int:
    if event.used - start > LONGEST_KEY:
        raise EventValueError(about_feature(name, f"is over {LONGEST_KEY} bytes long"))
    return event.append(start, value)


@cython.cfunc
@cython.inline
def write_item(event: Event, item: Any, name: Any, depth: Py_ssize_t) -> cython.int:
    """`write`, with a short cut for the usual name."""
    if not (type(item) is str and PyUnicode_IS_COMPACT_ASCII(item)):
        return write(event, item, name, depth)
    # Whole words are copied, as the hash reads them back: a narrower write would stall it. The
    # last is read from the end backwards, at worst into the object's header, never past it.
    length: Py_ssize_t = PyUnicode_GET_LENGTH(item)
    source: p_uchar = cython.cast(p_uchar, PyUnicode_DATA(item))
    out: p_uchar = room_for(event, length)
    done: Py_ssize_t = 0
    while length - done > 8:
        memcpy(out + done, source + done, 8)
        done += 8
    last: uint64_t = 0
    memcpy(cython.address(last), source + length - 8, 8)
    last >>= (8 * (8 - (length - done))) & 63
    memcpy(out + done, cython.address(last), 8)
    event.used += length
    return 0


@cython.cfunc
def write(event: Event, item: Any, name: Any, depth: Py_ssize_t) -> cython.int:
    if isinstance(item, str):
        return write_text(event, item)
    if item is True or item is False:
        return write_tag(event, TRUE if item is True else FALSE)
    if isinstance(item, int):
        try:
            return write_integer(event, item)
        except OverflowError:
            write_tag(event, HUGE_INTEGER)
            return write_text(event, hex(item))
    if isinstance(item, float):
        return write_float(event, item)
    if isinstance(item, tuple):
        if depth == DEEPEST_TUPLE:
            raise EventValueError(about_feature(name, f"has tuples over {DEEPEST_TUPLE} deep"))
        write_tag(event, OPEN)
        for part in item:
            write(event, part, name, depth + 1)
            write_tag(event, COMMA)
        return write_tag(event, CLOSE)
    if item is None:
        return write_tag(event, NONE)
    if isinstance(item, bytes):
        write_tag(event, BYTES)
        return write_text(event, item.hex())
    if isinstance(item, np.floating):
        return write_float(event, item)
    if isinstance(item, np.bool_ | np.integer):
        return write(event, item.item(), name, depth)
    if type(item).__name__ == "Interval":  # of pandas, without importing it
        return write_text(event, interval_text(item))
    kinds = "a str, number, bool, bytes or a tuple of those"
    raise EventTypeError(about_feature(name, f"holds a {type(item).__name__}, not {kinds}"))


@cython.cfunc
def interval_text(interval: Any) -> str:
    """Such as "(0, 2.5]". 2.0 is 2 here too, as pandas turns the ends to floats around a gap."""
    left, right = [str(end).removesuffix(".0") for end in (interval.left, interval.right)]
    opening, closing = "[" if interval.closed_left else "(", "]" if interval.closed_right else ")"
    return f"{opening}{left}, {right}{closing}"


@cython.cfunc
@cython.inline
def room_for(event: Event, more: Py_ssize_t) -> p_uchar:
    return event.text + event.used if event.used + more + 8 <= event.room else event.reserve(more)


@cython.cfunc
@cython.inline
def write_tag(event: Event, tag: cython.uchar) -> cython.int:
    room_for(event, 1)[0] = tag
    event.used += 1
    return 0


@cython.cfunc
@cython.inline
def write_text(event: Event, text: Any) -> cython.int:
    length: Py_ssize_t = 0
    try:
        utf8: cython.p_const_char = PyUnicode_AsUTF8AndSize(text, cython.address(length))
    except UnicodeEncodeError:
        encoded: bytes = text.encode("utf-8", "surrogatepass")
        utf8, length = encoded, len(encoded)
    memcpy(room_for(event, length), utf8, length)
    event.used += length
    return 0


@cython.cfunc
def write_bits(event: Event, tag: cython.uchar, bits: uint64_t) -> cython.int:
    write_tag(event, tag)
    while bits:
        write_tag(event, bits & 0x7F)
        bits >>= 7
    return 0


@cython.cfunc
def write_integer(event: Event, number: int64_t) -> cython.int:
    doubled: uint64_t = cython.cast(uint64_t, number) << 1
    return write_bits(event, INTEGER, ~doubled if number < 0 else doubled)


@cython.cfunc
def write_float(event: Event, number: float) -> cython.int:
    # 2.0 is 2, as in a dict: a column of integers turns to floats when it has a gap.
    if fabs(number) < 9e18 and number == floor(number):
        return write_integer(event, cython.cast(int64_t, number))
    bits: uint64_t = 0
    memcpy(cython.address(bits), cython.address(number), 8)
    return write_bits(event, FLOAT, bits)


@cython.cfunc
@cython.exceptval(check=False)
def first_item_end(key: p_const_uchar, length: Py_ssize_t) -> Py_ssize_t:
    """The place of the COMMA that ends the first item of a tuple, given from byte 1 on."""
    depth: Py_ssize_t = 0
    end: Py_ssize_t = 1
    while end < length and (depth or key[end] != COMMA):
        depth += (key[end] == OPEN) - (key[end] == CLOSE)
        end += 1
    return min(end, length)


@cython.cfunc
@cython.exceptval(-1, check=False)
def check_key(key: p_const_uchar, length: Py_ssize_t) -> cython.int:
    """Raises ValueError unless `decode_key` can read a key from a file."""
    plain: cython.bint = True  # ASCII text, or a flat tuple of such
    depth: Py_ssize_t = 0
    i: Py_ssize_t
    for i in range(length):
        if key[i] < 0x80:
            continue
        depth += (key[i] == OPEN) - (key[i] == CLOSE)
        closes: cython.bint = 0 < i == length - 1 and key[i - 1] == COMMA and key[i] == CLOSE
        plain &= key[0] == OPEN and (i == 0 or key[i] == COMMA or closes)
        if not 0 <= depth <= DEEPEST_TUPLE:
            raise ValueError("a feature's name is malformed")
    try:
        if not plain:
            decode_key(key, length)
    except (ValueError, struct.error):
        raise ValueError("a feature's name is malformed") from None
    return 0


@cython.cfunc
def decode_key(key: p_const_uchar, length: Py_ssize_t) -> Any:
    if length == 0 or key[0] < INTEGER:
        return cython.cast(cython.p_const_char, key)[:length].decode("utf-8", "surrogatepass")
    if key[0] == OPEN:
        items = []
        while length > 2:
            end: Py_ssize_t = first_item_end(key, length)
            items.append(decode_key(key + 1, end - 1))
            key += end
            length -= end
        return tuple(items)
    if key[0] == INTEGER or key[0] == FLOAT:
        bits = 0
        for digit in reversed(key[1:length]):
            bits = bits << 7 | digit
        if key[0] == FLOAT:
            return struct.unpack("<d", struct.pack("<Q", bits))[0]
        return operator.invert(bits >> 1) if bits & 1 else bits >> 1
    if key[0] == HUGE_INTEGER or key[0] == BYTES:
        digits = key[1:length].decode("ascii")
        return bytes.fromhex(digits) if key[0] == BYTES else int(digits, 16)
    return None if key[0] == NONE else key[0] == TRUE
