"""A model's topics on a real broker, and the processes that are timed against them."""

import contextlib
import dataclasses
import itertools
import json
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import confluent_kafka
import psutil

from benchmarks.harness import corpus_rows
from streamnb.consumers.kafka import Connection, Topics
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.state.topics import create_missing
from tests.kafka.processes import WorkerProcess, wait_for

# The most records in a batch, as librdkafka has it by default.
BATCH = 10_000


@dataclasses.dataclass
class Cost:
    messages: int
    wall: float
    #: CPU seconds of each process, all its threads together.
    cpu: list[float]

    @property
    def per_cpu_second(self) -> float:
        return self.messages / sum(self.cpu)

    @property
    def per_second(self) -> float:
        return self.messages / self.wall


class Rig:
    def __init__(
        self, stack: contextlib.ExitStack, broker: str, partitions: int, batch: int
    ) -> None:
        self.broker, self.name = broker, uuid.uuid4().hex[:10]
        self.topics = topics = Topics.named(self.name)
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.cluster = stack.enter_context(contextlib.closing(Cluster(Connection(broker), "bench")))
        specs = topics.specs(partitions) | {topics.labels: topics.specs(1)[topics.labels]}
        create_missing(self.cluster, specs)
        self.outputs = self.cluster.topic(topics.predictions).partitions
        self._stack, self._sent = stack, 0
        self._producer = confluent_kafka.Producer(
            {
                "bootstrap.servers": broker,
                "queue.buffering.max.messages": 0,
                "linger.ms": 50,
                "batch.num.messages": batch,
                "log_level": 0,
            }
        )
        rows = corpus_rows("sms")
        self.corpus_size = len(rows)
        self._ids = itertools.count()
        self._rests = {
            topic: itertools.cycle([json.dumps({k: r[k] for k in keys}).encode()[1:] for r in rows])
            for topic, keys in [(topics.labels, ["text", "label"]), (topics.events, ["text"])]
        }

    def message(self, topic: str) -> bytes:
        """The SMS corpus, over and over. Ids are new, or the spam filter would skip the repeats."""
        return b'{"id": "sms-%d", %b' % (next(self._ids), next(self._rests[topic]))

    def worker(self, *options: Any) -> WorkerProcess:
        arguments = ["-b", self.broker, "--name", self.name, *options]
        worker = WorkerProcess(arguments, self.folder / f"{uuid.uuid4().hex}.log")
        self._stack.callback(worker.kill)
        return worker

    def peer(self, peer: str) -> subprocess.Popen[bytes]:
        script = Path(__file__).with_name("worker_peers.py")
        command = [sys.executable, "-P", str(script), peer, self.broker, self.name]
        process = self._stack.enter_context(subprocess.Popen(command, cwd=self.folder))
        self._stack.callback(process.kill)
        return process

    def send(self, labels: int, events: int = 0) -> None:
        for number in range(labels + events):
            topic, partition = self.topics.labels, 0
            if number >= labels:
                topic, partition = self.topics.events, number % len(self.outputs)
            self._producer.produce(topic, self.message(topic), b"%d" % number, partition)
        self._producer.flush()
        self._sent += labels + events

    def wait_for_answers(self) -> None:
        def answered() -> bool:
            return sum(self.cluster.ends(self.outputs).values()) >= self._sent

        wait_for(answered, "the predictions", pause=0.02)

    def cost(
        self, pids: Sequence[int], labels: int, events: int = 0, settle: Callable[[], Any] = bool
    ) -> Cost:
        """Of working off a backlog, which is made while the processes are held still."""
        processes = list(map(psutil.Process, pids))
        for process in processes:
            process.suspend()
        self.send(labels, events)
        before, start = _cpu(processes), time.monotonic()
        for process in processes:
            process.resume()
        self.wait_for_answers()
        wall = time.monotonic() - start
        settle()
        spent = [now - then for now, then in zip(_cpu(processes), before, strict=True)]
        return Cost(labels + events, wall, spent)


def _cpu(processes: list[psutil.Process]) -> list[float]:
    return [times.user + times.system for times in map(psutil.Process.cpu_times, processes)]


@contextlib.contextmanager
def rig(broker: str, partitions: int = 6, batch: int = BATCH) -> Iterator[Rig]:
    """`partitions` is for events and predictions; labels have one, as by default."""
    with contextlib.ExitStack() as stack:
        yield Rig(stack, broker, partitions, batch)
