"""Records to a record batch, without an object for each record.

The format is at https://kafka.apache.org/documentation/#recordbatch.
"""

import struct
from collections.abc import Iterator
from typing import Any

import cython
from crc32c import crc32c
from cython import Py_ssize_t, bint, longlong, p_uchar, ulonglong
from cython.cimports.cpython.bytearray import PyByteArray_AS_STRING, PyByteArray_Resize
from cython.cimports.libc.string import memcpy

from streamnb.consumers.kafka.clients.compression import compress

# The first offset, the length from there on, the leader epoch, the version and the checksum.
_PREFIX = struct.Struct(">qiibI")
# What the checksum covers: attributes, the last offset, the first and the latest time, the
# producer's id and epoch, the first sequence number, and the number of records.
_CHECKED = struct.Struct(">hiqqqhii")
_HEADER_BYTES = _PREFIX.size + _CHECKED.size
_BEFORE_LENGTH_COUNTS = 12
_TRANSACTIONAL = 0x10
_NONE = -1


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _zigzag(number: longlong) -> ulonglong:
    doubled: ulonglong = cython.cast(ulonglong, number) << 1
    return ~doubled if number < 0 else doubled


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _varint_size(number: longlong) -> Py_ssize_t:
    bits: ulonglong = _zigzag(number) >> 7
    size: Py_ssize_t = 1
    while bits:
        bits >>= 7
        size += 1
    return size


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _write_varint(at: p_uchar, number: longlong) -> p_uchar:
    bits: ulonglong = _zigzag(number)
    while bits >= 0x80:
        at[0] = bits & 0x7F | 0x80
        bits >>= 7
        at += 1
    at[0] = bits
    return at + 1


@cython.cfunc
@cython.inline
def _field_size(field: bytes | None) -> Py_ssize_t:
    return 1 if field is None else _varint_size(len(field)) + len(field)


@cython.cfunc
@cython.inline
def _write_field(at: p_uchar, field: bytes | None) -> p_uchar:
    if field is None:
        return _write_varint(at, -1)
    at = _write_varint(at, len(field))
    memcpy(at, cython.cast(p_uchar, field), len(field))
    return at + len(field)


@cython.final
@cython.cclass
class Encoder:
    """One batch, of at most `max_bytes` before compression unless it has only one record.

    Its methods are those that kafka-python's producer calls on a `MemoryRecordsBuilder`.
    """

    producer_id = cython.declare(longlong, visibility="readonly")
    producer_epoch = cython.declare(longlong, visibility="readonly")
    base_sequence = cython.declare(longlong, visibility="readonly")

    _codec: cython.int
    _max_bytes: Py_ssize_t
    _is_transactional: bint
    _is_closed: bint
    _buffer: bytearray
    _size: Py_ssize_t
    _count: longlong
    _first_time: longlong
    _latest_time: longlong

    def __init__(self, codec: cython.int, max_bytes: Py_ssize_t) -> None:
        self._codec, self._max_bytes = codec, max_bytes
        self.producer_id = self.producer_epoch = self.base_sequence = _NONE
        self._buffer, self._size = bytearray(_HEADER_BYTES), _HEADER_BYTES

    def extend(self, record: Any, later: Iterator[Any], timestamp: longlong) -> Any:
        """Adds `record` and then the `later` ones, each a key, a value and headers. Gives the first
        for which there is no room, or None. `timestamp` is in milliseconds."""
        while record is not None and not self._is_closed:
            key, value, headers = record
            if not self._append(timestamp, key, value, headers):
                break
            record = next(later, None)
        return record

    @cython.cfunc
    def _append(
        self, timestamp: longlong, key: bytes | None, value: bytes | None, headers: Any
    ) -> bint:
        if not self._count:
            self._first_time = self._latest_time = timestamp
        delay: longlong = timestamp - self._first_time
        length: Py_ssize_t = 1 + _varint_size(delay) + _varint_size(self._count)
        length += _field_size(key) + _field_size(value)
        fields: list | None = None
        n_headers: Py_ssize_t = 0
        if headers is not None:
            fields = []
            for name, text in headers:
                fields += name.encode(), text
                n_headers += 1
            for field in fields:
                length += _field_size(field)
        length += _varint_size(n_headers)
        end: Py_ssize_t = self._size + _varint_size(length) + length
        if self._count and end > self._max_bytes:
            return False
        if end > len(self._buffer):
            PyByteArray_Resize(self._buffer, max(end, min(4 * end, self._max_bytes)))
        at: p_uchar = cython.cast(p_uchar, PyByteArray_AS_STRING(self._buffer)) + self._size
        at = _write_varint(_write_varint(at, length), 0)  # attributes, of which none is in use
        at = _write_varint(_write_varint(at, delay), self._count)
        at = _write_varint(_write_field(_write_field(at, key), value), n_headers)
        if fields is not None:
            for field in fields:
                at = _write_field(at, field)
        self._size, self._latest_time = end, max(self._latest_time, timestamp)
        self._count += 1
        return True

    def set_producer_state(
        self, producer_id: int, producer_epoch: int, base_sequence: int, is_transactional: bool
    ) -> None:
        if self._is_closed:  # Kafka may have it already, and would take it again as a new one
            raise RuntimeError("a batch that has been sent keeps its producer and sequence")
        self.producer_id, self.producer_epoch = producer_id, producer_epoch
        self.base_sequence, self._is_transactional = base_sequence, is_transactional

    def close(self) -> None:
        """Called again for every retry."""
        if self._is_closed:
            return
        self._is_closed = True
        buffer, attributes = self._buffer, _TRANSACTIONAL if self._is_transactional else 0
        PyByteArray_Resize(buffer, self._size)
        if self._codec:
            packed = compress(self._codec, bytes(buffer[_HEADER_BYTES:]))
            if _HEADER_BYTES + len(packed) < len(buffer):  # or it might no longer fit
                buffer[_HEADER_BYTES:] = packed
                attributes |= self._codec
        self._size = len(buffer)
        times = self._first_time, self._latest_time
        producer = self.producer_id, self.producer_epoch, self.base_sequence
        checked = attributes, self._count - 1, *times, *producer, self._count
        _CHECKED.pack_into(buffer, _PREFIX.size, *checked)
        checksum = crc32c(memoryview(buffer)[_PREFIX.size :])
        _PREFIX.pack_into(buffer, 0, 0, self._size - _BEFORE_LENGTH_COUNTS, _NONE, 2, checksum)

    def buffer(self) -> bytearray:
        """The whole batch, once it is closed."""
        return self._buffer

    def size_in_bytes(self) -> int:
        return self._size

    def is_full(self) -> bool:
        return self._is_closed or self._size >= self._max_bytes

    def next_offset(self) -> int:
        """The number of records."""
        return self._count
