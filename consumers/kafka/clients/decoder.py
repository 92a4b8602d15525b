"""Fetched record batches to columns, in bounded memory and without an object for each record.

The format is at https://kafka.apache.org/documentation/#recordbatch.
"""

from collections.abc import Iterable
from typing import Any

import cython
from crc32c import crc32c
from cython import Py_ssize_t, bint, longlong, p_uchar, ulonglong

from streamnb.consumers.kafka.clients import base
from streamnb.consumers.kafka.clients.compression import Decompressor
from streamnb.consumers.kafka.clients.legacy_format import upgrade
from streamnb.consumers.records.formats.json import MAX_MESSAGE_BYTES

# Where the fields of a batch's header start.
_LENGTH = cython.declare(Py_ssize_t, 8)
_LEADER_EPOCH = cython.declare(Py_ssize_t, 12)
_MAGIC = cython.declare(Py_ssize_t, 16)
_CRC = cython.declare(Py_ssize_t, 17)
_ATTRIBUTES = cython.declare(Py_ssize_t, 21)
_LAST_OFFSET_DELTA = cython.declare(Py_ssize_t, 23)
_BASE_TIMESTAMP = cython.declare(Py_ssize_t, 27)
_MAX_TIMESTAMP = cython.declare(Py_ssize_t, 35)
_PRODUCER_ID = cython.declare(Py_ssize_t, 43)
_COUNT = cython.declare(Py_ssize_t, 57)
_RECORDS = cython.declare(Py_ssize_t, 61)
# The bits of its attributes.
_CODEC = cython.declare(longlong, 0x07)
_LOG_APPEND_TIME = cython.declare(longlong, 0x08)
_TRANSACTIONAL = cython.declare(longlong, 0x10)
_CONTROL = cython.declare(longlong, 0x20)

_MAX_OFFSET = cython.declare(longlong, 1 << 62)
_MAX_LENGTH = cython.declare(longlong, (1 << 31) - 1)
_MAX_VALUE_BYTES = cython.declare(longlong, MAX_MESSAGE_BYTES)
# Keys and headers are only ever copied, and no more than this can be sent on.
_KEPT_BYTES = cython.declare(longlong, base.MAX_SEND_BYTES)
# A record's later headers are dropped once those before take this much memory.
_MAX_HEADERS_BYTES = cython.declare(longlong, base.POLL_BYTES)
# About what Python needs for a record or a header, beside its bytes.
_OBJECT_BYTES = cython.declare(longlong, 160)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _integer(at: p_uchar, size: cython.int) -> longlong:
    """Signed and big-endian."""
    value: ulonglong = cython.cast(cython.schar, at[0])
    index: cython.int
    for index in range(1, size):
        value = value << 8 | at[index]
    return value


@cython.final
@cython.cclass
class _Input:
    """The records of one batch, as they come out of its decompressor. Raises ValueError."""

    _chunks: Any
    _chunk: bytes
    _data: p_uchar
    _at: Py_ssize_t
    _end: Py_ssize_t
    _passed: longlong

    @cython.cfunc
    def open(self, chunk: bytes, start: Py_ssize_t, end: Py_ssize_t, later: Any) -> cython.int:
        self._chunk, self._at, self._end, self._chunks = chunk, start, end, later
        self._data = cython.cast(p_uchar, chunk)
        return 0

    @cython.cfunc
    def position(self) -> longlong:
        return self._passed + self._at

    @cython.cfunc
    def _refill(self) -> cython.int:
        for chunk in self._chunks:
            if chunk:
                self._passed += self._end
                return self.open(chunk, 0, len(chunk), self._chunks)
        raise ValueError("it ends before its last record does")

    @cython.cfunc
    @cython.inline
    def varint(self) -> longlong:
        value: ulonglong = 0
        byte: ulonglong
        shift: cython.int
        for shift in range(0, 64, 7):
            if self._at == self._end:
                self._refill()
            byte = self._data[self._at]
            self._at += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return ~(value >> 1) if value & 1 else value >> 1
        raise ValueError("a number in it is too long")

    @cython.cfunc
    @cython.inline
    def length(self, least: longlong, stop: longlong) -> longlong:
        """That of a field which must end by the position `stop`."""
        length: longlong = self.varint()
        if length < least or max(length, 0) > stop - self.position():
            raise ValueError("a length in it is impossible")
        return length

    @cython.cfunc
    def skip(self, count: longlong) -> cython.int:
        while count > self._end - self._at:
            count -= self._end - self._at
            self._refill()
        self._at += count
        return 0

    @cython.cfunc
    def read(self, count: longlong) -> bytes:
        start: Py_ssize_t = self._at
        if count <= self._end - start:
            self._at += count
            return self._data[start : self._at]
        pieces = [self.read(self._end - start)]
        count -= self._end - start
        while count:
            self._refill()
            pieces.append(self.read(min(count, self._end)))
            count -= self._at
        return b"".join(pieces)


