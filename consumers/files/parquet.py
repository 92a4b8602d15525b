"""A Parquet file, a batch of rows at a time."""

import contextlib
import itertools
import urllib.parse
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from streamnb.consumers.errors import UserError
from streamnb.consumers.records.emails import email_string
from streamnb.consumers.records.schema import fold
from streamnb.consumers.records.values import as_cell

from .columns import Sample, listing
from .json import JsonFile, Payloads
from .options import Inputs, Purpose
from .signatures import binary_kind
from .sources import BLOCK_CHARS, SAMPLE_BLOCKS, SAMPLE_ROWS, InputFile
from .table import Cells, TableFile
from .values import StoredNumber

_PANDAS_INDEX = "__index_level_"
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_PROBED_ROWS = 16
_ENCODER = msgspec.json.Encoder(decimal_format="number")


def read_parquet(
    source: InputFile, file: BinaryIO, inputs: Inputs, purpose: Purpose
) -> Iterator[TableFile | JsonFile]:
    """As a table, or as JSON's records if it has structs or maps. Nothing if it has no rows."""
    known = purpose.schema.fields if purpose.schema else {}
    email = inputs.fields.get("email") or known.get("email", "email")
    with _naming(source.name):
        reader = pq.ParquetFile(file, pre_buffer=False, buffer_size=BLOCK_CHARS)
        if not reader.metadata.num_rows:
            return
        grid = _Columns(source.name, reader, email, _partition(source.path, inputs.paths))
    if grid.has_objects:
        yield JsonFile(source.name, ", ".join(grid.traits), grid.records(), inputs, purpose)
    else:
        yield TableFile(source.name, grid, inputs, purpose)


@contextlib.contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise UserError(f"{name} cannot be read as Parquet: {error}") from error


class _Columns:
    separator: str | None = None

    def __init__(
        self, name: str, reader: pq.ParquetFile, email: str, partition: dict[str, Any]
    ) -> None:
        self._name, self._reader, self._email = name, reader, fold(email)
        probe = next(reader.iter_batches(_PROBED_ROWS, use_threads=False))
        # What a dictionary holds once is large only when it has been read.
        group = reader.metadata.row_group(0)
        row_bytes = max(
            group.total_byte_size / max(group.num_rows, 1), probe.nbytes / len(probe), 1
        )
        self._rows = int(min(SAMPLE_ROWS, SAMPLE_BLOCKS * BLOCK_CHARS / row_bytes)) or 1
        first = next(reader.iter_batches(self._rows, use_threads=False))
        names = [name for name in first.schema.names if not name.startswith(_PANDAS_INDEX)]
        if len(set(names)) < len(names):
            raise UserError(f"{self._name} has two columns of one name")
        self.has_objects = any(map(_is_object, first.schema.types))
        self._stored = [name for name in names if self._can_read(name, first[name])]
        self._constants = {k: v for k, v in partition.items() if k not in names}
        self.traits = ["Parquet, a line being a row"]
        if left_out := [name for name in names if name not in self._stored]:
            self.traits.append(f"without the lists and binary data in {listing(left_out)}")
        self.sample: Sample = {
            name: [StoredNumber(each) if type(each) is float else as_cell(each) for each in values]
            for name, values in ({} if self.has_objects else self._columns(first)).items()
        }

    def _can_read(self, name: str, column: pa.Array) -> bool:
        kind = str(column.type)
        if pa.types.is_nested(column.type):
            return _is_object(column.type) and "binary" not in kind
        if "binary" not in kind or fold(name) == self._email:
            return "extension" not in kind or "uuid" in kind or "json" in kind
        try:  # older writers store strings as binary
            self._values(name, column)
        except UserError:
            return False
        return True

    def read(self, used: Collection[str], text: str | None) -> Iterator[Cells]:
        line = 1
        with _naming(self._name):
            names = [name for name in self._stored if name in used]
            for batch in self._reader.iter_batches(self._rows, columns=names, use_threads=False):
                yield Cells(range(line, line + len(batch)), self._columns(batch), {})
                line += len(batch)

    def records(self) -> Iterator[Payloads]:
        for lines, columns, _ in self.read(self._stored, None):
            rows = zip(*columns.values(), strict=True)
            records = map(dict, map(zip, itertools.repeat(list(columns)), rows))
            yield Payloads(lines, list(map(_ENCODER.encode, records)))

    def _columns(self, batch: pa.RecordBatch) -> dict[str, Any]:
        names = set(batch.schema.names)
        columns = {name: self._values(name, batch[name]) for name in self._stored if name in names}
        return columns | {name: [cell] * len(batch) for name, cell in self._constants.items()}

    def _values(self, name: str, column: pa.Array) -> list[Any]:
        """Each as JSON would have it."""
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        kind = column.type
        if pa.types.is_nested(kind):
            return column.to_pylist(maps_as_pydicts="strict")
        if kind == pa.float32() or pa.types.is_decimal(kind):
            column = column.cast("string").cast("float64")  # 0.1, and not 0.10000000149
        elif pa.types.is_timestamp(kind):
            column = column.cast("string")
        values = column.to_pylist()
        if pa.types.is_floating(column.type):
            return [each if each == each else None for each in values]
        if "binary" in str(kind):
            return [None if each is None else self._decoded(name, each) for each in values]
        if pa.types.is_temporal(column.type) or isinstance(kind, pa.BaseExtensionType):
            return [None if each is None else str(each) for each in values]
        return values

    def _decoded(self, name: str, value: bytes) -> str:
        if fold(name) == self._email:
            return email_string(value)
        with contextlib.suppress(UnicodeDecodeError):
            if not binary_kind(value):
                return value.decode()
        raise UserError(f"{self._name} has binary data in {name}: leave it out with --ignore")


def _is_object(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) or pa.types.is_map(kind)


def _partition(path: Path, named: Collection[Path]) -> dict[str, str | None]:
    """Spark and Hive keep the columns that they partition by in the names of folders."""
    inside = list(itertools.takewhile(lambda each: each not in named, [path, *path.parents]))
    folders = [folder for folder in inside[1:] if "=" in folder.name]
    pairs = [map(urllib.parse.unquote, folder.name.split("=", 1)) for folder in folders]
    return {name: None if cell == _NULL_PARTITION else cell for name, cell in reversed(pairs)}
