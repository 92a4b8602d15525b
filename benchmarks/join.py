"""Late labels: a joiner's CPU time, memory and recovery, and a model learned through kills.

STREAMNB_JOIN_EVENTS sets the size, which is otherwise 1,000,000.
"""

import contextlib
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import streamnb
from benchmarks.harness import Row, corpus_rows
from tests.kafka.broker import Broker
from tests.kafka.join.joining import start_joiner
from tests.kafka.processes import WorkerProcess, wait_for
from tests.kafka.stream import Stream

EVENTS = int(os.environ.get("STREAMNB_JOIN_EVENTS", 1_000_000))
KILLS = 10
WINDOW = 10
_TIMEOUT = 1800


class Payload:
    """The SMS corpus over and over, with new ids."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self._producer = stream, stream.producer(**{"linger.ms": 50})
        self.texts = [row["text"] for row in corpus_rows("sms")]
        self._encoded = [json.dumps(text).encode() for text in self.texts]
        self.count = 0

    def send_events(self, count: int) -> None:
        for number in range(self.count, self.count + count):
            text = self._encoded[number % len(self.texts)]
            value = b'{"id": "%b", "text": %b}' % (_id(number), text)
            self._producer.produce(self._stream.topics.events, value)
        self._producer.flush()
        self.count += count

    def send_feedback(self, numbers: list[int]) -> None:
        for number in numbers:
            value = b'{"id": "%b", "label": "spam"}' % _id(number)
            self._producer.produce(f"{self._stream.name}.feedback", value)
        self._producer.flush()


def _id(number: int) -> bytes:
    """In no order, as UUIDs are, which is the worst for an index."""
    return b"%032x" % (number * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128)


@contextlib.contextmanager
def _stream(broker: str) -> Iterator[Stream]:
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Stream(broker, Path(folder))) as stream,
    ):
        yield stream


def _joiner(stream: Stream, *flags: Any) -> WorkerProcess:
    return start_joiner(stream, "--default-label", "ham", "--session-timeout", 10, *flags)


def _wait_for(joiner: WorkerProcess, name: str, value: int) -> None:
    def is_reached() -> bool:
        return joiner.metrics()[f"streamnb_join_{name}"] >= value

    wait_for(is_reached, name, _TIMEOUT, pause=0.5)


def _cpu(joiner: WorkerProcess) -> float:
    return sum(psutil.Process(joiner.pid).cpu_times()[:2])


def speed(broker: str) -> Iterator[Row]:
    with _stream(broker) as stream:
        joiner, payload = _joiner(stream, "--window", "1s").wait_until_ready(), Payload(stream)
        before = _cpu(joiner)
        payload.send_events(EVENTS)
        _wait_for(joiner, 'labels_total{kind="default"}', EVENTS)
        rate = EVENTS / (_cpu(joiner) - before)
    peer = "Quix Streams, only keeping the events", _quix_rate(broker, EVENTS // 5)
    yield Row("From event to default label", rate, "a CPU second", *peer, 2, higher_is_better=True)


def _quix_rate(broker: str, count: int) -> float:
    with _stream(broker) as stream:
        stream.create(stream.topics.events, 6)
        Payload(stream).send_events(count)
        script = Path(__file__).with_name("join_peer.py")
        command = [sys.executable, "-P", script, broker, stream.topics.events, str(count)]
        return count / float(subprocess.check_output(command, cwd=stream.folder).split()[-1])


def waiting(broker: str) -> Iterator[Row]:
    with _stream(broker) as stream:
        joiner, payload = _joiner(stream, "--window", "1d").wait_until_ready(), Payload(stream)
        for count in EVENTS // 10, EVENTS:
            payload.send_events(count - payload.count)
            _wait_for(joiner, 'held{kind="unlabelled"}', count)
            yield Row(f"Peak memory with {count:,} waiting events", joiner.megabytes("VmHWM"), "MB")
        joiner.stop()
        began = time.monotonic()
        # Until it is given partitions it has nothing to restore, and may be ready.
        joiner = _joiner(stream, "--window", "1d").wait_for_log("Replaying")
        _wait_for(joiner, 'held{kind="unlabelled"}', 1)
        wait_for(lambda: joiner.probe("/readyz") == 200, "the replay", _TIMEOUT, pause=0.2)
        name = f"Start with an empty disk and {EVENTS:,} waiting events"
        yield Row(name, time.monotonic() - began, "s")
        yield Row(name, _cpu(joiner), "CPU seconds")
        _wait_for(joiner, 'held{kind="unlabelled"}', EVENTS)


def kills(broker: str) -> Iterator[Row]:
    """Feedback comes after 0 to 2 windows, so about half of it corrects a default label. The
    joiners share a cache folder, so a kill leaves files that were in the middle of a change."""
    rng, steps = random.Random(0), 10 * KILLS
    spam = set(rng.sample(range(EVENTS), EVENTS // 100))
    with _stream(broker) as stream:
        stream.run()
        flags = "--window", f"{WINDOW}s", "--cache-dir", stream.folder / "cache"
        joiners = [_joiner(stream, *flags).wait_until_ready() for _ in range(2)]
        payload, due = Payload(stream), {}
        for step in itertools.count():
            if step < steps:
                first = payload.count
                payload.send_events(EVENTS * (step + 1) // steps - first)
                for number in spam.intersection(range(first, payload.count)):
                    due[number] = time.monotonic() + rng.uniform(0, 2 * WINDOW)
            elif not due:
                break
            now = time.monotonic()
            payload.send_feedback([number for number, at in due.items() if at <= now])
            due = {number: at for number, at in due.items() if at > now}
            time.sleep(rng.uniform(0, 0.4))
            if step < steps and step % 10 == 9:
                joiners[victim := rng.randrange(2)].kill()
                joiners[victim] = _joiner(stream, *flags).wait_until_ready()
        model = _settled_model(stream, joiners)
        assert not stream.errors()
    plain = streamnb.MultinomialNB()
    for number, text in zip(range(EVENTS), itertools.cycle(payload.texts)):
        plain.learn_one(text, "spam" if number in spam else "ham")
    assert model.n_learned == EVENTS, model.n_learned
    ours = model.score_many(payload.texts)[:, list(map(model.classes_.index, plain.classes_))]
    theirs = plain.score_many(payload.texts)
    name = f"Largest relative difference from a plain loop: {EVENTS:,} events, {KILLS} kills"
    yield Row(name, float(np.max(abs(ours - theirs) / np.maximum(theirs, 1e-300))), "", target=1e-9)


def _settled_model(stream: Stream, joiners: list[WorkerProcess]) -> Any:
    def is_done() -> bool:
        metrics = [joiner.metrics() for joiner in joiners]
        labelled = sum(each['streamnb_join_held{kind="labelled"}'] for each in metrics)
        lag = sum(value for each in metrics for name, value in each.items() if "_lag_" in name)
        return labelled == EVENTS and not lag

    time.sleep(2)  # for the lag to count the last feedback
    wait_for(is_done, "every event to be labelled", _TIMEOUT, pause=1)
    labels = stream.topics.labels
    stream.inputs.add((labels, 0, stream.ends(labels)[0] - 1))
    stream.settle(_TIMEOUT)
    return stream.export()


def run() -> Iterator[Row]:
    with Broker() as broker:
        for part in speed, waiting, kills:
            yield from part(broker.address)
