"""Reads a few columns of numbers side by side, a block of rows at a time."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.streamnb.statistics.arrays import Vectorized, address, doubles, indices
from cython.cimports.streamnb.statistics.store import BLOCK, WIDEST, Block

CACHED_SCORES = 1 << 16  # this many stay in the CPU's cache

# These are read where they lie. Any other type is converted first.
_TYPES = "f8", "i8", "f4", "i4", "i2", "i1", "u1", "?"
READABLE = cython.declare(dict, {np.dtype(name): kind for kind, name in enumerate(_TYPES)})
Number = cython.fused_type(
    cython.double,
    cython.longlong,
    cython.float,
    cython.int,
    cython.short,
    cython.schar,
    cython.uchar,
)


def panels(columns: Iterable[Any], widest: Py_ssize_t) -> Iterator[list[Any]]:
    """The columns in order. Dense ones come in groups; a sparse one, or one of objects, alone."""
    for alone, run in itertools.groupby(columns, stands_alone):
        while group := list(itertools.islice(run, 1 if alone else widest)):
            yield group


def stands_alone(column: Any) -> bool:
    return column.rows is not None or column.values.dtype.hasobject


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def widen(source: cython.pointer[Number], size: Py_ssize_t, out: p_double) -> cython.void:
    i: Py_ssize_t
    for i in range(size):
        out[i] = source[i]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def widen_small(source: cython.pointer[uint64_t], size: Py_ssize_t, out: p_double) -> cython.bint:
    """False unless all are from 0 to 2**52. Only AVX-512 converts several 64-bit integers at once,
    but these can be written into the fraction of 2**52, which is then taken off."""
    exponent: uint64_t = 0x4330000000000000
    all_bits: uint64_t = 0
    shifted: float = 0
    i: Py_ssize_t
    for i in range(size):
        all_bits |= source[i]
        bits: uint64_t = source[i] | exponent
        memcpy(cython.address(shifted), cython.address(bits), 8)
        out[i] = shifted - 2.0**52
    return not all_bits >> 52


@cython.cfunc
@cython.exceptval(check=False)
def convert(
    source: cython.p_void, kind: cython.int, start: Py_ssize_t, size: Py_ssize_t, out: p_double
) -> Vectorized:
    """`kind` is from READABLE."""
    if kind == 0:
        widen(cython.cast(p_double, source) + start, size, out)
    elif kind == 1:
        if not widen_small(cython.cast(cython.pointer[uint64_t], source) + start, size, out):
            widen(cython.cast(cython.p_longlong, source) + start, size, out)
    elif kind == 2:
        widen(cython.cast(cython.p_float, source) + start, size, out)
    elif kind == 3:
        widen(cython.cast(cython.p_int, source) + start, size, out)
    elif kind == 4:
        widen(cython.cast(cython.p_short, source) + start, size, out)
    elif kind == 5:
        widen(cython.cast(cython.p_schar, source) + start, size, out)
    else:
        widen(cython.cast(cython.p_uchar, source) + start, size, out)


@cython.final
@cython.cclass
class Panel:
    def __init__(self) -> None:
        self.value_array = np.empty(WIDEST * BLOCK + 8)
        values: p_double = doubles(self.value_array)
        values += -cython.cast(cython.size_t, values) % 64 // 8  # to the start of a cache line
        self.block: Block = Block(values, cython.NULL, 0, 0, 0)

    @cython.cfunc
    def hold(self, columns: list[Any]) -> cython.int:
        """Starts on one of the groups that `panels` gives."""
        self.names, self.arrays = [column.name for column in columns], []
        j: Py_ssize_t
        for j in range(len(columns)):
            array = columns[j].values
            flags, kind = array.flags, READABLE.get(array.dtype)
            if kind is None:
                array, kind = array.astype(float), 0
            elif not (flags.c_contiguous and flags.aligned):
                array = array.copy()
            self.arrays.append(array)
            self.sources[j], self.kinds[j] = address(array), kind  # type: ignore[attr-defined]
        self.rows = cython.NULL if columns[0].rows is None else indices(columns[0].rows)
        self.length: Py_ssize_t = len(self.arrays[0])
        self.block = Block(self.block.values, cython.NULL, len(columns), 0, 0)
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def advance(self) -> cython.bint:
        """Reads the next block, unless there are no more rows."""
        block: cython.pointer[Block] = cython.address(self.block)
        block.start += block.size
        block.size = min(BLOCK, self.length - block.start)
        if self.rows:
            block.rows = self.rows + block.start
        j: Py_ssize_t
        for j in range(block.width):
            convert(
                self.sources[j],  # type: ignore[attr-defined]
                self.kinds[j],  # type: ignore[attr-defined]
                block.start,
                block.size,
                block.values + j * BLOCK,
            )
        return block.size > 0
