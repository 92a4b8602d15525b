"""What each character is to the spam filter, and text with its disguises taken off."""

import unicodedata

import cython
from cython import Py_ssize_t, Py_UCS4
from cython.cimports.streamnb.spam.characters import (
    DIGIT,
    HIDDEN,
    LETTER,
    MARK,
    SINGLE,
    SPACE,
)
from cython.cimports.streamnb.text.words import fold_in_context

from streamnb.spam import lookalikes
from streamnb.text.unicode import Role, fold, role_of

# Words in these scripts have no spaces between them, or many endings: Thai and Lao, Tibetan,
# Myanmar, Khmer, katakana, Hangul. Their letters and pairs of letters serve as words.
_UNSPACED = ((0xE00, 0x109F), (0x1780, 0x17FF), (0x30A0, 0x30FF), (0xAC00, 0xD7A3))
# The zero-width space and the Hangul fillers draw nothing either.
_BLANKS = "\u200b\u115f\u1160\u3164\uffa0"

# For each code point, filled in when first met: its kind, and these flags.
KIND = cython.declare(cython.int, 7)
FOLDS = cython.declare(cython.int, 8)
REPLACED = cython.declare(cython.int, 16)
FOREIGN = cython.declare(cython.int, 32)
TWIN = cython.declare(cython.int, 64)
TRAITS = cython.declare(cython.uchar[0x110000])
_replacements: dict[int, str] = dict(lookalikes.STYLED)


@cython.cfunc
def classify(character: str) -> cython.int:
    role, category = role_of(character), unicodedata.category(character)
    if character.isspace() or character == "\u2800":
        return SPACE
    if role == Role.INVISIBLE or character in _BLANKS or category in ("Cc", "Cs"):
        return HIDDEN
    if role == Role.MARK:
        return MARK
    if category == "Nd":
        return DIGIT
    unspaced: cython.bint = False
    for first, last in _UNSPACED:
        unspaced |= first <= ord(character) <= last
    return LETTER if role == Role.LETTER and category[0] == "L" and not unspaced else SINGLE


@cython.cfunc
def study(code: cython.int) -> cython.int:
    character = chr(code)
    kind: cython.int = classify(character)
    if kind == HIDDEN:
        _replacements[code] = ""
    found: cython.int = kind
    if code > 127:
        found |= FOLDS * (kind == MARK or (kind != SPACE and fold(character) != character))
        found |= REPLACED * (code in _replacements)
        found |= FOREIGN * (code in lookalikes.FOREIGN) | TWIN * (code in lookalikes.TWINS)
    TRAITS[code] = found
    return found


@cython.cfunc
@cython.inline
def traits(code: cython.uint) -> cython.int:
    return TRAITS[code] or study(code)


@cython.cfunc
def kind_of(code: cython.uint) -> cython.int:
    return traits(code) & KIND


@cython.cfunc
def undisguise(text: str) -> str:
    """One spelling for all that reads the same, but for the case of ASCII letters."""
    if text.isascii():
        return text
    flags: cython.int = 0
    latin_lead: Py_ssize_t = 0
    character: Py_UCS4
    for character in text:
        found: cython.int = traits(character)
        flags |= found
        if found & KIND == LETTER and not found & TWIN:
            latin_lead += -1 if found & FOREIGN else 1
    if flags & REPLACED:
        text = text.translate(_replacements)
    if flags & FOREIGN:
        text = lookalikes.unmask(text, latin_lead > 0)
    return fold_runs(text) if flags & FOLDS else text


@cython.cfunc
def fold_runs(text: str) -> str:
    """Folding is slow, and mostly only a few characters need it. Nothing fuses with an ASCII
    character that follows it, so the text can be cut in front of any."""
    pieces: list[str] = []
    done: Py_ssize_t = 0
    start: Py_ssize_t = 0
    flags: cython.int = 0
    i: Py_ssize_t
    character: Py_UCS4
    for i, character in enumerate(text):
        if ord(character) > 127:
            flags |= traits(character)
            continue
        if flags & FOLDS:
            pieces += text[done:start], fold_in_context(text[start:i])
            done = i
        start, flags = i, 0
    pieces += text[done:start], fold_in_context(text[start:])
    return "".join(pieces)
