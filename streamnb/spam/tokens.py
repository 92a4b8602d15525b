"""The tokens of a text: words, their stems, signs, the lengths of numbers, and adjacent pairs.

The text is written into the event as "<start> win ### now ! <end>". Every token is then a slice
of that line: a pair includes the space inside it, and a stem the space in front of it.
"""

import cython
from cython import Py_ssize_t, p_uchar
from cython.cimports.cpython.unicode import PyUnicode_DATA, PyUnicode_KIND, PyUnicode_READ
from cython.cimports.libc.math import log2
from cython.cimports.libc.string import memcpy
from cython.cimports.streamnb.spam.characters import (
    DIGIT,
    LETTER,
    MARK,
    SINGLE,
    SPACE,
    kind_of,
    undisguise,
)
from cython.cimports.streamnb.spam.quotes import mark_quoted, starts_quote
from cython.cimports.streamnb.spam.tokens import BATCH, Cursor, Span, Spans
from cython.cimports.streamnb.statistics.event import Event
from cython.cimports.streamnb.text.words import write_utf8

from streamnb.spam import limits

STEM = cython.declare(Py_ssize_t, 5)  # letters; joins a word's endings in any language
LONGEST_WORD = cython.declare(Py_ssize_t, 24)  # characters; the rest of a longer one is skipped
LONGEST_FIELD = cython.declare(Py_ssize_t, limits.LONGEST_FIELD)
LONGEST_TEXT = cython.declare(Py_ssize_t, limits.LONGEST_TEXT)
MOST_TOKENS = cython.declare(Py_ssize_t, limits.MOST_TOKENS)

# A control character, which no word holds, marks each word of a field. Model files know the
# fields by their place here, so new ones go at the end; 31 is the last control character.
_FIELDS = (
    *("from", "to", "cc", "reply-to", "subject", "message-id", "content-type", "x-mailer"),
    *("user-agent", "received", "link", "attachment", "list-id", "in-reply-to", "auth", "network"),
    "metadata",
)
_TAGS = {name: tag for tag, name in enumerate(_FIELDS, start=14)}

ASCII_KIND = cython.declare(cython.uchar[128])
ASCII_FORM = cython.declare(cython.uchar[128])
for code in range(128):
    ASCII_KIND[code] = kind_of(code)
    ASCII_FORM[code] = ord("#" if chr(code).isdigit() else chr(code).lower())

# A length is told twice, by its doubling and by the half of that, as one token would be drowned.
_EDGES = [round(2 ** (step / 2)) for step in range(64)]
DOUBLINGS = cython.declare(
    list, [b"<length %d-%d>" % (_EDGES[i], _EDGES[i + 2]) for i in range(0, 62, 2)]
)
HALVES = cython.declare(list, [b"<length %d-%d>" % (_EDGES[i], _EDGES[i + 1]) for i in range(62)])


def readable(token: str) -> str:
    if token.startswith(" "):
        return token[1:] + "…"
    for name, tag in _TAGS.items():
        if chr(tag) in token:
            return f"{name}: {token.replace(chr(tag), '')}"
    return token


@cython.cfunc
def plain_text(text: str) -> str:
    """What `add_text` takes: the part of a text that is read, without its disguises."""
    return undisguise(limits.both_ends(text, LONGEST_TEXT) if len(text) > LONGEST_TEXT else text)


@cython.cfunc
def plain_field(value: str) -> str:
    """The same for `add_field`."""
    return undisguise(value[:LONGEST_FIELD])


