"""The syntax of header fields: names, comments, quoted strings and parameters."""

import re
from urllib.parse import unquote

import cython
from cython import Py_ssize_t, p_uchar
from cython.cimports.libc.string import memchr

from streamnb.spam import limits

# Who sent it, to whom, with what and by which way. The rest repeats these, or comes from mailing
# lists (which carry spam too) and from other filters.
EVIDENCE = {
    *("from", "to", "cc", "reply-to", "subject", "message-id"),
    *("content-type", "x-mailer", "user-agent", "received", "in-reply-to"),
}
_OTHERS = {"content-transfer-encoding", "content-disposition", "authentication-results", "list-id"}
_NAMES = cython.declare(dict, {name.encode(): name for name in EVIDENCE | _OTHERS})
LONGEST_FIELD = cython.declare(Py_ssize_t, limits.LONGEST_FIELD)
MOST_TRACED = cython.declare(Py_ssize_t, 50)
MOST_PARAMETERS = 40

_LEXEME = re.compile(r'\\.|[()";]|[^\\()";]+', re.S)
_PARAMETER = re.compile(r'([\w-]++)(?:\*(\d{1,3}))?(\*?)\s*+=\s*+(?:"([^"]*+)|(\S.*))', re.S)


@cython.final
@cython.cclass
class Head:
    """The header that starts at an offset. It ends at an empty line, or one that is no field."""

    first = cython.declare(dict, visibility="readonly")  # the raw values, by name in lower case
    last = cython.declare(dict, visibility="readonly")
    trace = cython.declare(list, visibility="readonly")  # what servers add, from the top down
    body_start = cython.declare(Py_ssize_t, visibility="readonly")

    def __init__(self, raw: bytes, start: Py_ssize_t = 0) -> None:
        self.first, self.last, self.trace = {}, {}, []
        data: p_uchar = raw  # a zero byte follows its end
        start = min(start, len(raw))
        if not start and raw.startswith(b"\xef\xbb\xbf"):  # as an editor on Windows saves a file
            start = 3
        while not (data[start] == ord("-") and data[start + 1] == ord("-")):
            colon: Py_ssize_t = start
            while 32 < data[colon] < 127 and data[colon] != ord(":"):
                colon += 1
            name: bytes = data[start:colon]
            while data[colon] in b" \t":
                colon += 1
            if data[colon] != ord(":") and name != b"From" and (name or colon == start):
                break
            start = _field_end(data, colon, len(raw))
            if data[colon] == ord(":") and (known := _NAMES.get(name.lower())) is not None:
                self._add(known, data[colon + 1 : start])
        if data[start] == ord("\r") and data[start + 1] == ord("\n"):
            start += 1
        self.body_start = start + (data[start] == ord("\n"))

    @cython.cfunc
    def _add(self, name: str, value: bytes) -> cython.int:
        if name in ("received", "authentication-results") and len(self.trace) < MOST_TRACED:
            # Cutting out the middle could turn the end of a quoted string into a result.
            self.trace.append((name, value[:LONGEST_FIELD]))
        if len(value) > LONGEST_FIELD:
            value = limits.both_ends(b" ".join(value.split(None, LONGEST_FIELD)), LONGEST_FIELD)
        self.last[name] = value = value.strip()
        self.first.setdefault(name, value)
        return 0


@cython.cfunc
def _field_end(data: p_uchar, position: Py_ssize_t, size: Py_ssize_t) -> Py_ssize_t:
    """A field goes on in the lines that start with white space."""
    while True:
        newline: p_uchar = cython.cast(p_uchar, memchr(data + position, ord("\n"), size - position))
        position = newline + 1 - data if newline else size
        if data[position] not in b" \t":
            return position


def clauses(value: str) -> list[str]:
    """What stands between the semicolons, without comments. Quoted strings stay whole."""
    found: list[str] = []
    clause, depth, quoted = "", 0, False
    for lexeme in _LEXEME.findall(value):
        if not quoted and (depth or lexeme == "("):
            depth += 1 if lexeme == "(" else -1 if lexeme == ")" else 0
            clause += "" if depth else " "
        elif lexeme == ";" and not quoted:
            found.append(clause)
            clause = ""
        else:
            quoted = quoted != (lexeme == '"')
            clause += lexeme
    return [*found, clause]


def with_parameters(value: bytes | None) -> tuple[str, dict[str, str]]:
    """The first word of a field such as Content-Type, and its parameters, read as Latin-1."""
    if not value:
        return "", {}
    first, *rest = clauses(value.decode("latin-1"))
    word, *stray = first.replace('"', "").split(None, 1) or [""]  # a semicolon may be missing
    sections: dict[str, dict[int, str]] = {}
    for clause in limits.both_ends(rest + stray, MOST_PARAMETERS):
        if found := _PARAMETER.match(clause.strip()):
            name, number, escaped, quoted, bare = found.groups("")
            text = unquote((quoted or bare).split("'", 2).pop()) if escaped else quoted or bare
            sections.setdefault(name.lower(), {}).setdefault(int(number or 0), text)
    return word.lower(), {
        name: "".join(texts[i] for i in sorted(texts)) for name, texts in sections.items()
    }
