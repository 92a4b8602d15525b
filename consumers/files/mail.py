"""Reads e-mail from mbox files, Maildirs and folders with a file for each message."""

import heapq
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from .sources import BLOCK_CHARS, STDIN, InputFile

# The time of day tells a real separator from an unescaped "From here on" in a body.
_SEPARATOR = re.compile(rb"^From (?:[^\n]*\d:\d\d[^\n]*|\S*[ \r]*)\n(?=[!-9;-~]+:)", re.M)
_ESCAPED_FROM = re.compile(rb"\n>(>*From )")
_FIRST_HEADER = re.compile(
    rb"(?:From|Received|Return-Path|Delivered-To|Message-ID|MIME-Version|Authentication-Results"
    rb"|DKIM-Signature|X-[\w-]+): .*\n(?:\s|[\w-]+:)",
    re.I,
)
_MAILDIR = ("cur", "new")


class StoredMail(NamedTuple):
    file: str
    line: int
    content: bytes
    label: str | None


def is_mail(start: bytes) -> bool:
    """Whether a file that starts like this is an mbox or a message with its headers."""
    return bool(_SEPARATOR.match(start) or _FIRST_HEADER.match(start))


def files_under(path: Path) -> Iterator[Path]:
    """The files of a folder in order of name, without hidden ones and a Maildir's bookkeeping."""
    if not path.is_dir():
        yield path
        return
    names = sorted(child.name for child in path.iterdir())
    for name in [name for name in _MAILDIR if name in names] or names:
        if not name.startswith("."):
            yield from files_under(path / name)


def class_folders(path: Path) -> dict[str, Path]:
    """The subfolders by name, where a folder holds one for each class."""
    if not path.is_dir() or any((path / name).is_dir() for name in _MAILDIR):
        return {}
    folders = sorted(child for child in path.iterdir() if child.is_dir())
    visible = {folder.name: folder for folder in folders if not folder.name.startswith(".")}
    return visible if len(visible) > 1 else {}


def count_mail(path: Path) -> int | None:
    """How many messages there are; None for a pipe, which can be read only once."""
    if path == STDIN or path.is_fifo():
        return None
    return sum(1 for _ in read_mail(path, None))


def read_mail(path: Path, label: str | None) -> Iterator[StoredMail]:
    for file in files_under(path):
        source = InputFile(file)
        with source.open() as stream:
            for line, content in split_mail(stream):
                yield StoredMail(source.name, line, content, label)


def interleave(streams: Sequence[tuple[Iterator[StoredMail], int]]) -> Iterator[StoredMail]:
    """Spreads streams of known lengths evenly, so that they all start and end together."""

    def timed(stream: Iterator[StoredMail], count: int) -> Iterator[tuple[float, StoredMail]]:
        return (((position + 0.5) / count, mail) for position, mail in enumerate(stream))

    merged = heapq.merge(*(timed(*stream) for stream in streams), key=lambda pair: pair[0])
    return (mail for _, mail in merged)


def split_mail(stream: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """An mbox's messages with their first lines; any other file is one message.

    `mailbox.mbox` would index the whole file in memory, and reads neither pipes nor gzip.
    """
    pending = stream.read(BLOCK_CHARS)
    if not pending.startswith(b"From "):
        yield 1, pending + stream.read()
        return
    line = 1
    while pending:
        more = stream.read(max(BLOCK_CHARS, len(pending)))
        starts = [0, *(match.start() for match in _SEPARATOR.finditer(pending, 1))]
        ends = starts[1:] if more else [*starts[1:], len(pending)]
        for start, end in zip(starts, ends, strict=False):
            content = pending[start:end].partition(b"\n")[2]
            if content.endswith(b"\n\n"):  # the blank line belongs to the mbox
                content = content[:-1]
            yield line, _ESCAPED_FROM.sub(rb"\n\1", content)
            line += pending.count(b"\n", start, end)
        pending = pending[starts[-1] :] + more if more else b""
