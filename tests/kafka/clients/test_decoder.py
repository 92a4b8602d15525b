"""The decoder, on bytes that clients wrote and on bytes that none would."""

import gzip
import random
import struct
import tracemalloc

import pytest
import snappy
from hypothesis import given, settings
from hypothesis import strategies as st
from kafka import codec as kafka_codec

from streamnb.consumers.kafka.clients.base import POLL_BYTES, Oversized, Unreadable
from streamnb.consumers.kafka.clients.decoder import Decoder
from streamnb.consumers.records.formats.json import MAX_MESSAGE_BYTES
from tests.kafka.clients.batches import (
    CODECS,
    CONTROL,
    LOG_APPEND_TIME,
    PARTITION,
    TIME,
    TRANSACTIONAL,
    batch,
    by_kafka_python,
    field,
    plain,
    polls,
    record,
    rows,
    rows_of,
    varint,
)
from tests.kafka.clients.reading import column

MIB = 1024 * 1024
COMPRESSORS = {
    "none": (0, bytes),
    "gzip": (1, lambda data: gzip.compress(data, 1)),
    "framed snappy": (2, kafka_codec.snappy_encode),
    "bare snappy": (2, snappy.compress),
    "lz4": (3, kafka_codec.lz4_encode),
    "zstd": (4, kafka_codec.zstd_encode),
}
COMPRESSED = list(COMPRESSORS)[1:]


def compressed(name, body, count, **options):
    codec, compress = COMPRESSORS[name]
    return batch(compress(body), count, attributes=codec, **options)


@pytest.mark.parametrize("codec", CODECS)
@given(st.lists(rows, min_size=1, max_size=3), st.integers(0, 2**40), st.data())
def test_it_reads_what_kafka_python_writes(codec, groups, first, data):
    written, everything = b"", []
    for group in groups:
        written += by_kafka_python(group, codec, first + len(everything))
        everything += group
    skipped = data.draw(st.integers(0, len(everything)))
    limit = data.draw(st.integers(1, 8))
    cut_short = written[: data.draw(st.integers(0, 60))]
    batches = list(polls(written + cut_short, first + skipped, limit=limit))
    assert rows_of(batches) == everything[skipped:]
    assert column(batches, "offsets") == list(range(first + skipped, first + len(everything)))
    assert all(len(each) <= limit for each in batches)


@pytest.mark.parametrize(
    ("magic", "codec"), [(0, "gzip"), (0, "snappy"), (1, "gzip"), (1, "snappy"), (1, "lz4")]
)
def test_the_formats_before_kafka_0_11(magic, codec):
    old = [(TIME + n, None if n else b"key", b"%d" % n * 200, []) for n in range(4)]
    data = by_kafka_python(old[:1], "none", 10, magic) + by_kafka_python(old[1:], codec, 11, magic)
    batches = list(polls(data + plain([b"new"], offset=14, epoch=2)))
    assert [(list(each.offsets), each.leader_epoch) for each in batches] == [
        ([10, 11, 12, 13], None),
        ([14], 2),
    ]
    assert rows_of(batches[:1]) == [(time if magic else -1, *rest) for time, *rest in old]
    damaged = Decoder(PARTITION, data[:-1] + bytes([data[-1] ^ 1]), 0)
    assert (len(damaged.take(9, POLL_BYTES)), damaged.is_corrupt) == (1, True)


@pytest.mark.parametrize("name", ["gzip", "lz4", "zstd"])
def test_several_frames_in_one_batch(name):
    codec, compress = COMPRESSORS[name]
    body = record(0, b"first") + record(1, b"second")
    data = batch(compress(body[:7]) + compress(body[7:]), 2, attributes=codec)
    assert column(polls(data), "values") == [b"first", b"second"]


def test_a_batch_ends_with_its_leader_epoch():
    data = b"".join(plain([b""], offset=n, epoch=epoch) for n, epoch in enumerate([1, 1, 4]))
    assert [(len(each), each[:1].leader_epoch) for each in polls(data)] == [(2, 1), (1, 4)]


def test_the_brokers_time_replaces_the_producers():
    data = plain([b""] * 3, attributes=LOG_APPEND_TIME)
    assert column(polls(data), "timestamps") == [TIME + 2] * 3


def test_aborted_transactions_and_markers_are_passed_over():
    def written(offset, producer):
        return plain([b"data"], offset=offset, producer=producer, attributes=TRANSACTIONAL)

    def marker(offset, producer, body):
        options = {"offset": offset, "producer": producer, "attributes": TRANSACTIONAL | CONTROL}
        return batch(body, 1 if body else 0, span=1, **options)

    abort, commit = (record(0, bytes(6), struct.pack(">hh", 0, kind)) for kind in (0, 1))
    data = [written(0, 7), marker(1, 7, commit), written(2, 7), written(3, 8), marker(4, 7, abort)]
    data += [written(5, 7), marker(6, 8, commit), marker(7, 9, b""), written(8, 8)]
    data += [marker(9, 8, b""), written(10, 8), marker(11, 7, commit), marker(12, 8, b"")]
    decoder = Decoder(PARTITION, b"".join(data), 0, [(8, 8), (2, 7)])
    assert decoder.take(100, POLL_BYTES).offsets == [0, 3, 5, 10]
    assert (decoder.next_offset, decoder.is_exhausted) == (13, True)


def test_what_compaction_has_removed_is_passed_over():
    data = batch(record(2, b"kept"), 1, span=5) + batch(b"", 0, offset=5, span=4)
    decoder = Decoder(PARTITION, data, 0)
    assert (decoder.take(1, POLL_BYTES).offsets, decoder.next_offset) == ([2], 9)


