"""Sets of offsets in one partition, as sorted (start, stop) pairs that do not touch."""

from bisect import bisect_right
from collections.abc import Iterable
from operator import itemgetter

Ranges = list[tuple[int, int]]


def union(ranges: Iterable[tuple[int, int]]) -> Ranges:
    """
    >>> union([(5, 6), (0, 2), (2, 3), (9, 9)])
    [(0, 3), (5, 6)]
    """
    joined: Ranges = []
    for start, stop in sorted(ranges):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(stop, joined[-1][1])
        elif start < stop:
            joined.append((start, stop))
    return joined


def outside(start: int, stop: int, ranges: Ranges) -> Ranges:
    """The offsets from `start` to `stop` that `ranges` do not hold.

    >>> outside(1, 9, [(0, 3), (5, 6)])
    [(3, 5), (6, 9)]
    """
    found = []
    place = bisect_right(ranges, start, key=itemgetter(1))
    while start < stop:
        first, after = ranges[place] if place < len(ranges) else (stop, stop)
        if start < first:
            found.append((start, min(first, stop)))
        start, place = after, place + 1
    return found


def below(limit: int, ranges: Ranges) -> Ranges:
    return [(start, min(stop, limit)) for start, stop in ranges if start < limit]


def size(ranges: Ranges) -> int:
    return sum(stop - start for start, stop in ranges)
