"""Finds the words of a text in place, without making a str for each."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_uchar
from cython.cimports.cpython.unicode import PyUnicode_DATA
from cython.cimports.libc.stdint import uint32_t
from cython.cimports.streamnb.statistics.arrays import address
from cython.cimports.streamnb.statistics.event import Event
from cython.cimports.streamnb.statistics.keys import decode_key

from streamnb.text.unicode import Role, fold, role_of

LONGEST_TEXT = cython.declare(Py_ssize_t, 1 << 26)  # characters
# Normalising sorts each run of marks, in quadratic time. No script needs more (UAX #15).
MOST_MARKS = cython.declare(Py_ssize_t, 30)

LETTER = cython.declare(uint32_t, Role.LETTER)
MARK = cython.declare(uint32_t, Role.MARK)
WORD = cython.declare(uint32_t, Role.WORD)
INVISIBLE = cython.declare(uint32_t, Role.INVISIBLE)

# For each code point, filled in when first met: its folded form's role << 24, the flag, and that
# form. The flag marks a character that cannot be folded alone into exactly one other.
NEEDS_CONTEXT = cython.declare(uint32_t, 1 << 23)
CODE_POINT = cython.declare(uint32_t, (1 << 21) - 1)
_known = np.zeros(0x110000, np.uint32)
KNOWN = cython.declare(
    cython.pointer[uint32_t], cython.cast(cython.pointer[uint32_t], address(_known))
)

ASCII = cython.declare(cython.uchar[128])
for code in range(128):
    ASCII[code] = ord(chr(code).lower()) if role_of(chr(code)) == Role.LETTER else 0


@cython.cfunc
def study(code: uint32_t) -> uint32_t:
    folded = fold(chr(code))
    role = role_of(folded[0])
    alone = len(folded) == 1 and role != Role.MARK
    KNOWN[code] = role << 24 | (ord(folded) if alone else NEEDS_CONTEXT | code)
    return KNOWN[code]


@cython.cfunc
@cython.inline
def traits(code: uint32_t) -> uint32_t:
    return KNOWN[code] or study(code)


@cython.cfunc
def fold_in_context(text: str) -> str:
    pieces = []
    start: Py_ssize_t = 0
    marks: Py_ssize_t = 0
    i: Py_ssize_t
    character: cython.Py_UCS4
    for i, character in enumerate(text):
        marks = marks + 1 if traits(character) >> 24 == MARK else 0
        if marks > MOST_MARKS:
            pieces.append(fold(text[start:i]))
            start, marks = i, 1
    pieces.append(fold(text[start:]))
    return "".join(pieces)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def write_utf8(out: p_uchar, code: uint32_t) -> p_uchar:
    if code < 0x80:
        out[0] = code
        return out + 1
    if code < 0x800:
        out[0], out[1] = 0xC0 | code >> 6, 0x80 | code & 63
        return out + 2
    if code < 0x10000:
        out[0], out[1], out[2] = 0xE0 | code >> 12, 0x80 | code >> 6 & 63, 0x80 | code & 63
        return out + 3
    out[0], out[1] = 0xF0 | code >> 18, 0x80 | code >> 12 & 63
    out[2], out[3] = 0x80 | code >> 6 & 63, 0x80 | code & 63
    return out + 4


@cython.cfunc
def write_folded(event: Event, text: str, in_context: cython.bint) -> cython.int:
    """Writes the text's words in UTF-8, with zero bytes between them."""
    start: p_uchar = event.reserve(6 * len(text) + 2)
    out: p_uchar = start + 1
    start[0] = 0
    character: cython.Py_UCS4
    for character in text:
        known: uint32_t = traits(character)
        if known & NEEDS_CONTEXT and not in_context:
            return write_folded(event, fold_in_context(text), True)
        role: uint32_t = known >> 24
        if role == LETTER or (role == MARK and (out - 1)[0]):
            out = write_utf8(out, known & CODE_POINT)
        elif role != INVISIBLE:
            out[0] = 0
            out += 1
            if role == WORD:
                out = write_utf8(out, known & CODE_POINT)
                out[0] = 0
                out += 1
    event.used += out - start
    return 0


@cython.cfunc
def check_length(text: str) -> cython.int:
    if len(text) > LONGEST_TEXT:
        raise ValueError(f"the text is over {LONGEST_TEXT} characters long")
    return 0


@cython.cfunc
def count_words(event: Event, text: str) -> cython.int:
    """Adds each word of the text to the event, with the number of times it occurs."""
    check_length(text)
    start: Py_ssize_t = event.used
    length: Py_ssize_t = len(text)
    i: Py_ssize_t
    if text.isascii():
        source: p_uchar = cython.cast(p_uchar, PyUnicode_DATA(text))
        out: p_uchar = event.reserve(length + 1)
        for i in range(length):
            out[i] = ASCII[source[i]]
        event.used += length
    else:
        write_folded(event, text, False)
    event.text[event.used] = 0
    event.used += 1
    return event.count_words(start)


@cython.cclass
class WordCounter:
    spare: Event

    def count(self, text: Any) -> dict[str, int]:
        # Taking the buffer, rather than sharing it, is what makes this safe across threads.
        event: Event = self.spare if self.spare is not None else Event()
        self.spare = None
        event.clear()
        count_words(event, str.__str__(text))
        words = {}
        i: Py_ssize_t
        for i in range(event.size):
            word = decode_key(event.text + event.features[i].start, event.features[i].length)
            words[word] = cython.cast(Py_ssize_t, event.features[i].value)
        self.spare = event
        return words
