"""No record stops a worker or fills its memory."""

import contextlib
import gc
import json
import struct
import tracemalloc
import zlib

import lz4.frame
import pytest
import zstandard
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from kafka import KafkaAdminClient

from streamnb.consumers.kafka.clients import reader
from streamnb.consumers.kafka.clients.base import POLL_BYTES
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.worker.outbox import Answers, Outbox
from tests.kafka.clients import batches
from tests.kafka.clients.batches import CODECS, batch, record
from tests.kafka.clients.reading import cluster_of, column, member_of, poll_for
from tests.kafka.processes import wait_for

both_clients = pytest.mark.both_clients

MIB = 1024 * 1024
EVENT = b'{"text": "w1"}'
# Padded with what the JSON parser passes quickly.
LARGE_EVENT = EVENT + b" " * 900_000


@pytest.fixture
def append(stream, broker):
    """Appends a batch that no client would write to partition 0 of a topic."""
    with KafkaAdminClient(bootstrap_servers=broker.address) as admin:

        def append(topic, data):
            first = batches.produce_bytes(admin, topic, data)
            (count,) = struct.unpack_from(">i", data, 57)
            stream.inputs.update((topic, 0, first + number) for number in range(count))

        yield append


@pytest.mark.parametrize("codec", CODECS)
def test_it_reads_what_librdkafka_writes(stream, codec):
    partition = stream.topics.events, 0
    stream.create(partition[0], retention_ms=-1)
    producer = stream.producer(**{"compression.type": codec, "linger.ms": 100})
    fields = st.none() | st.builds(bytes.__mul__, st.binary(max_size=9), st.integers(0, 10_000))
    names = st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=9)
    headers = st.lists(st.tuples(names, fields), min_size=1, max_size=3) | st.none()

    @settings(max_examples=20, suppress_health_check=list(HealthCheck))
    @given(st.lists(st.tuples(st.integers(1, 2**40), fields, fields, headers), min_size=1))
    def check(rows):
        start = cluster.ends([partition])[partition]
        for time, key, value, own in rows:
            producer.produce(partition[0], value, key, timestamp=time, headers=own or [])
        assert producer.flush(60) == 0
        read = list(cluster.read({partition: range(start, start + len(rows))}))
        columns = (column(read, name) for name in ("timestamps", "keys", "values", "headers"))
        assert list(zip(*columns, strict=True)) == rows

    with cluster_of(stream) as cluster:
        check()


@both_clients
def test_whatever_its_headers_a_record_is_answered(stream, append):
    trace = b"traceparent", b"00-1"
    kinds = [
        [(b"x-caf\xe9", b"1"), trace],
        [(b"x-b3-\xff\0", b"1"), (b"", b""), (b"baggage", None), trace],
        [(b"n%d" % number, b"") for number in range(40_000)] + [trace],
        [(b"b3", b"1")] * 20_000,
        [(b"b3", b"")] * 1_000_000,
        [(b"baggage", b"x" * 2 * MIB)],
        [(b"baggage" * MIB, b"1")],
        [(b"other", b"x" * 20 * MIB), trace],
    ]
    label = json.dumps({"text": "w1", "label": "ham"}).encode()
    worker = stream.run()
    for topic, value in (stream.topics.events, EVENT), (stream.topics.labels, label):
        for headers in kinds:
            body = record(0, value, b"key", headers) + record(1, b"not JSON", None, headers)
            append(topic, batch(zstandard.compress(body), 2, attributes=CODECS["zstd"]))
    stream.settle()
    assert not stream.unanswered()
    assert stream.export().n_learned == len(kinds)
    traced = [each.headers() for each in stream.records(stream.topics.predictions)]
    assert traced.count([("traceparent", b"00-1")]) == 6
    worker.stop()


@both_clients
def test_an_empty_control_batch_in_a_compacted_topic(stream, broker):
    topic = stream.topics.events
    eager = {"segment_ms": 100, "delete_retention_ms": 0, "min_cleanable_dirty_ratio": 0}
    stream.create(topic, cleanup_policy="compact", **eager)
    config = {"transactional.id": stream.name}
    crashed, restarted = stream.producer(**config), stream.producer(**config)
    crashed.init_transactions()
    crashed.begin_transaction()
    stream.produce(topic, [(b"aborted", EVENT)], crashed)
    restarted.init_transactions()

    def marker_is_empty():
        stream.send(topic, [{"id": "filler", "text": "w1"}])  # closes a segment
        log = broker.segments(topic)[0].read_bytes()
        attributes, count = struct.unpack_from(">21xh34xi", log.ljust(61, b"\0"))
        return attributes & batches.CONTROL and count == 0

    wait_for(marker_is_empty, "compaction", pause=0.3)
    worker = stream.run()
    assert stream.ask(text="w1")
    assert all(each.key() != b"aborted" for each in stream.records(stream.topics.predictions))
    worker.stop()