@cython.final
@cython.cclass
class Decoder:
    """The committed records in one partition's part of a fetch response, from `offset` on.

    `aborted` gives the first offset and the producer of each aborted transaction in it.
    """

    #: The offset to fetch next, and the leader epoch of the one before it, or -1.
    next_offset = cython.declare(longlong, visibility="readonly")
    leader_epoch = cython.declare(longlong, visibility="readonly")
    is_exhausted = cython.declare(bint, visibility="readonly")
    #: It is exhausted because the batch at `next_offset` was damaged on disk or on its way.
    is_corrupt = cython.declare(bint, visibility="readonly")

    _partition: Any
    _data: bytes
    _view: Any
    _next_batch: Py_ssize_t
    _aborted: list
    _aborting: set
    _decompressor: Any
    _input: _Input
    _size: longlong  # of what the current `take` has gathered
    _last_time: longlong
    _last_time_object: Any  # most records can share it

    # The current batch
    _base_offset: longlong
    _stop: longlong
    _epoch: longlong
    _timestamp: longlong
    _has_one_timestamp: bint
    _left: longlong
    _unreadable: Any

    def __init__(
        self,
        partition: base.Partition,
        data: bytes,
        offset: longlong,
        aborted: Iterable[tuple[int, int]] = (),
    ) -> None:
        self._partition, self._data, self._view = partition, data, memoryview(data)
        self.next_offset, self.leader_epoch = offset, -1
        self._aborted, self._aborting = sorted(aborted, reverse=True), set()
        self._decompressor, self._input = Decompressor(), _Input()

    def take(self, limit: Py_ssize_t, room: longlong) -> Any:
        """The next records as a RecordBatch, or None if there are none.

        It ends at `limit` records, with the one that fills `room` bytes, or with its leader epoch.
        """
        offsets: list = []
        timestamps: list = []
        keys: list = []
        values: list = []
        headers: list = []
        epoch: longlong = -1
        self._size = 0
        while self._has_record():
            if offsets and (len(offsets) >= limit or self._size >= room or self._epoch != epoch):
                break
            if self._unreadable is None:
                try:
                    if not self._read_record(timestamps, keys, values, headers):
                        continue
                except ValueError as error:
                    # Its checksum is right, so every reader meets the same fault at this record.
                    self._unreadable = base.Unreadable(str(error))
                    self.next_offset = max(self.next_offset, self._base_offset)
                    self._left = self._stop - self.next_offset
                    continue
            else:
                timestamps.append(self._timestamp)
                keys.append(None)
                values.append(self._unreadable)
                headers.append(None)
                self._left -= 1
                self.next_offset += 1
            offsets.append(self.next_offset - 1)
            self._size += _OBJECT_BYTES
            self.leader_epoch = epoch = self._epoch
        if not offsets:
            return None
        return base.RecordBatch(
            self._partition[0],
            self._partition[1],
            offsets,
            keys,
            values,
            headers,
            timestamps[0] / 1000,
            timestamps,
            epoch if epoch >= 0 else None,
            self._size,
        )

    @cython.cfunc
    def _has_record(self) -> bint:
        while self._left <= 0 and not self.is_exhausted:
            # Compaction may have removed a batch's last records, or all of them.
            if self._stop > self.next_offset:
                self.next_offset, self.leader_epoch = self._stop, self._epoch
            self._open_next_batch()
        return not self.is_exhausted

    @cython.cfunc
    def _open_next_batch(self) -> cython.int:
        start: Py_ssize_t = self._next_batch
        header: p_uchar = cython.cast(p_uchar, self._data) + start
        available: Py_ssize_t = len(self._data) - start
        size: longlong = available + 1
        if available > _MAGIC:
            size = _LEADER_EPOCH + _integer(header + _LENGTH, 4)
        if size > available:  # a response may end in the middle of a batch, but not of its first
            self.is_exhausted, self.is_corrupt = True, start == 0 and available > 0
            return 0
        self._next_batch += size
        if size > _MAGIC and header[_MAGIC] < 2:
            batch = upgrade(self._view[start : start + size])
            is_intact = batch and self._open(batch, memoryview(batch), 0, len(batch))
        else:
            is_intact = self._open(self._data, self._view, start, start + size)
        if not is_intact:
            self.is_exhausted = self.is_corrupt = True
        return 0

    @cython.cfunc
    def _open(self, data: bytes, view: Any, start: Py_ssize_t, end: Py_ssize_t) -> bint:
        """False if the batch is corrupt."""
        header: p_uchar = cython.cast(p_uchar, data) + start
        if (
            end - start < _RECORDS
            or header[_MAGIC] != 2
            or not 0 <= _integer(header, 8) < _MAX_OFFSET
            or crc32c(view[start + _ATTRIBUTES : end]) != _integer(header + _CRC, 4) & 0xFFFFFFFF
        ):
            return False
        attributes: longlong = _integer(header + _ATTRIBUTES, 2)
        self._base_offset = _integer(header, 8)
        self._stop = self._base_offset + _integer(header + _LAST_OFFSET_DELTA, 4) + 1
        self._epoch = _integer(header + _LEADER_EPOCH, 4)
        self._has_one_timestamp = attributes & _LOG_APPEND_TIME != 0
        self._timestamp = _integer(
            header + (_MAX_TIMESTAMP if self._has_one_timestamp else _BASE_TIMESTAMP), 8
        )
        self._left, self._unreadable = _integer(header + _COUNT, 4), None
        if self._is_hidden(attributes, _integer(header + _PRODUCER_ID, 8)):
            self._left = 0
        elif attributes & _CODEC:
            chunks = self._decompressor.chunks(attributes & _CODEC, view[start + _RECORDS : end])
            self._input.open(b"", 0, 0, chunks)
        else:
            self._input.open(data, start + _RECORDS, end, ())
        return True

    @cython.cfunc
    def _is_hidden(self, attributes: longlong, producer: longlong) -> bint:
        """Whether the current batch is a transaction's marker, or part of an aborted one."""
        if not attributes & (_TRANSACTIONAL | _CONTROL):
            return False
        while self._aborted and self._aborted[len(self._aborted) - 1][0] < self._stop:
            self._aborting.add(self._aborted.pop()[1])
        if attributes & _CONTROL:
            # Any marker ends its producer's transaction, so one that is empty need not be read.
            self._aborting.discard(producer)
            return True
        return producer in self._aborting

    @cython.cfunc
    def _read_record(self, timestamps: list, keys: list, values: list, headers: list) -> bint:
        """False if it lies before the offset that was asked for."""
        source: _Input = self._input
        size_before: longlong = self._size
        stop: longlong = source.length(1, source.position() + _MAX_LENGTH)
        stop += source.position()
        source.skip(1)  # attributes, of which none is in use
        delay: ulonglong = source.varint()
        delta: longlong = source.varint()
        if not 0 <= delta < self._stop - self._base_offset or source.position() > stop:
            raise ValueError("an offset in it is impossible")
        key = self._read_field(stop, _KEPT_BYTES)
        value = self._read_field(stop, _MAX_VALUE_BYTES)
        own_headers = self._read_headers(stop)
        source.skip(stop - source.position())
        self._left -= 1
        # Only now, so that a fault is met wherever in the batch reading starts.
        if self._base_offset + delta < self.next_offset:
            self._size = size_before
            return False
        timestamp: longlong = self._timestamp + (0 if self._has_one_timestamp else delay)
        if timestamp != self._last_time or self._last_time_object is None:
            self._last_time, self._last_time_object = timestamp, timestamp
        timestamps.append(self._last_time_object)
        keys.append(key)
        values.append(value)
        headers.append(own_headers)
        self.next_offset = self._base_offset + delta + 1
        return True

    @cython.cfunc
    def _read_field(self, stop: longlong, most: longlong) -> Any:
        length: longlong = self._input.length(-1, stop)
        if length < 0:
            return None
        if length <= most:
            self._size += length
            return self._input.read(length)
        self._size += _KEPT_BYTES
        field = base.Oversized(self._input.read(_KEPT_BYTES), length)
        self._input.skip(length - _KEPT_BYTES)
        return field

    @cython.cfunc
    def _read_headers(self, stop: longlong) -> Any:
        count: longlong = self._input.length(0, stop)
        if not count:
            return None
        headers = []
        most: longlong = self._size + _MAX_HEADERS_BYTES
        while count and self._size < most:
            name = self._read_field(stop, _KEPT_BYTES) or b""
            headers.append((name.decode("utf-8", "replace"), self._read_field(stop, _KEPT_BYTES)))
            self._size += _OBJECT_BYTES
            count -= 1
        return headers
