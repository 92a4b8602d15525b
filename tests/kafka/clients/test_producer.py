"""Whole batches through kafka-python's producer, to a real broker, and read by librdkafka."""

import contextlib
import dataclasses
import random
import time
from itertools import repeat

import pytest
from kafka.record import MemoryRecords

from streamnb.consumers.errors import SendFailed
from streamnb.consumers.kafka.clients import kafka_python
from streamnb.consumers.kafka.clients.base import MAX_SEND_BYTES
from tests.kafka.clients.batches import CODECS, random_rows
from tests.kafka.processes import wait_for


def producer_for(stream, tuning=None, **topic_config):
    stream.create(stream.topics.events, **topic_config)
    connection = dataclasses.replace(stream.connection, tuning=tuning or {})
    return contextlib.closing(
        kafka_python.producer(connection, [stream.topics.events], MAX_SEND_BYTES)
    )


def stored_batches(stream, broker):
    return list(MemoryRecords(broker.segments(stream.topics.events)[0].read_bytes()))


def stored_values(stream):
    return [each.value() for each in stream.records(stream.topics.events)]


@pytest.mark.parametrize("codec", CODECS)
def test_librdkafka_reads_what_it_sends(stream, broker, codec):
    records = [row[1:] for row in random_rows(random.Random(0), 100)]
    began = int(time.time() * 1000)
    with producer_for(stream, {"compression.type": codec}) as producer:
        producer.send((stream.topics.events, 0), *zip(*records, strict=True))
        producer.flush(60)
    read = stream.records(stream.topics.events)
    assert [(each.key(), each.value(), each.headers() or []) for each in read] == records
    assert all(began <= each.timestamp()[1] <= time.time() * 1000 for each in read)
    batches = stored_batches(stream, broker)
    assert len(batches) > 1 and batches[0].compression_type == CODECS[codec]
    assert all(each.producer_id >= 0 and each.base_sequence == each.base_offset for each in batches)


def test_records_that_are_sent_one_by_one_share_batches(stream, broker):
    values = [b"%d" % number for number in range(2000)]
    with producer_for(stream, {"linger.ms": 1000}) as producer:
        for value in values:
            producer.send((stream.topics.events, 0), [None], [value], [None])
        producer.send((stream.topics.events, 0), [], [], [])
        producer.flush(60)
    assert stored_values(stream) == values
    assert len(stored_batches(stream, broker)) < 100


def test_what_is_sent_in_quick_succession_arrives_without_a_flush(stream):
    rng, topic, count = random.Random(0), stream.topics.events, 0
    with producer_for(stream, partitions=3) as producer:
        for _ in range(20):
            for partition in rng.sample(range(3), 3):
                producer.send((topic, partition), [None], [b"value"], [None])
                time.sleep(rng.choice([0, 0.0005, 0.002]))
            count += 3
            wait_for(lambda count=count: len(stream.records(topic)) == count, "the records")


def test_a_batch_that_is_too_large_for_its_topic_is_split(stream):
    values = [b"%d" % number * 100 for number in range(40)]
    with producer_for(stream, max_message_bytes=3000) as producer:
        for part in values[:30], values[30:]:
            producer.send((stream.topics.events, 0), repeat(None), part, repeat(None))
        producer.flush(60)
    assert stored_values(stream) == values


def test_a_failure_in_the_last_part_of_a_split_batch_is_reported(stream):
    values = [b"small"] * 3 + [bytes(4000)]
    with producer_for(stream, max_message_bytes=3000) as producer:
        producer.send((stream.topics.events, 0), repeat(None), values, repeat(None))
        with pytest.raises(SendFailed, match="TooLarge"):
            producer.flush(60)


def test_a_partition_that_does_not_exist_is_reported(stream):
    with producer_for(stream) as producer:
        producer.send((stream.topics.events, 5), [None], [b"value"], [None])
        with pytest.raises(SendFailed, match="UnknownTopicOrPartition"):
            producer.flush(60)
