"""Files, folders and standard input as one stream of messages."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from streamnb.consumers.errors import UserError
from streamnb.consumers.records.message import Message
from streamnb.consumers.records.schema import Schema, fold
from streamnb.consumers.serving.labels import spelling_key

from . import mail
from .batch import Row, RowBatch
from .columns import listing
from .csv.reader import CsvFile
from .describing import describe_columns, describe_objects
from .json import JsonLinesFile
from .options import Inputs, Purpose
from .shuffling import shuffled
from .sources import BLOCK_CHARS, STDIN, InputFile, first_block, read_blocks
from .spellings import Spellings

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", *_JSON_SUFFIXES)
_MAIL_SUFFIXES = (".mbox", ".eml")
_MAIL_BATCH_BYTES = 4 * BLOCK_CHARS


class Dataset:
    """Reads its inputs once, in batches of bounded size. Raises UserError and OSError.

    Opening it reads the first batch, and so settles `schema`, `description` and `suggested_kind`.
    """

    def __init__(self, inputs: Inputs, purpose: Purpose | None = None) -> None:
        self._inputs, self._purpose = inputs, purpose or Purpose()
        self._spellings = Spellings(self._purpose.classes)
        self._source: InputFile | None = None
        self._done = 0
        self.schema = Schema()
        #: How the input is being read, for the user to check.
        self.description: list[str] = []
        #: The size of the input, in the unit of `position`; None for a pipe.
        self.size: int | None = None
        batches = self._open()
        #: The first rows, in the order of the files.
        self.first = next(batches, RowBatch([], [], []))
        if not self.first.messages:
            raise UserError(f"{self.name} has no rows")
        self._batches: Iterator[RowBatch] = itertools.chain([self.first], batches)
        if "features" in self.schema.fields:
            self.description.append(describe_objects(self.first))
        if inputs.shuffle is not None:
            self._batches = shuffled(self._batches, inputs.shuffle)

    def __iter__(self) -> Iterator[RowBatch]:
        return self._batches

    @property
    def name(self) -> str:
        paths = self._inputs.all_paths
        names = ["stdin" if path == STDIN else path.absolute().name for path in paths]
        return ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1} more"

    @property
    def position(self) -> int:
        return self._done + (self._source.position if self._source else 0)

    @property
    def notes(self) -> list[str]:
        """What the reading has changed so far."""
        merged = [f"{typed!r} as {label!r}" for typed, label in self._spellings.merged.items()]
        return [f"Read the labels {listing(merged)}; --classes keeps them apart."] if merged else []

    @property
    def suggested_kind(self) -> tuple[str, str]:
        """The kind of model that suits the first rows, and why."""
        messages = [each for each in self.first.messages if isinstance(each, Message)]
        has_text = any(each.text is not None or each.email is not None for each in messages)
        labels = Counter(
            spelling_key(str(each.label)) for each in messages if each.label is not None
        )
        names = ["spam", "ham"]
        if fold(self.schema.fields.get("label", "")) in ("spam", "is_spam"):
            names += ["0", "1", "true", "false"]
        fitting = sum(labels[name] for name in names)
        # A mistyped label is to be reported, not to change the model.
        if has_text and fitting and labels.total() - fitting <= max(fitting >= 20, fitting / 200):
            return "spam", "the labels are spam and ham"
        if any(each.features is not None for each in messages):
            return "mixed", "the data is a table"
        return "multinomial", "the data is text"

    def _open(self) -> Iterator[RowBatch]:
        inputs = self._inputs
        classes = [*(("spam", path) for path in inputs.spam), *(("ham", p) for p in inputs.ham)]
        if bool(classes) == bool(inputs.paths):
            raise UserError("name either a FILE, or e-mail with --spam and --ham")
        for path in inputs.all_paths:
            if path != STDIN:
                path.stat()
        tables = [_tables_in(path) if inputs.format != "mail" else [] for path in inputs.paths]
        if all(tables) and not classes:
            return self._files([file for files in tables for file in files])
        for path in inputs.paths:
            classes += list(mail.class_folders(path).items()) or [("", path)]
        return self._mail(classes)

    def _files(self, paths: list[Path]) -> Iterator[RowBatch]:
        if all(path.is_file() for path in paths):
            self.size = sum(path.stat().st_size for path in paths)
        for path in paths:
            self._source = InputFile(path)
            yield from self._file(self._source, len(paths))
            self._done += path.stat().st_size if self.size else 0

    def _file(self, source: InputFile, count: int) -> Iterator[RowBatch]:
        inputs, purpose = self._inputs, self._purpose
        with source.open() as stream:
            untold = not inputs.format and source.suffix not in _TABLE_SUFFIXES
            if untold and (source.suffix in _MAIL_SUFFIXES or mail.is_mail(stream.peek())):
                self._start_mail([("", source.name, None)] if not self.description else [])
                messages = mail.split_mail(stream)
                yield from _batched(mail.StoredMail(source.name, *each, None) for each in messages)
                return
            blocks = read_blocks(stream, source.name, inputs.encoding)
            first = first_block(blocks, source.name)
            blocks = itertools.chain([first], blocks)
            is_json = next(filter(str.strip, first.lines)).lstrip().startswith(('{"', '{ "', "[{"))
            reader: JsonLinesFile | CsvFile
            if inputs.format == "jsonl" or (
                not inputs.format and (is_json or source.suffix in _JSON_SUFFIXES)
            ):
                reader = JsonLinesFile(source, blocks, inputs, purpose)
            else:
                reader = CsvFile(source, blocks, inputs, purpose)
            if not self.description:
                self.schema = reader.schema
                self._purpose = dataclasses.replace(purpose, schema=reader.schema)
                name = source.name if count == 1 else f"{count} files, such as {source.name}"
                self.description = [f"{name}: {reader.describe()}", describe_columns(reader)]
            yield from map(self._spellings.unify, reader.batches())

    def _mail(self, classes: list[tuple[str, Path]]) -> Iterator[RowBatch]:
        for file in (file for _, path in classes for file in mail.files_under(path)):
            if self._inputs.format != "mail" and InputFile(file).suffix in _TABLE_SUFFIXES:
                raise UserError(f"{file} is a table among e-mail; --format mail makes it e-mail")
        counts = [mail.count_mail(path) for _, path in classes]
        counted = [(*each, count) for each, count in zip(classes, counts, strict=True)]
        self._start_mail([(label, str(path), count) for label, path, count in counted])
        streams = [(mail.read_mail(path, label or None), n or 1) for label, path, n in counted]
        if not any(label for label, _ in classes):
            messages: Iterable[mail.StoredMail] = itertools.chain(
                *(stream for stream, _ in streams)
            )
        elif None in counts and len(classes) > 1:
            raise UserError("mixing spam with ham needs their counts, so neither can be a pipe")
        else:
            messages = mail.interleave(streams)
        self.size = None if None in counts else sum(filter(None, counts))
        for batch in _batched(messages):
            self._done += len(batch.messages)
            yield batch

    def _start_mail(self, parts: list[tuple[str, str, int | None]]) -> None:
        for label, name, count in parts:
            if count == 0:
                raise UserError(f"{name} has no messages")
            if not label and self._purpose.needs_labels:
                raise UserError(f"{name} is e-mail with no labels: give it as --spam or --ham")
            amount = "e-mail" if count is None else f"{count:,} e-mails"
            self.description.append(f"{name}: {amount}" + (f", labelled {label}" if label else ""))


def _tables_in(path: Path) -> list[Path]:
    """A file itself, or the tables in a folder."""
    if not path.is_dir():
        return [path]
    tables = (child for child in path.iterdir() if InputFile(child).suffix in _TABLE_SUFFIXES)
    return sorted(child for child in tables if not child.name.startswith("."))


def _batched(messages: Iterable[mail.StoredMail]) -> Iterator[RowBatch]:
    rows: list[Row] = []
    size = 0
    for file, line, content, label in messages:
        rows.append((Message(email=content, label=label), file, line))
        size += len(content) + 100
        if size >= _MAIL_BATCH_BYTES:
            yield RowBatch.of(rows)
            rows, size = [], 0
    if rows:
        yield RowBatch.of(rows)