def test_headers_of_any_bytes():
    data = batch(record(0, b"v", headers=[(b"x-caf\xe9", b"1"), (b"", None)]), 1)
    assert column(polls(data), "headers") == [[("x-caf\ufffd", b"1"), ("", None)]]


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", COMPRESSED)
@pytest.mark.slow
def test_one_batch_that_inflates_is_read_a_poll_at_a_time(name):
    value = b"spam and ham " * 70_000
    data = compressed(name, b"".join(record(n, value) for n in range(200)), 200)

    def read():
        sizes = [each.values.count(value) * len(value) for each in polls(data)]
        assert sum(sizes) == 200 * len(value) and max(sizes) < POLL_BYTES + len(value)

    assert peak_bytes(read) < len(data) + 32 * MIB


@pytest.mark.parametrize("name", COMPRESSED)
@pytest.mark.slow
def test_a_record_past_the_limit_is_not_held(name):
    huge = b"x" * (MAX_MESSAGE_BYTES + 1)
    data = compressed(name, record(0, huge, huge, [(b"baggage", huge)]) + record(1, b"next"), 2)
    batches = []
    assert peak_bytes(lambda: batches.extend(polls(data))) < len(data) + 32 * MIB
    (_, key, value, [(_, header)]), following = rows_of(batches)
    for part in key, value, header:
        assert isinstance(part, Oversized) and (len(part), part[:3]) == (len(huge), b"xxx")
    assert following[2] == b"next"


def test_a_value_at_the_limit_is_whole():
    value = b"x" * MAX_MESSAGE_BYTES
    assert column(polls(compressed("zstd", record(0, value), 1)), "values") == [value]


def test_a_large_bare_snappy_block_of_mixed_content():
    rng = random.Random(0)
    values = [rng.randbytes(rng.choice([3, 70, 300, 70_000])) * 9 for _ in range(500)]
    body = b"".join(map(record, range(500), values, strict=False))
    assert len(body) > 64 * MIB
    assert column(polls(compressed("bare snappy", body, 500)), "values") == values


def test_millions_of_headers_are_not_all_kept():
    count = 5_000_000
    first = field(b"\0\0\0" + field(None) + field(b"v") + varint(count) + b"\0\0" * count)
    data, batches = compressed("zstd", first + record(1, b"next"), 2), []
    assert peak_bytes(lambda: batches.extend(polls(data))) < 2 * POLL_BYTES
    assert column(batches, "values") == [b"v", b"next"]
    assert len(batches[0].headers[0]) > 50_000


@pytest.mark.parametrize("codec", range(1, 8))
def test_a_batch_that_cannot_be_decompressed_gives_an_unreadable_value_at_each_offset(codec):
    data = batch(b"\xff" * 40, 3, offset=5, attributes=codec) + plain([b"next"], offset=8)
    batches = list(polls(data, limit=2))
    assert column(batches, "offsets") == [5, 6, 7, 8]
    assert list(map(type, column(batches, "values"))) == [Unreadable] * 3 + [bytes]


@pytest.mark.parametrize("start", range(4))
def test_an_invalid_record_spoils_the_same_offsets_wherever_reading_starts(start):
    lies_about_its_key = field(b"\0\0" + varint(1) + varint(1000))
    data = batch(record(0, b"a") + lies_about_its_key + record(2, b"c") + record(3, b"d"), 4)
    expected = [b"a", b"", b"", b""]
    assert column(polls(data, start), "values") == expected[start:]


def test_a_flipped_bit_is_noticed_and_nothing_is_passed_over():
    whole, second = plain([b"a", b"b"]), plain([b"c"], offset=2)
    for position in range(16, len(second)):  # the checksum does not cover what comes before
        damaged = bytearray(second)
        damaged[position] ^= 2
        decoder = Decoder(PARTITION, whole + damaged + plain([b"d"], offset=3), 0)
        assert decoder.take(100, POLL_BYTES).values == [b"a", b"b"]
        assert (decoder.is_corrupt, decoder.next_offset) == (True, 2)


def assert_orderly(data):
    """Whatever the bytes, it raises nothing and gives whole rows in order."""
    decoder, last = Decoder(PARTITION, data, 0, [(0, 7)]), -1
    for _ in range(20):
        if not (taken := decoder.take(50, POLL_BYTES)):
            assert decoder.is_exhausted
            return
        assert len(rows_of([taken])) == len(taken) <= 50
        assert last < taken.start and taken.offsets == sorted(set(taken.offsets))
        last = taken.offsets[-1]
        assert last < decoder.next_offset


@pytest.mark.parametrize("name", COMPRESSORS)
@settings(max_examples=10)
@given(st.randoms(use_true_random=False, note_method_calls=False))
def test_fuzzed_batches(name, seeded):
    rng = random.Random(seeded.random())
    codec, compress = COMPRESSORS[name]
    body = b"".join(record(n, b"value" * n, b"key", [(b"name", b"text")] * n) for n in range(4))

    def mutated(data):
        data = bytearray(data)
        for _ in range(rng.randrange(3)):
            at = rng.randrange(len(data))
            data[at : at + rng.randrange(3)] = rng.choice([b"\xff" * 10, b"\0", rng.randbytes(2)])
        return bytes(data)

    for _ in range(300):
        attributes = codec | rng.choice([0, 0, LOG_APPEND_TIME, TRANSACTIONAL, CONTROL])
        count, span = rng.choice([4, 4, -1, 2**31 - 1]), rng.choice([4, 4, -5, 2**31])
        packed = mutated(compress(mutated(body)))
        assert_orderly(mutated(batch(packed, count, span=span, attributes=attributes) * 2))
