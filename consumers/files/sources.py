"""Opens input files, compressed or not, and reads their text in blocks of whole lines."""

import contextlib
import importlib
import io
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, AnyStr, BinaryIO, NamedTuple

from streamnb.consumers.errors import UserError

from .signatures import binary_kind

STDIN = Path("-")
BLOCK_CHARS = 1 << 18  # large enough to spread the cost of a batch, small enough to stay in cache
MAX_ROW_CHARS = 1 << 26  # a row may hold a whole e-mail with its attachments
SAMPLE_ROWS = 2000  # at most this many rows decide how a file is read
SAMPLE_BLOCKS = 32  # and fewer, if they are long

_COMPRESSIONS = {
    "gzip": re.compile(rb"\x1f\x8b"),
    "bz2": re.compile(rb"BZh[1-9](?:1AY&SY|\x17rE8P)"),
    "lzma": re.compile(rb"\xfd7zXZ\0"),
    "lz4.frame": re.compile(rb'\x04"M\x18'),
    "compression.zstd": re.compile(rb"\(\xb5/\xfd"),
}
_COMPRESSED_SUFFIX = re.compile(r"\.(?:gz|bz2|xz|lz4|zstd?)$")


class Block(NamedTuple):
    """Consecutive lines, without their line ends."""

    first_line: int
    lines: list[str]


class InputFile:
    """One input file, or standard input."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = "stdin" if path == STDIN else os.fsencode(path).decode(errors="replace")
        self.suffix = Path(_COMPRESSED_SUFFIX.sub("", path.name.lower())).suffix
        self._file: io.BufferedReader | None = None

    @property
    def position(self) -> int:
        """How many bytes have been read, while a regular file is open."""
        file = self._file
        return file.tell() if file and not file.closed and file.seekable() else 0

    @contextlib.contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """The file's bytes, unpacked if they are compressed."""
        with open(0 if self.path == STDIN else self.path, "rb", closefd=self.path != STDIN) as file:
            self._file, start = file, file.peek()
            for module, signature in _COMPRESSIONS.items():
                if signature.match(start):
                    with importlib.import_module(module).open(file, "rb") as unpacked:
                        yield io.BufferedReader(_Unpacked(unpacked, self.name))
                    return
            yield file


class _Unpacked(io.RawIOBase):
    """Each decompressor has errors of its own."""

    def __init__(self, stream: io.BufferedIOBase, name: str) -> None:
        self._stream, self._name = stream, name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return self._stream.readinto(buffer)
        except Exception as error:
            raise UserError(f"{self._name} is a cut-off or damaged compressed file") from error


@contextlib.contextmanager
def seekable(stream: BinaryIO) -> Iterator[BinaryIO]:
    """For formats that have their index at the end: a pipe is copied to a temporary file."""
    if stream.seekable():
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy


def is_wide(encoding: str) -> bool:
    """Whether its text has zero bytes, as binary data has."""
    try:
        return b"\0" in "a".encode(encoding)
    except (LookupError, UnicodeError) as error:
        raise UserError(f"--encoding: there is no text encoding named {encoding}") from error


def not_text(name: str, encoding: str, where: str = "") -> str:
    return (
        f"{name} is not {encoding} text{where}: name its encoding with --encoding, such as "
        "cp1252 (Western European Windows), latin-1 or utf-16"
    )


def refuse_binary(name: str, start: bytes) -> None:
    if kind := binary_kind(start):
        wide = "; if it is UTF-16 text, add --encoding utf-16" * (kind == "binary data")
        raise UserError(f"{name} is {kind}{wide}")


def read_text(stream: io.BufferedReader, name: str, encoding: str) -> Iterator[str]:
    """A file's text in pieces of any length, with \\n for whichever line ends it has."""
    if not is_wide(encoding):
        refuse_binary(name, stream.peek())
    text, done = io.TextIOWrapper(stream, encoding=encoding), 0
    try:
        while chunk := text.read(BLOCK_CHARS):
            # UTF-16 passes for UTF-8 with NULs in it; the others are marks of another encoding.
            if not done and ("\0" in chunk[:4] or chunk.startswith(("ï»¿", "ÿþ"))):
                raise UnicodeError
            if binary_kind(b" " + chunk[:4096].encode(errors="replace")):
                raise UserError(f"{name} has binary data, somewhere past character {done:,}")
            yield chunk if done else chunk.removeprefix("\ufeff")
            done += len(chunk)
    except UnicodeError as error:
        where = f", somewhere past character {done:,}" if done else ""
        raise UserError(not_text(name, encoding, where)) from error


def split_lines[AnyStr: (bytes, str)](
    chunks: Iterator[AnyStr], end: AnyStr, name: str
) -> Iterator[tuple[int, list[AnyStr]]]:
    """Consecutive lines without their `end`, and the number of the first."""
    line, unfinished, nothing = 1, list[AnyStr](), end[:0]
    for chunk in chunks:
        lines = chunk.split(end)
        unfinished.append(lines[0])
        if sum(map(len, unfinished)) > MAX_ROW_CHARS:
            raise UserError(f"{name}, line {line}: over {MAX_ROW_CHARS:,} characters long")
        if len(lines) > 1:
            lines[0], unfinished = nothing.join(unfinished), [lines.pop()]
            line += len(lines)
            yield line - len(lines), lines
    if last := nothing.join(unfinished):
        yield line, [last]


def first_block(blocks: Iterator[Block], name: str) -> Block:
    """The start of a file, with enough lines to judge it by even if they are long."""
    filled = (block for block in blocks if any(map(str.strip, block.lines)))
    if (first := next(filled, None)) is None:
        raise UserError(f"{name} is empty")
    for _ in range(SAMPLE_BLOCKS):
        if len(first.lines) > 1.1 * SAMPLE_ROWS or (block := next(blocks, None)) is None:
            break
        first.lines.extend(block.lines)
    return first
