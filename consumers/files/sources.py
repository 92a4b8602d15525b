"""Opens input files, gzipped or not, and reads their text in blocks of whole lines."""

import contextlib
import gzip
import io
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from streamnb.consumers.errors import UserError

STDIN = Path("-")
BLOCK_CHARS = 1 << 18  # large enough to spread the cost of a batch, small enough to stay in cache
MAX_ROW_CHARS = 1 << 26  # a row may hold a whole e-mail with its attachments
SAMPLE_ROWS = 2000  # at most this many rows of the first block decide how a file is read

_SAMPLE_LINES, _SAMPLE_BLOCKS = 200, 32
_GZIP = b"\x1f\x8b"
_UNREADABLE = {
    b"PK\x03\x04": "a ZIP archive or a spreadsheet: unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Office document: save it as CSV",
    b"PAR1": "a Parquet file: convert it to CSV or JSON Lines",
}


class Block(NamedTuple):
    """Consecutive lines, without their line ends."""

    first_line: int
    lines: list[str]


class InputFile:
    """One input file, or standard input."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = "stdin" if path == STDIN else os.fsencode(path).decode(errors="replace")
        self.suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        self._file: io.BufferedReader | None = None

    @property
    def position(self) -> int:
        """How many bytes have been read, while a regular file is open."""
        file = self._file
        return file.tell() if file and not file.closed and file.seekable() else 0

    @contextlib.contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """The file's bytes, unpacked if they are gzipped."""
        with open(0 if self.path == STDIN else self.path, "rb", closefd=self.path != STDIN) as file:
            self._file = file
            start = file.peek(4)[:4]
            if start in _UNREADABLE:
                raise UserError(f"{self.name} is {_UNREADABLE[start]}")
            try:
                yield io.BufferedReader(gzip.GzipFile(fileobj=file)) if start[:2] == _GZIP else file
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise UserError(f"{self.name} is a cut-off or damaged gzip file") from error


def first_block(blocks: Iterator[Block], name: str) -> Block:
    """The start of a file, with enough lines to judge it by even if they are long."""
    filled = (block for block in blocks if any(map(str.strip, block.lines)))
    if (first := next(filled, None)) is None:
        raise UserError(f"{name} is empty")
    for _ in range(_SAMPLE_BLOCKS):
        if len(first.lines) >= _SAMPLE_LINES or (block := next(blocks, None)) is None:
            break
        first.lines.extend(block.lines)
    return first


def read_blocks(stream: io.BufferedReader, name: str, encoding: str) -> Iterator[Block]:
    """A file's lines, whichever line ends it has."""
    try:
        text = io.TextIOWrapper(stream, encoding=encoding)
    except LookupError as error:
        raise UserError(f"--encoding: there is no text encoding named {encoding}") from error
    line = 1
    try:
        while chunk := text.read(BLOCK_CHARS):
            rest = text.readline(MAX_ROW_CHARS)
            lines = (chunk + rest).split("\n")
            if len(rest) == MAX_ROW_CHARS:
                number = line + chunk.count("\n")
                raise UserError(f"{name}, line {number}: over {MAX_ROW_CHARS:,} characters long")
            if line == 1:
                if "\0" in chunk[:4]:  # UTF-16 and UTF-32 pass for UTF-8 with NULs in it
                    raise UnicodeError
                if chunk.startswith(("ï»¿", "ÿþ")):  # the byte-order mark of another encoding
                    raise UnicodeError
                lines[0] = lines[0].removeprefix("\ufeff")
            if not lines[-1]:
                lines.pop()
            block = Block(line, lines)
            line += len(lines)
            yield block
    except UnicodeError as error:
        where = f", somewhere past line {line - 1}" if line > 1 else ""
        raise UserError(
            f"{name} is not {encoding} text{where}: name its encoding with --encoding, such as "
            "cp1252 (Western European Windows), latin-1 or utf-16"
        ) from error
