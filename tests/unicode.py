"""Seeded texts that mix scripts, signs and marks from all of Unicode."""

import random
import sys
import unicodedata

# Latin; Greek, Cyrillic and Armenian with their signs; combining marks; Hebrew and Arabic; Indic;
# Hangul jamo; punctuation and invisible characters; CJK; surrogates; compatibility forms; emoji.
_RANGES = [
    *[(0x20, 0x7F), (0x61, 0x7B), (0x61, 0x7B), (0x0, 0x250), (0x370, 0x590), (0x370, 0x590)],
    *[(0x300, 0x370), (0x590, 0x700), (0x900, 0x1100), (0x1100, 0x1200), (0x2000, 0x2200)],
    *[(0x3000, 0x4F00), (0xD800, 0xE000), (0xFB00, 0x10000), (0x1D400, 0x1FB00)],
    (0, sys.maxunicode + 1),
]


def mixed_texts(count, seed):
    rng = random.Random(seed)
    for _ in range(count):
        scripts = rng.choices(_RANGES, k=rng.randint(1, 4))
        yield "".join(chr(rng.randrange(*rng.choice(scripts))) for _ in range(rng.randint(1, 30)))


def every_character(pattern):
    """Texts that between them have each assigned character in the place of the pattern's {}."""
    everything = map(chr, range(sys.maxunicode + 1))
    assigned = [each for each in everything if unicodedata.category(each) not in ("Cn", "Co")]
    for start in range(0, len(assigned), 512):
        yield " ".join(map(pattern.format, assigned[start : start + 512]))
