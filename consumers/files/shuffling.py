"""A random order for any number of rows, in bounded memory."""

import contextlib
import pickle
import random
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

from msgspec.structs import astuple

from streamnb.consumers.records.message import Message

from .batch import Row, RowBatch

_BUCKETS = 64
_BUCKET_BYTES = 1 << 23  # a larger bucket is split again
_BATCH_ROWS = 2000


def shuffled(batches: Iterable[RowBatch], seed: int) -> Iterator[RowBatch]:
    """Spreads the rows over buckets in temporary files, then shuffles each bucket in memory."""
    for rows in _shuffled(map(_plain_rows, batches), random.Random(seed)):
        for start in range(0, len(rows), _BATCH_ROWS):
            yield RowBatch.of(rows[start : start + _BATCH_ROWS])


def _plain_rows(batch: RowBatch) -> list[Row]:
    """The decoder's own kinds of message cannot be pickled."""
    return [
        (Message(*astuple(message)) if isinstance(message, Message) else message, file, line)
        for message, file, line in batch.rows()
    ]


def _shuffled(chunks: Iterable[list[Row]], chance: random.Random) -> Iterator[list[Row]]:
    with contextlib.ExitStack() as stack:
        # The files have no names, so nothing but this function's own pickles is ever loaded.
        buckets = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(_BUCKETS)]
        sizes = [0] * _BUCKETS
        for rows in chunks:
            parts: list[list[Row]] = [[] for _ in buckets]
            for row, bucket in zip(rows, chance.choices(range(_BUCKETS), k=len(rows)), strict=True):
                parts[bucket].append(row)
            for bucket, part in enumerate(parts):
                if part:
                    pickle.dump(part, buckets[bucket])
                    sizes[bucket] += len(part)
        for file, size in zip(buckets, sizes, strict=True):
            if file.tell() > _BUCKET_BYTES and size > 1:
                yield from _shuffled(_parts(file), chance)
            else:
                rows = [row for part in _parts(file) for row in part]
                chance.shuffle(rows)
                yield rows
            file.close()


def _parts(file: IO[bytes]) -> Iterator[list[Row]]:
    end = file.tell()
    file.seek(0)
    while file.tell() < end:
        yield pickle.load(file)
