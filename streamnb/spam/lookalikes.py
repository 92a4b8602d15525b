"""Letters borrowed from another alphabet to disguise a word."""

import functools
import re


def _pairs(text: str) -> dict[int, str]:
    return {ord(pair[0]): pair[1] for pair in text.split()}


_RUSSIAN = "аa еe оo рp сc уy хx АA ВB ЕE КK МM НH ОO РP СC ТT УY ХX"
_OTHER_CYRILLIC = "іi јj ѕs һh ԁd ԛq ԝw ӏl үy ІI ЈJ ЅS ҺH ԚQ ԜW ӀI ҮY"
_GREEK = "οo ΑA ΒB ΕE ΖZ ΗH ΙI ΚK ΜM ΝN ΟO ΡP ΤT ΥY ΧX"
# Close enough among Latin letters, but no reason to doubt a word that has none.
_LOOSE = "вb гr кk мm нh пn тt ьb αa εe ιi κk νv ρp τt υu χx γy ωw ηn ϲc ϳj օo սu ոn հh ցg"

# Phonetic letters and small capitals, which stand for plain ones wherever they are.
STYLED = _pairs(
    "ᴀa ʙb ᴄc ᴅd ᴇe ꜰf ɢg ʜh ɪi ᴊj ᴋk ʟl ᴍm ɴn ᴏo ᴘp ꞯq ʀr ꜱs ᴛt ᴜu ᴠv ᴡw ʏy ᴢz ɑa ɡg ɩi"
)
TWINS = _pairs(f"{_RUSSIAN} {_OTHER_CYRILLIC} {_GREEK}")
_TO_LATIN = TWINS | _pairs(_LOOSE)
_TO_CYRILLIC = {ord(latin): chr(code) for code, latin in _pairs(_RUSSIAN).items()}
_TO_GREEK = {ord(latin): chr(code) for code, latin in _pairs(_GREEK).items()}

FOREIGN = range(0x370, 0x590)  # Greek, Cyrillic and Armenian
_FOREIGN = f"[{chr(FOREIGN[0])}-{chr(FOREIGN[-1])}]"
_FOREIGN_LETTER = re.compile(_FOREIGN)
_FOREIGN_WORD = re.compile(rf"\b[^\W{_FOREIGN[1:-1]}]{{0,40}}+{_FOREIGN}\w{{0,40}}+")
_MIXED_WORD = re.compile(rf"\b(?=\w{{0,40}}?(?:[A-Za-z]{_FOREIGN}|{_FOREIGN}[A-Za-z]))\w{{1,80}}+")


def unmask(text: str, mostly_latin: bool) -> str:
    """Writes each disguised word in one alphabet. In Latin text that includes the words made of
    twins alone, which in Russian or Greek text are ordinary words."""
    pattern = _FOREIGN_WORD if mostly_latin else _MIXED_WORD
    return pattern.sub(lambda word: _unmask_word(word[0], mostly_latin), text)


@functools.lru_cache(4096)
def _unmask_word(word: str, mostly_latin: bool) -> str:
    foreign = _FOREIGN_LETTER.findall(word)
    if not foreign:  # it was followed by a foreign sign, such as the Armenian full stop
        return word
    mixed = any(map(str.isascii, filter(str.isalpha, word)))
    latin = word.translate(_TO_LATIN if mixed else TWINS)
    native = word.translate(_TO_GREEK if foreign[0] < "Ѐ" else _TO_CYRILLIC)
    fits_native = not any(map(str.isascii, filter(str.isalpha, native)))
    if not _FOREIGN_LETTER.search(latin) and (mostly_latin or not fits_native):
        return latin
    return native if fits_native else word
