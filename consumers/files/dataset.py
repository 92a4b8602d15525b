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
from .describing import describe_columns, describe_objects
from .folders import MessageFiles, class_folders, tables_in
from .options import Inputs, Purpose
from .readers import TABLE_SUFFIXES, open_readers
from .shuffling import shuffled
from .sources import BLOCK_CHARS, SAMPLE_ROWS, STDIN, InputFile
from .spellings import Spellings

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
        messages = [each for each in self.first.messages[:SAMPLE_ROWS] if isinstance(each, Message)]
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
        tables = [tables_in(path) if inputs.format != "mail" else [] for path in inputs.paths]
        if all(tables) and not classes:
            return self._files([file for files in tables for file in files])
        for path in inputs.paths:
            classes += list(class_folders(path).items()) or [("", path)]
        return self._mail(classes)

    def _files(self, paths: list[Path]) -> Iterator[RowBatch]:
        if all(path.is_file() for path in paths):
            self.size = sum(path.stat().st_size for path in paths)
        for path in paths:
            self._source = InputFile(path)
            yield from self._file(self._source, len(paths))
            self._done += path.stat().st_size if self.size else 0

    def _file(self, source: InputFile, count: int) -> Iterator[RowBatch]:
        inputs = self._inputs
        with source.open() as stream:
            untold = not inputs.format and source.suffix not in TABLE_SUFFIXES
            if untold and (source.suffix in mail.MAIL_SUFFIXES or mail.is_mail(stream.peek())):
                if not self.description:
                    self._describe_messages(source.name, None, None)
                yield from _batched(mail.read_file(source, stream, None, inputs, True))
                return
            for reader in open_readers(source, stream, inputs, self._purpose):
                if not self.description:
                    self.schema = reader.schema
                    self._purpose = dataclasses.replace(self._purpose, schema=reader.schema)
                    name = reader.name if count == 1 else f"{count} files, such as {reader.name}"
                    self.description = [f"{name}: {reader.describe()}", describe_columns(reader)]
                batches = reader.batches()
                yield from (
                    map(self._spellings.unify, batches) if self._purpose.needs_labels else batches
                )

    def _mail(self, classes: list[tuple[str, Path]]) -> Iterator[RowBatch]:
        inputs = self._inputs
        named = {path.resolve() for _, path in classes}
        found = [MessageFiles(path, label or None, named) for label, path in classes]
        for file, _ in (file for each in found for file in each.files):
            if inputs.format != "mail" and InputFile(file).suffix in TABLE_SUFFIXES:
                raise UserError(f"{file} is a table among e-mail; --format mail makes it e-mail")
        counts = [mail.count_messages(each, inputs) for each in found]
        streams = []
        for each, count in zip(found, counts, strict=True):
            others = listing(str(path.relative_to(each.path)) for path in each.passed_over)
            unread = f"; not read unless named themselves: {others}" if others else ""
            self._describe_messages(str(each.path), each.label, count, unread)
            streams.append((mail.read_messages(each, inputs), count or 1))
        if not any(label for label, _ in classes):
            rows: Iterable[Row] = itertools.chain(*(stream for stream, _ in streams))
        elif None in counts and len(classes) > 1:
            raise UserError("mixing spam with ham needs their counts, so neither can be a pipe")
        else:
            rows = mail.interleave(streams)
        self.size = None if None in counts else sum(filter(None, counts))
        for batch in _batched(rows):
            self._done += len(batch.messages)
            yield batch

    def _describe_messages(
        self, name: str, label: str | None, count: int | None, unread: str = ""
    ) -> None:
        if count == 0:
            raise UserError(f"{name} has no messages{unread}")
        if not label and self._purpose.needs_labels:
            raise UserError(f"{name} has messages with no labels: give it as --spam or --ham")
        amount = "e-mail" if count is None else f"{count:,} messages"
        self.description.append(f"{name}: {amount}{f', labelled {label}' if label else ''}{unread}")


def _batched(rows: Iterable[Row]) -> Iterator[RowBatch]:
    batch: list[Row] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += 100 + (len(row[0].email or row[0].text or "") if isinstance(row[0], Message) else 0)
        if size >= _MAIL_BATCH_BYTES:
            yield RowBatch.of(batch)
            batch, size = [], 0
    if batch:
        yield RowBatch.of(batch)
