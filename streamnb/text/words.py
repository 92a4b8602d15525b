"""Finds the words of a text in place, without making a str for each."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_uchar
from cython.cimports.cpython.unicode import PyUnicode_DATA
from cython.cimports.libc.stdint import uint32_t
from cython.cimports.libc.string import memcpy
from cython.cimports.streamnb.statistics.arrays import address
from cython.cimports.streamnb.statistics.event import Event
from cython.cimports.streamnb.statistics.keys import decode_key
from cython.cimports.streamnb.text.words import (
    ALONE,
    MARK,
    TO_SEVERAL,
    PyUnicode_IS_ASCII,
    Spelling,
)

from streamnb.text.unicode import Role, fold, role_of

LONGEST_TEXT = cython.declare(Py_ssize_t, 1 << 26)  # characters
# Normalising sorts each run of marks, in quadratic time. No script needs more (UAX #15).
MOST_MARKS = cython.declare(Py_ssize_t, 30)

# For each code point, filled in when first met: what to write for it.
_known = np.zeros((0x110000, cython.sizeof(Spelling)), np.uint8)
KNOWN = cython.declare(
    cython.pointer[Spelling], cython.cast(cython.pointer[Spelling], address(_known))
)


@cython.cfunc
def study(code: uint32_t) -> cython.int:
    folded = fold(chr(code))
    role = role_of(folded[0])
    utf8 = (folded if len(folded) == 1 else chr(code)).encode("utf-8", "surrogatepass")
    spellings = {Role.SEPARATOR: b"\0", Role.WORD: b"\0%b\0" % utf8, Role.INVISIBLE: b""}
    spelling: bytes = spellings.get(role, utf8)
    memcpy(KNOWN[code].utf8, cython.cast(p_uchar, spelling), len(spelling))
    KNOWN[code].length = len(spelling)
    KNOWN[code].folds = MARK if role == Role.MARK else ALONE if len(folded) == 1 else TO_SEVERAL
    return 0


@cython.cfunc
@cython.inline
def is_mark(code: uint32_t) -> cython.bint:
    if not KNOWN[code].folds:
        study(code)
    return KNOWN[code].folds == MARK


@cython.cfunc
def fold_in_context(text: str) -> str:
    pieces = []
    start: Py_ssize_t = 0
    marks: Py_ssize_t = 0
    i: Py_ssize_t
    character: cython.Py_UCS4
    for i, character in enumerate(text):
        marks = marks + 1 if is_mark(character) else 0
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
@cython.inline
@cython.exceptval(check=False)
def folded_ascii(code: cython.uchar) -> cython.uchar:
    """What `study` finds, as arithmetic, which the compiler does for 16 characters at once."""
    lower: cython.uchar = code | 32
    letter: cython.bint = cython.cast(cython.uchar, lower - ord("a")) < 26
    kept: cython.bint = (cython.cast(cython.uchar, code - ord("0")) < 10) | (code == ord("_"))
    return lower if letter else code if kept else 0


@cython.cfunc
def write_folded(event: Event, text: str, in_context: cython.bint) -> cython.int:
    """Writes the text's words in UTF-8, with zero bytes between them."""
    start: p_uchar = event.reserve(6 * len(text) + 2)
    out: p_uchar = start + 1
    known: cython.pointer[Spelling] = KNOWN
    start[0] = 0
    character: cython.Py_UCS4
    for character in text:
        code: uint32_t = character
        if known[code].folds != ALONE:
            mark: cython.bint = is_mark(code)
            if known[code].folds != ALONE and not in_context:
                return write_folded(event, fold_in_context(text), True)
            if mark and not (out - 1)[0]:
                continue
        memcpy(out, known + code, cython.sizeof(Spelling))
        out += known[code].length
    event.used += out - start
    return 0


@cython.cfunc
@cython.exceptval(-1, check=False)
def check_length(text: str) -> cython.int:
    if len(text) > LONGEST_TEXT:
        raise ValueError(f"the text is over {LONGEST_TEXT} characters long")
    return 0


@cython.cfunc
@cython.exceptval(-1, check=False)
def count_words(event: Event, text: str) -> cython.int:
    """Adds each word of the text to the event, with the number of times it occurs."""
    check_length(text)
    start: Py_ssize_t = event.used
    length: Py_ssize_t = len(text)
    i: Py_ssize_t
    if PyUnicode_IS_ASCII(text):
        source: p_uchar = cython.cast(p_uchar, PyUnicode_DATA(text))
        out: p_uchar = event.reserve(length + 1)
        for i in range(length):
            out[i] = folded_ascii(source[i])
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
