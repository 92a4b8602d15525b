"""Keeps the number of features under its limit."""

from typing import Any

import numpy as np


def drop_rarest(stores: list[Any], limit: int, faded: bool) -> None:
    """Drops a tenth more than it must, so that the cost of a sweep is spread over many events."""
    frequencies = [store.frequencies(faded) for store in stores]
    pooled = np.concatenate(frequencies)
    surplus = len(pooled) - (limit - limit // 10)
    border = np.partition(pooled, surplus - 1)[surplus - 1]
    wanted = pooled >= border
    # Among equals the oldest go first: they have had the longest to occur again.
    wanted[np.flatnonzero(pooled == border)[: surplus - np.count_nonzero(~wanted)]] = False
    ends = np.cumsum([len(part) for part in frequencies])
    for store, part in zip(stores, np.split(wanted, ends[:-1]), strict=True):
        if not part.all():
            store.keep(part)
