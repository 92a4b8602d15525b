"""How long a prediction takes: with defaults, while snapshots are taken, and after a restart."""

import contextlib
import threading
import time
from collections.abc import Iterator

import confluent_kafka
import numpy as np

import streamnb
from benchmarks.harness import Row
from benchmarks.worker_rig import Rig, rig
from tests.kafka.broker import Broker

RATE = 1000
FEATURES = 1_000_000
SNAPSHOT_INTERVAL = 3
WARM_UP, MEASURED = 4, 20  # seconds
JAVA_WARM_UP = 3  # streams, in which the broker compiles itself


def steady_stream(place: Rig) -> tuple[np.ndarray, np.ndarray]:
    """When each message was produced and its prediction consumed, in ms. A tenth are labels."""
    count = RATE * (WARM_UP + MEASURED)
    sent, received = np.zeros(count), np.full(count, np.nan)
    common = {"bootstrap.servers": place.broker, "socket.nagle.disable": True}
    producer = confluent_kafka.Producer(common | {"linger.ms": 0})

    def produce() -> None:
        start = time.monotonic()
        for number in range(count):
            time.sleep(max(0.0, start + number / RATE - time.monotonic()))
            topic = place.topics.events if number % 10 else place.topics.labels
            sent[number] = time.monotonic()
            producer.produce(topic, place.message(topic), b"%d" % number)
        producer.flush()

    with contextlib.closing(confluent_kafka.Consumer(common | {"group.id": "watch"})) as consumer:
        ends = place.cluster.ends(place.outputs)
        consumer.assign([confluent_kafka.TopicPartition(*each, end) for each, end in ends.items()])
        thread = threading.Thread(target=produce)
        thread.start()
        for _ in range(count):
            record = consumer.poll(60)
            if record is None or record.error():
                raise RuntimeError("a prediction is missing")
            received[int(record.key())] = time.monotonic()
        thread.join()
    return sent[RATE * WARM_UP :] * 1000, received[RATE * WARM_UP :] * 1000


def large_model() -> streamnb.MultinomialNB:
    model = streamnb.MultinomialNB(max_features=None)
    texts = [" ".join(f"word{n + i}" for i in range(100)) for n in range(0, FEATURES, 100)]
    model.learn_many(texts, ["spam", "ham"] * (len(texts) // 2))
    return model


def run() -> Iterator[Row]:
    with Broker(optimized=True) as broker:
        with rig(broker.address) as place:
            place.worker().wait_until_assigned()
            for _ in range(JAVA_WARM_UP):
                steady_stream(place)

        for client, target in ("kafka-python", 10), ("confluent", 20):
            with rig(broker.address) as place:
                place.worker("--client", client).wait_until_assigned()
                sent, received = steady_stream(place)
            median, p99 = np.percentile(received - sent, [50, 99])
            yield Row(f"{client}: median latency at {RATE:,} a second", median, "ms")
            yield Row(f"{client}: p99 latency at {RATE:,} a second", p99, "ms", target=target)

        with rig(broker.address) as place:
            streamnb.save(large_model(), place.folder / "model")
            options = "--from", place.folder / "model", "--snapshot-interval", SNAPSHOT_INTERVAL
            worker = place.worker(*options).wait_until_assigned()
            sent, received = steady_stream(place)
            if worker.log.count("Saved a snapshot") < WARM_UP // SNAPSHOT_INTERVAL + 2:
                raise RuntimeError("too few snapshots were taken to measure their pause")
            name = f"snapshots of {FEATURES:,} features"
            pause = np.diff(np.sort(received)).max()
            yield Row(f"{name}: longest pause in the predictions", pause, "ms", target=100)
            yield Row(f"{name}: longest latency", (received - sent).max(), "ms")

            worker.stop()
            start = time.monotonic()
            worker = place.worker().wait_until_assigned()
            ready = time.monotonic() - start
            assert worker.metrics()["streamnb_features"] >= FEATURES
            yield Row(f"restart with {FEATURES:,} features, until assigned", ready, "s", target=5)
