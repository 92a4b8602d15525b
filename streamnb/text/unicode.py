"""What each character means to the tokenizer."""

import enum
import unicodedata


class Role(enum.IntEnum):
    SEPARATOR = 1
    LETTER = 2  # or digit, or underscore
    MARK = 3  # belongs to the letter before it, and may fuse with it
    WORD = 4  # a word by itself, in a script that has no spaces
    INVISIBLE = 5


# Han ideographs and hiragana: Unicode's default word rules (UAX #29) part them too.
_WORD_RANGES = (
    (0x3041, 0x3096),
    (0x3400, 0x4DBF),
    (0x4E00, 0x9FFF),
    (0xF900, 0xFAFF),
    (0x20000, 0x3FFFF),
)
# Marks and fillers that draw nothing: the grapheme joiner and the variation selectors.
_INVISIBLE_RANGES = ((0x034F, 0x034F), (0x180B, 0x180F), (0xFE00, 0xFE0F), (0xE0100, 0xE01EF))
_HANGUL_VOWELS_AND_FINALS = ((0x1160, 0x11FF),)
_ZERO_WIDTH_SPACE = "\u200b"  # how Thai and Khmer text marks the end of a word


def fold(text: str) -> str:
    """One spelling for all compatibility forms and letter cases."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())


def role_of(character: str) -> Role:
    def within(ranges: tuple[tuple[int, int], ...]) -> bool:
        return any(first <= ord(character) <= last for first, last in ranges)

    category = unicodedata.category(character)
    if within(_INVISIBLE_RANGES) or (category == "Cf" and character != _ZERO_WIDTH_SPACE):
        return Role.INVISIBLE
    if category[0] == "M" or within(_HANGUL_VOWELS_AND_FINALS):
        return Role.MARK
    if within(_WORD_RANGES):
        return Role.WORD
    return Role.LETTER if category[0] in "LN" or character == "_" else Role.SEPARATOR
