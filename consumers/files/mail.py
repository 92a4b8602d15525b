"""Reads mbox files, and files that hold one e-mail or one text each."""

import codecs
import heapq
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import BinaryIO

from streamnb.consumers.errors import UserError
from streamnb.consumers.records.message import Message, Reason, Refusal

from .batch import Row
from .folders import MessageFiles
from .options import Inputs
from .signatures import binary_kind
from .sources import BLOCK_CHARS, MAX_ROW_CHARS, STDIN, InputFile, is_wide, not_text

MAIL_SUFFIXES = (".mbox", ".eml")
_MOST_BLOCKS = MAX_ROW_CHARS // BLOCK_CHARS + 1
# A whole date tells a separator from an unescaped "From here on" in a body. So does less, where
# a header follows.
_SEPARATOR = re.compile(
    rb"^From (?:(?:[^\n]*\d:\d\d[^\n]*|\S*[ \r]*)\n(?=[!-9;-~]+:)"
    rb"|\S* +[A-Z][a-z]{2} [A-Z][a-z]{2} +\d\d? \d\d:\d\d(?::\d\d)?(?: \S+)? \d{4}(?: \S+)?\r?\n)",
    re.M,
)
_ESCAPED_FROM = re.compile(rb"(?m)^>(>*From )")
_MAIL_FIELD = (
    rb"(?:From|Received|Return-Path|Delivered-To|Message-ID|MIME-Version|Authentication-Results"
    rb"|DKIM-Signature"
)
_FIRST_HEADER = re.compile(_MAIL_FIELD + rb"|X-[\w-]+): .*\n(?:\s|[\w-]+:)", re.I)
# "URGENT: claim your prize" has the shape of a field, but none of the names that mail uses.
_HAS_HEADER = re.compile(
    rb"(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*+)*?"
    + _MAIL_FIELD
    + rb"|Content-Type|Content-Transfer-Encoding):.*\n(?:\s|[\w-]+:)"
    + rb"|(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*+)*?Subject:",
    re.I,
)


def is_mail(start: bytes) -> bool:
    """Whether a file that starts like this is an mbox or a message with its headers."""
    return bool(_SEPARATOR.match(start) or _FIRST_HEADER.match(start))


def count_messages(found: MessageFiles, inputs: Inputs) -> int | None:
    """None for a pipe, which can be read only once."""
    if found.path == STDIN or found.path.is_fifo():
        return None
    return sum(1 for _ in read_messages(found, inputs))


def read_messages(found: MessageFiles, inputs: Inputs) -> Iterator[Row]:
    for file, in_maildir in found.files:
        source = InputFile(file)
        with source.open() as stream:
            yield from read_file(source, stream, found.label, inputs, in_maildir)


def read_file(
    source: InputFile, stream: io.BufferedReader, label: str | None, inputs: Inputs, is_mail: bool
) -> Iterator[Row]:
    """An mbox's messages; any other file that is not empty is one e-mail or one text."""
    is_mail = is_mail or inputs.format == "mail" or source.suffix in MAIL_SUFFIXES
    if _SEPARATOR.match(stream.peek()):
        yield from _read_mbox(stream, source.name, label)
    elif content := b"".join(
        itertools.islice(iter(partial(stream.read, BLOCK_CHARS), b""), _MOST_BLOCKS)
    ):
        yield _one(content, label, is_mail, inputs.encoding), source.name, 1


def _one(content: bytes, label: str | None, is_mail: bool, encoding: str) -> Message | Refusal:
    if len(content) > MAX_ROW_CHARS:
        return Refusal(Reason.TOO_LARGE, f"the file has over {MAX_ROW_CHARS:,} bytes")
    unmarked = content.removeprefix(codecs.BOM_UTF8)
    if _HAS_HEADER.match(unmarked, 0, BLOCK_CHARS):
        return Message(email=unmarked, label=label)
    if (is_mail or not is_wide(encoding)) and (kind := binary_kind(content)):
        return Refusal(Reason.UNDECODABLE, f"the file is {kind}, and not {encoding} text")
    if is_mail:
        return Message(email=unmarked, label=label)
    try:
        return Message(content.decode(encoding).removeprefix("\ufeff"), label)
    except UnicodeError:
        return Refusal(Reason.UNDECODABLE, not_text("the file", encoding))


def interleave(streams: Sequence[tuple[Iterator[Row], int]]) -> Iterator[Row]:
    """Spreads streams of known lengths evenly, so that they all start and end together."""

    def timed(stream: Iterator[Row], count: int) -> Iterator[tuple[float, Row]]:
        return (((position + 0.5) / count, mail) for position, mail in enumerate(stream))

    merged = heapq.merge(*(timed(*stream) for stream in streams), key=lambda pair: pair[0])
    return (mail for _, mail in merged)


def _read_mbox(stream: BinaryIO, name: str, label: str | None) -> Iterator[Row]:
    """`mailbox.mbox` would index the whole file in memory, and reads neither pipes nor gzip."""
    pending = stream.read(BLOCK_CHARS)
    line = 1
    while pending:
        more = stream.read(max(BLOCK_CHARS, len(pending)))
        starts = [0, *(match.start() for match in _SEPARATOR.finditer(pending, 1))]
        ends = starts[1:] if more else [*starts[1:], len(pending)]
        for start, end in zip(starts, ends, strict=False):
            content = pending[start:end].partition(b"\n")[2]
            if content.endswith(b"\n\n"):  # the blank line belongs to the mbox
                content = content[:-1]
            if b">From " in content:
                content = _ESCAPED_FROM.sub(rb"\1", content)
            yield Message(email=content, label=label), name, line
            line += pending.count(b"\n", start, end)
        if more and len(pending) - starts[-1] > MAX_ROW_CHARS:
            raise UserError(f"{name}, line {line}: the mail has over {MAX_ROW_CHARS:,} bytes")
        pending = pending[starts[-1] :] + more if more else b""
