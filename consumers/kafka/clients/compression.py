"""Kafka's codecs. Decompression gives chunks, since one megabyte can inflate to gigabytes."""

import zlib
from collections.abc import Iterator
from functools import cached_property

import cython
import lz4.frame
import snappy
import zstandard
from cython import Py_ssize_t, longlong, p_uchar
from kafka.codec import lz4_encode, snappy_encode

_GZIP, _SNAPPY, _LZ4, _ZSTD = 1, 2, 3, 4
_CHUNK_BYTES = 64 * 1024
_GZIP_WINDOW = 16 + zlib.MAX_WBITS
# zlib copies whatever input it leaves, so it is fed a little at a time. It inflates 1,032 times.
_GZIP_INPUT_BYTES = 4096
# Java frames snappy in blocks. librdkafka writes one bare block for the whole batch.
_XERIAL_MAGIC = b"\x82SNAPPY\x00"
_XERIAL_HEADER_BYTES = 16
# A snappy block cannot be streamed. A larger one is cut where its compressor started afresh.
_SNAPPY_BLOCK_BYTES = 64 * 1024 * 1024
_SNAPPY_FRAGMENT_BYTES = cython.declare(longlong, 64 * 1024)

# The lz4 package raises RuntimeError.
_ERRORS = (zlib.error, snappy.UncompressError, RuntimeError, zstandard.ZstdError)


def compress(codec: int, data: bytes) -> bytes:
    if codec == _GZIP:
        return zlib.compress(data, wbits=_GZIP_WINDOW)
    return {_SNAPPY: snappy_encode, _LZ4: lz4_encode, _ZSTD: zstandard.compress}[codec](data)


class Decompressor:
    """For one batch at a time."""

    def chunks(self, codec: int, data: memoryview) -> Iterator[bytes]:
        """Raises ValueError if the data is invalid. If it is cut short, so are the chunks."""
        try:
            if codec == _GZIP:
                yield from _gzip(data)
            elif codec == _SNAPPY:
                yield from _snappy(data)
            elif codec == _LZ4:
                yield from _lz4(data)
            elif codec == _ZSTD:
                reader = self._zstd.stream_reader(data, read_across_frames=True)
                while chunk := reader.read(_CHUNK_BYTES):
                    yield chunk
            else:
                raise ValueError(f"compression type {codec} is unknown")
        except _ERRORS as error:
            raise ValueError("it cannot be decompressed") from error

    @cached_property
    def _zstd(self) -> zstandard.ZstdDecompressor:
        return zstandard.ZstdDecompressor()


def _gzip(data: memoryview) -> Iterator[bytes]:
    while data:
        member = zlib.decompressobj(_GZIP_WINDOW)
        while data and not member.eof:
            fed = data[:_GZIP_INPUT_BYTES]
            yield member.decompress(fed)
            data = data[len(fed) - len(member.unused_data) :]


def _lz4(data: memoryview) -> Iterator[bytes]:
    context = lz4.frame.create_decompression_context()
    while True:
        chunk, used, _ = lz4.frame.decompress_chunk(context, data, _CHUNK_BYTES)
        if not chunk and not used:
            return
        yield chunk
        data = data[used:]


def _snappy(data: memoryview) -> Iterator[bytes]:
    if data[: len(_XERIAL_MAGIC)] != _XERIAL_MAGIC:
        yield from _snappy_block(data)
        return
    data = data[_XERIAL_HEADER_BYTES:]
    while data:
        end = 4 + int.from_bytes(data[:4], "big")
        yield from _snappy_block(data[4:end])
        data = data[end:]


def _snappy_block(block: memoryview) -> Iterator[bytes]:
    size = start = 0
    for byte in block[:5]:  # its inflated size, as a varint
        size |= (byte & 0x7F) << (7 * start)
        start += 1
        if byte < 0x80:
            break
    if size <= _SNAPPY_BLOCK_BYTES:
        yield snappy.decompress(bytes(block))
        return
    whole = bytes(block)
    while start < len(block):
        end, size = _snappy_fragment(whole, start)
        if size > _SNAPPY_BLOCK_BYTES:
            raise ValueError("a snappy block is too large")
        preamble = bytes([size >> shift & 0x7F | 0x80 for shift in (0, 7, 14, 21)]) + b"\0"
        yield snappy.decompress(preamble + block[start:end])
        start = end


def _snappy_fragment(whole: bytes, at: Py_ssize_t) -> tuple[int, int]:
    """Where the fragment that starts at `at` ends, and its inflated size."""
    size: longlong = 0
    length: longlong
    tag: cython.int
    index: cython.int
    block: p_uchar = cython.cast(p_uchar, whole)
    end: Py_ssize_t = len(whole)
    while at < end and (size == 0 or size % _SNAPPY_FRAGMENT_BYTES):
        tag = block[at]
        at += 1
        length = (tag >> 2) + 1
        if tag & 3 == 0:  # a literal, whose length may follow in up to four bytes
            if length > 60:
                length = 1
                for index in range(min((tag >> 2) - 59, end - at)):
                    length += cython.cast(longlong, block[at]) << (8 * index)
                    at += 1
            at += length
        else:  # a copy, whose distance follows in one, two or four bytes
            at += 1 << ((tag & 3) - 1)
            if tag & 3 == 1:
                length = (tag >> 2 & 7) + 4
        size += length
    return at, size
