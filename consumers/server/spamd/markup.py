"""Replaces the X-Spam-* headers of a mail, and changes no other byte."""

import re

_MBOX_LINE = re.compile(rb"From (?![ \t]*+:).*+\n")
_EMPTY_LINE = re.compile(rb"\n\r?\n")
_SPAM_HEADER = re.compile(
    rb"^x-spam-[^:\s]*+(?:[ \t]|\r?\n[ \t])*+:.*+(?:\n[ \t].*+)*+\n?", re.I | re.M
)
# spamc --headers puts back what follows this, even if it has passed over an empty line.
_BODY_FOR_SPAMC = re.compile(rb"\r\n\r\n|\n\n")


def marked(mail: bytes, lines: list[str]) -> bytes:
    """The mail with these header lines on top, in place of any X-Spam-* headers."""
    start = mbox_line.end() if (mbox_line := _MBOX_LINE.match(mail)) else 0
    newline = "\r\n" if mail.endswith(b"\r\n", start, mail.find(b"\n", start) + 1) else "\n"
    end = _header_end(mail, start)
    header = mail[start:end]
    if b"x-spam-" in header.lower():  # much quicker than the pattern
        header = _SPAM_HEADER.sub(b"", header)
    ours = (newline.join(lines) + newline).encode()
    return b"".join((mail[:start], ours, header, memoryview(mail)[end:]))


def without_body(mail: bytes) -> bytes:
    return mail[: found.end()] if (found := _BODY_FOR_SPAMC.search(mail)) else mail


def _header_end(mail: bytes, start: int) -> int:
    """Only an empty line ends it: Dovecot reads on past a line that is no header."""
    if mail.startswith((b"\n", b"\r\n"), start):
        return start
    return found.start() + 1 if (found := _EMPTY_LINE.search(mail, start)) else len(mail)