def damage(broker, topic, change):
    """Changes the only batch in a log, under the running broker."""
    with broker.segments(topic)[0].open("r+b") as log:
        changed = change(log.read())
        log.seek(0)
        log.write(changed)


@both_clients
def test_a_batch_that_cannot_be_decompressed_gets_error_records(stream, broker, append):
    stream.create(stream.topics.events)
    append(stream.topics.events, batches.plain([EVENT] * 3))
    damage(broker, stream.topics.events, lambda log: batch(log[61:], 3, attributes=CODECS["zstd"]))
    stream.send_events(2)
    stream.run()
    stream.settle()
    assert len(stream.predictions()) == 2
    assert [(each["source_offset"], each["detail"]) for each in stream.errors()] == [
        (offset, "the record's batch is invalid: it cannot be decompressed") for offset in "012"
    ]


@both_clients
def test_a_batch_that_keeps_failing_its_checksum_is_named(stream, broker, append):
    stream.create(stream.topics.events)
    append(stream.topics.events, batches.plain([EVENT] * 3))
    damage(broker, stream.topics.events, lambda log: log.replace(b"w1", b"w2", 1))
    place = f"offset 0 in partition 0 of {stream.topics.events}"
    assert f"{place} fail their checksum" in stream.start().error()
    stream.remove_records(stream.topics.events)  # as it advises
    stream.run()
    assert stream.ask(text="w1")


@both_clients
def test_polls_and_the_outbox_are_bounded_in_bytes(stream):
    partitions = [(stream.topics.events, number) for number in range(3)]
    stream.create(stream.topics.events, 3)
    for name in stream.topics.predictions, stream.topics.errors:
        stream.create(name)
    producer = stream.producer(**{"compression.type": "zstd"})
    records = [(b"%d" % number, LARGE_EVENT) for number in range(90)]
    stream.produce(stream.topics.events, records, producer)
    most = POLL_BYTES // len(LARGE_EVENT) + 1
    with member_of(stream) as consumer, cluster_of(stream) as cluster:
        polled = poll_for(consumer, 1)
        while sum(map(len, polled)) < len(records):
            latest = consumer.poll(0.1)
            assert sum(map(len, latest)) <= most
            polled += latest
        read = list(cluster.read({each: cluster.span(each) for each in partitions}))
        assert max(map(len, read)) == most and sum(map(len, read)) == len(records)

        outbox, fullness = Outbox(cluster, stream.topics), []
        for each in polled:
            outbox.publish(each, Answers(list(range(len(each))), [b"0"] * len(each), []))
            fullness.append(outbox.is_full)
        outbox.flush()
        assert (fullness[0], fullness[-1], outbox.is_full) == (False, True, False)
        outbox.close()


def streamed(codec, pieces):
    if codec == "lz4":
        compressor = lz4.frame.LZ4FrameCompressor(block_linked=False)
        return b"".join([compressor.begin(), *map(compressor.compress, pieces), compressor.flush()])
    if codec == "gzip":
        compressor = zlib.compressobj(1, wbits=31)
    else:
        compressor = zstandard.ZstdCompressor().compressobj()
    return b"".join([*map(compressor.compress, pieces), compressor.flush()])


@both_clients
def test_a_worker_stays_small_on_batches_that_inflate_to_540_megabytes_each(stream, append):
    topic = stream.topics.events
    stream.create(topic, max_message_bytes=20 * MIB)
    for codec in "gzip", "lz4", "zstd":
        body = streamed(codec, (record(number, LARGE_EVENT) for number in range(600)))
        append(topic, batch(body, 600, attributes=CODECS[codec]))
    huge = zstandard.compress(record(0, b" " * 200 * MIB + EVENT))
    append(topic, batch(huge, 1, attributes=CODECS["zstd"]))
    worker = stream.run()
    stream.settle()
    assert len(stream.predictions()) == 1800
    (error,) = stream.errors()
    assert (error["reason"], error["truncated"]) == ("too_large", "true")
    assert f"{200 * MIB + len(EVENT):,} bytes" in error["detail"]
    assert worker.megabytes("VmHWM") < 400


def test_polls_that_time_out_keep_no_records_in_memory(stream, monkeypatch):
    stream.create(topic := stream.topics.labels)
    stream.produce(topic, [(None, bytes(500_000))] * 300)
    monkeypatch.setattr(reader, "_POLL", 0.0005)  # every fetch takes longer, as on a slow network
    with contextlib.closing(Cluster(stream.connection, stream.topics.group)) as cluster:
        gc.disable()  # a worker collects only rarely
        tracemalloc.start()
        try:
            assert sum(map(len, cluster.read({(topic, 0): range(300)}))) == 300
            assert tracemalloc.get_traced_memory()[0] < 4 * POLL_BYTES
        finally:
            tracemalloc.stop()
            gc.enable()
