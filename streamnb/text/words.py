"""Finds the words of a text in place, without making a str for each."""

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_uchar
from cython.cimports.cpython.unicode import PyUnicode_DATA, PyUnicode_KIND, PyUnicode_READ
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

from streamnb.errors import EventValueError
from streamnb.text.unicode import Role, fold, role_of

LONGEST_TEXT = cython.declare(Py_ssize_t, 1 << 26)  # characters
# Normalising sorts each run of marks, in quadratic time. No script needs more (UAX #15).
MOST_MARKS = cython.declare(Py_ssize_t, 30)
IOTA_SUBSCRIPT = cython.declare(uint32_t, 0x345)  # is sorted as a mark, then folds to a letter
MOST_EXPANSION = cython.declare(Py_ssize_t, 18)  # characters that one can become (UAX #15)
# Normalising makes several copies of its text, so a long one is taken this many at a time.
PIECE = cython.declare(Py_ssize_t, 1 << 10)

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
def piece_end(text: str, start: Py_ssize_t) -> Py_ssize_t:
    """Where the piece ends that is folded in one go. Only a mark fuses with what is before it."""
    data: cython.p_void = PyUnicode_DATA(text)
    width: cython.int = PyUnicode_KIND(text)
    marks: Py_ssize_t = 0
    i: Py_ssize_t
    for i in range(start, len(text)):
        code: uint32_t = PyUnicode_READ(width, data, i)
        marks = marks + 1 if is_mark(code) or code == IOTA_SUBSCRIPT else 0
        if marks > MOST_MARKS or (not marks and i - start >= PIECE):
            return i
    return len(text)


@cython.cfunc
def fold_in_context(text: str) -> str:
    pieces = []
    start: Py_ssize_t = 0
    while start < len(text):
        end: Py_ssize_t = piece_end(text, start)
        pieces.append(fold(text[start:end]))
        start = end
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
@cython.exceptval(-1, check=False)
def write_spellings(event: Event, text: str, folded: cython.bint) -> cython.bint:
    """Writes the text's words in UTF-8, with zero bytes between them. Writes nothing and returns
    False if the text has to be folded first."""
    start: p_uchar = event.reserve(6 * len(text) + 2)
    out: p_uchar = start
    known: cython.pointer[Spelling] = KNOWN
    character: cython.Py_UCS4
    for character in text:
        code: uint32_t = character
        if known[code].folds != ALONE:
            mark: cython.bint = is_mark(code)
            if known[code].folds != ALONE and not folded:
                return False
            if mark and not (out - 1)[0]:
                continue
        memcpy(out, known + code, cython.sizeof(Spelling))
        out += known[code].length
    event.used += out - start
    return True


@cython.cfunc
def write_folded(event: Event, text: str) -> cython.int:
    event.reserve(1)[0] = 0
    event.used += 1
    if write_spellings(event, text, False):
        return 0
    start: Py_ssize_t = 0
    length: Py_ssize_t = 0
    while start < len(text):
        end: Py_ssize_t = piece_end(text, start)
        piece: str = fold(text[start:end])
        start, length = end, length + len(piece)
        if length > LONGEST_TEXT:
            raise EventValueError(
                f"the text is over {LONGEST_TEXT} characters long once normalised"
            )
        write_spellings(event, piece, True)
    return 0


@cython.cfunc
@cython.exceptval(check=False)
def is_short(event: Event, text: str) -> cython.bint:
    """Whether `count_words` is sure to take the text into an empty event."""
    return MOST_EXPANSION * len(text) < min(LONGEST_TEXT, event.limit)


@cython.cfunc
@cython.exceptval(-1, check=False)
def count_words(event: Event, text: str) -> cython.int:
    """Adds each word of the text to the event, with the number of times it occurs."""
    if len(text) > LONGEST_TEXT:
        raise EventValueError(f"the text is over {LONGEST_TEXT} characters long")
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
        write_folded(event, text)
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
