"""The encoder, beside the bytes that other clients write and read."""

import os
import random
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from kafka.record import MemoryRecords

from streamnb.consumers.kafka.clients.base import Oversized
from streamnb.consumers.kafka.clients.encoder import Encoder
from tests.kafka.clients.batches import (
    CODECS,
    TIME,
    by_kafka_python,
    polls,
    random_rows,
    rows,
    rows_of,
)


def encoded(rows, codec="none", producer=None, offset=0):
    """Rows are (timestamp, key, value, headers)."""
    encoder = Encoder(CODECS[codec], 2**30)
    for time, *record in rows:
        assert encoder.extend(record, iter(()), time) is None
    if producer:
        encoder.set_producer_state(*producer)
    encoder.close()
    return struct.pack(">q", offset) + encoder.buffer()[8:]


@given(rows)
def test_it_writes_the_bytes_that_kafka_python_does(rows):
    ours, theirs = encoded(rows), by_kafka_python(rows)
    assert (ours[:12], ours[16:]) == (theirs[:12], theirs[16:])  # the broker sets the leader epoch


@pytest.mark.parametrize("codec", CODECS)
def test_kafka_python_reads_it(codec):
    rows = random_rows(random.Random(0), 70)
    (batch,) = MemoryRecords(encoded(rows, codec))
    assert batch.validate_crc() and batch.compression_type == CODECS[codec]
    assert [(each.timestamp, each.key, each.value, each.headers) for each in batch] == rows


@pytest.mark.slow
def test_the_java_client_reads_it_and_we_read_what_that_writes(kafka_jars):
    if not shutil.which("javac"):
        pytest.skip("this needs a Java compiler, and `javac` is not on PATH")
    rng, written, everything = random.Random(0), [], []
    for codec in CODECS:
        for count, producer in (1, None), (9, (7, 0, 0, False)), (70, (2**40, 300, 2**30, True)):
            rows = random_rows(rng, count)
            written.append(encoded(rows, codec, producer, len(everything)))
            everything += rows
    program = ["java", "-cp", kafka_jars / "*", Path(__file__).with_name("Rewrite.java")]
    unsanitized = os.environ | {"LD_PRELOAD": ""}
    by_java = subprocess.check_output(program, input=b"".join(written), env=unsanitized)
    assert by_java.startswith(b"".join(written[:3]))  # those without compression
    assert rows_of(list(polls(by_java))) == everything


@pytest.mark.parametrize("codec", CODECS)
def test_fuzzed_records_fill_batches_up_to_the_limit(codec):
    rng = random.Random(codec)
    for _ in range(60):
        records = [row[1:] for row in random_rows(rng, rng.choice([1, 3, 70]))]
        limit, later, read = rng.choice([0, 70, 9000, 100_000, 2**20]), iter(records), []
        record = next(later)
        while record:
            encoder = Encoder(CODECS[codec], limit)
            record = encoder.extend(record, later, TIME)
            size, count = encoder.size_in_bytes(), encoder.next_offset()
            assert size <= limit or count == 1
            if record:
                one_more = [(TIME, *each) for each in records[len(read) :][: count + 1]]
                assert len(encoded(one_more)) > limit
            encoder.close()
            assert encoder.size_in_bytes() == len(encoder.buffer()) <= size
            read += [row[1:] for row in rows_of(list(polls(bytes(encoder.buffer()))))]
        assert read == records


@pytest.mark.parametrize(
    "bad",
    [
        ("key", b"", None),
        (None, Oversized(b"start", 2**30), None),
        (None, b"", [("name", "text")]),
        (None, b"", [("\ud800", b"")]),
        (None, b""),
    ],
)
def test_a_bad_record_leaves_the_batch_whole(bad):
    encoder = Encoder(0, 1000)
    with pytest.raises((TypeError, ValueError)):
        encoder.extend((b"key", b"value", None), iter([bad]), TIME)
    encoder.close()
    assert encoder.buffer() == encoded([(TIME, b"key", b"value", None)])


def test_a_batch_that_was_sent_never_changes():
    encoder, record = Encoder(CODECS["zstd"], 10_000), (None, b"value" * 100, None)
    encoder.extend(record, iter(()), TIME)
    encoder.set_producer_state(7, 1, 20, False)
    encoder.close()
    sent = bytes(encoder.buffer())
    assert encoder.extend(record, iter(()), TIME) is record and encoder.is_full()
    with pytest.raises(RuntimeError):
        encoder.set_producer_state(7, 2, 0, False)
    encoder.close()
    assert encoder.buffer() == sent
