"""Record batches as bytes: written by kafka-python, or by hand where no client would write them."""

import struct
import time

from crc32c import crc32c
from hypothesis import strategies as st
from kafka.protocol.producer import ProduceRequest
from kafka.record.memory_records import MemoryRecordsBuilder
from kafka.record.util import encode_varint

from streamnb.consumers.kafka.clients.base import POLL_BYTES, POLL_RECORDS
from streamnb.consumers.kafka.clients.decoder import Decoder
from tests.kafka.clients.reading import column

CODECS = {"none": 0, "gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4}
LOG_APPEND_TIME, TRANSACTIONAL, CONTROL = 0x08, 0x10, 0x20
PARTITION = "topic", 3
TIME = int(time.time()) * 1000  # a broker's retention would remove older records
# Around the sizes at which a length takes another byte.
SIZES = [0, 1, 5, 57, 63, 64, 65, 8185, 8191, 8192, 40_000]

# Some are long enough to straddle the decompressors' chunks.
fields = st.none() | st.binary() | st.builds(bytes.__mul__, st.binary(), st.integers(0, 20_000))
headers = st.lists(st.tuples(st.text(), fields), max_size=3)
rows = st.lists(st.tuples(st.integers(0, 2**45), fields, fields, headers), min_size=1, max_size=6)


def rows_of(batches):
    names = "timestamps", "keys", "values", "headers"
    found = zip(*(column(batches, name) for name in names), strict=True)
    return [(time, key, value, own or []) for time, key, value, own in found]


def random_rows(rng, count):
    def field():
        size = rng.choice([None, *SIZES])
        return None if size is None else (rng.randbytes(7) * size)[:size]

    def headers():
        return [(rng.choice(["", "b3", "caf\xe9" * 20]), field()) for _ in range(rng.randrange(3))]

    return [(TIME + rng.randint(-9000, 9000), field(), field(), headers()) for _ in range(count)]


def by_kafka_python(rows, codec="none", offset=0, magic=2):
    """Rows are (timestamp, key, value, headers)."""
    builder = MemoryRecordsBuilder(magic, CODECS[codec], 2**30, offset=0 if magic else offset)
    for row in rows:
        builder.append(*row)
    builder.close()
    data = builder.buffer()
    if magic == 1:  # a broker gives a compressed message set the offset of its last message
        offset += len(rows) - 1
    return struct.pack(">q", offset) + data[8:]


def varint(number):
    encoded = bytearray()
    encode_varint(number, encoded.append)
    return bytes(encoded)


def field(data):
    return varint(-1) if data is None else varint(len(data)) + data


def record(delta, value, key=None, headers=()):
    """The names of the headers are bytes."""
    parts = [b"\0", varint(delta), varint(delta), field(key), field(value), varint(len(headers))]
    return field(b"".join(parts + [field(name) + field(text) for name, text in headers]))


def batch(body, count, *, offset=0, span=None, attributes=0, epoch=0, producer=-1):
    """`body` holds the records, compressed as `attributes` says. They cover `span` offsets."""
    last = (span or count) - 1
    checked = struct.pack(">hiqqqhii", attributes, last, TIME, TIME + last, producer, -1, -1, count)
    checked += body
    return struct.pack(">qiibI", offset, len(checked) + 9, epoch, 2, crc32c(checked)) + checked


def plain(values, **options):
    return batch(
        b"".join(map(record, range(len(values)), values, strict=True)), len(values), **options
    )


def polls(data, offset=0, aborted=(), limit=POLL_RECORDS):
    decoder = Decoder(PARTITION, data, offset, aborted)
    while taken := decoder.take(limit, POLL_BYTES):
        yield taken
    assert decoder.is_exhausted and not decoder.is_corrupt


def produce_bytes(admin, topic, data):
    """Append a batch, exactly as it is, to partition 0 on a cluster of one broker."""
    topic_type = ProduceRequest.TopicProduceData
    partition = topic_type.PartitionProduceData(index=0, records=data)
    topics = [topic_type(name=topic, partition_data=[partition])]
    request = ProduceRequest(acks=-1, timeout_ms=60_000, topic_data=topics, max_version=9)
    response = admin._manager.run(admin._manager.send, request, None, 120_000)
    (answer,) = response.responses[0].partition_responses
    assert not answer.error_code, answer
    return answer.base_offset