@cython.cfunc
def add_text(event: Event, text: str) -> cython.int:
    """Returns how many of the tokens, the last ones, tell the text's length."""
    spans = cython.declare(Spans)
    cursor: Cursor = Cursor(0, 0, starts_quote(text, 0))
    previous: Py_ssize_t = write(event, b"<start>")
    ends_quoted: cython.bint = False
    while cursor.position < len(text):
        if event.size > MOST_TOKENS:
            cursor.position = max(cursor.position, len(text) - limits.TAIL)
        n_words: Py_ssize_t = write_words(event, text, 0, cython.address(cursor), spans)
        previous = add_words(event, spans, n_words, previous)
        ends_quoted = spans[n_words - 1].quoted if n_words else ends_quoted
    if not cursor.n_written:
        return 0
    write(event, b" <end>")
    if add_slice(event, previous, event.used) and ends_quoted:
        mark_quoted(event, event.size - 1)
    first: Py_ssize_t = event.size
    step: Py_ssize_t = cython.cast(Py_ssize_t, 2 * log2(cursor.n_written))
    add_whole(event, DOUBLINGS[step // 2])
    add_whole(event, HALVES[step])
    return event.size - first


@cython.cfunc
def add_field(event: Event, name: str, value: str) -> cython.int:
    """Adds the first words of a header value, each behind the field's tag."""
    spans = cython.declare(Spans)
    cursor: Cursor = Cursor(0, 0, False)
    previous: Py_ssize_t = write(event, b"<start>")
    n_words: Py_ssize_t = write_words(event, value, _TAGS[name], cython.address(cursor), spans)
    i: Py_ssize_t
    for i in range(n_words):
        spans[i].stem_end = 0
    add_words(event, spans, n_words, previous)
    return 0


@cython.cfunc
def add_fact(event: Event, name: str, value: str) -> cython.int:
    """Adds a value as one token, behind the field's tag."""
    return add_whole(event, b"%c%b" % (_TAGS[name], value.encode()))


@cython.cfunc
@cython.inline
def write(event: Event, piece: bytes) -> Py_ssize_t:
    """Returns where it starts."""
    memcpy(event.reserve(len(piece)), cython.cast(p_uchar, piece), len(piece))
    event.used += len(piece)
    return event.used - len(piece)


@cython.cfunc
def add_whole(event: Event, token: bytes) -> cython.int:
    return event.count(write(event, token), len(token))


@cython.cfunc
@cython.inline
def add_slice(event: Event, start: Py_ssize_t, end: Py_ssize_t) -> cython.bint:
    """Returns whether the token is new to the event."""
    size: Py_ssize_t = event.size
    event.count(start, end - start)
    return event.size > size


@cython.cfunc
def add_words(
    event: Event, spans: cython.pointer[Span], n_words: Py_ssize_t, previous: Py_ssize_t
) -> Py_ssize_t:
    """Takes and returns where the last word starts."""
    i: Py_ssize_t
    for i in range(n_words):
        start: Py_ssize_t = spans[i].start
        first: Py_ssize_t = event.size
        # A pair that came before has no new word in it, and such a word no new stem.
        if (
            add_slice(event, previous, spans[i].end)
            and add_slice(event, start, spans[i].end)
            and spans[i].stem_end
        ):
            add_slice(event, start - 1, spans[i].stem_end)
        if spans[i].quoted:
            mark_quoted(event, first)
        previous = start
    return previous


@cython.cfunc
def write_words(
    event: Event,
    text: str,
    tag: cython.uchar,
    cursor: cython.pointer[Cursor],
    spans: cython.pointer[Span],
) -> Py_ssize_t:
    """Writes the next batch of words, each behind a space, and returns how many there were."""
    out: p_uchar = event.reserve(BATCH * (2 + 4 * LONGEST_WORD))
    line: p_uchar = event.text
    data: cython.p_void = PyUnicode_DATA(text)
    width: cython.int = PyUnicode_KIND(text)
    size: Py_ssize_t = len(text)
    position: Py_ssize_t = cursor.position
    n_words: Py_ssize_t = 0
    while position < size and n_words < BATCH:
        code: cython.uint = PyUnicode_READ(width, data, position)
        first: cython.int = ASCII_KIND[code] if code < 128 else kind_of(code)
        if first == SPACE or first >= MARK:  # marks and hidden characters start nothing
            position += 1
            if code == ord("\n") and not tag:
                cursor.quoted = starts_quote(text, position)
            continue
        out[0] = ord(" ")
        out += 1
        spans[n_words].start, spans[n_words].stem_end = out - line, 0
        out[0] = tag
        out += tag != 0
        kind: cython.int = first
        length: Py_ssize_t = 0
        while True:
            # A mark that is left on a Latin letter after normalising is decoration.
            if length < LONGEST_WORD and (kind == first or (kind == MARK and (out - 1)[0] > 127)):
                if code < 128:
                    out[0] = ASCII_FORM[code]
                    out += 1
                else:
                    out = write_utf8(out, ord("#") if kind == DIGIT else code)
                length += 1
                if length == STEM and first == LETTER:
                    spans[n_words].stem_end = out - line
            position += 1
            if position == size:
                break
            code = PyUnicode_READ(width, data, position)
            kind = ASCII_KIND[code] if code < 128 else kind_of(code)
            if kind < MARK and (kind != first or kind == SINGLE):
                break
        spans[n_words].end, spans[n_words].quoted = out - line, cursor.quoted
        cursor.n_written += length
        n_words += 1
    cursor.position = position
    event.used = out - line
    return n_words
