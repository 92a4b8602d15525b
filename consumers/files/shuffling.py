"""A random order for any number of rows, in bounded memory."""

import contextlib
import pickle
import random
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

from msgspec.structs import astuple

from streamnb.consumers.messages import Message

from .batch import Batch, Row

_PILES = 64
_PILE_BYTES = 1 << 23  # a larger pile is dealt out again
_BATCH_ROWS = 2000


def shuffled(batches: Iterable[Batch], seed: int) -> Iterator[Batch]:
    """Deals the rows onto piles in temporary files, then shuffles each pile in memory."""
    for rows in _shuffled(map(_plain_rows, batches), random.Random(seed)):
        for start in range(0, len(rows), _BATCH_ROWS):
            yield Batch.of(rows[start : start + _BATCH_ROWS])


def _plain_rows(batch: Batch) -> list[Row]:
    """The decoder's own kinds of message cannot be pickled."""
    return [
        (Message(*astuple(message)) if isinstance(message, Message) else message, file, line)
        for message, file, line in batch.rows()
    ]


def _shuffled(chunks: Iterable[list[Row]], chance: random.Random) -> Iterator[list[Row]]:
    with contextlib.ExitStack() as stack:
        # The files have no names, so nothing but this function's own pickles is ever loaded.
        piles = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(_PILES)]
        sizes = [0] * _PILES
        for rows in chunks:
            hands: list[list[Row]] = [[] for _ in piles]
            for row, pile in zip(rows, chance.choices(range(_PILES), k=len(rows)), strict=True):
                hands[pile].append(row)
            for pile, hand in enumerate(hands):
                if hand:
                    pickle.dump(hand, piles[pile])
                    sizes[pile] += len(hand)
        for file, size in zip(piles, sizes, strict=True):
            if file.tell() > _PILE_BYTES and size > 1:
                yield from _shuffled(_hands(file), chance)
            else:
                rows = [row for hand in _hands(file) for row in hand]
                chance.shuffle(rows)
                yield rows
            file.close()


def _hands(file: IO[bytes]) -> Iterator[list[Row]]:
    end = file.tell()
    file.seek(0)
    while file.tell() < end:
        yield pickle.load(file)
