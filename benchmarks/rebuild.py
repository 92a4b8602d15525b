"""`streamnb rebuild` on a long labels topic, as a whole process beside a running worker."""

import resource
import time
from collections.abc import Iterator

from benchmarks.harness import Row
from benchmarks.worker_rig import rig
from tests.kafka.broker import Broker
from tests.kafka.processes import run_command

LABELS = 2_000_000
TARGET = 200_000
CASES = {
    "by offset": ("--without", "0:1000-1999"),
    "by offset, on confluent": ("--without", "0:2000-2999", "--client", "confluent"),
    "by id": ("--without-id", "sms-5000"),
    "as the spam filter": ("--model", "spam"),
}


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run() -> Iterator[Row]:
    with Broker() as broker, rig(broker.address) as place:
        worker = place.worker("--model", "multinomial", "--client", "confluent").wait_until_ready()
        place.send(LABELS)
        place.wait_for_answers()
        for generation, (name, options) in enumerate(CASES.items(), 1):
            start, cpu = time.monotonic(), children_cpu()
            done = run_command("rebuild", "-b", broker.address, "--name", place.name, *options)
            seconds, cpu = time.monotonic() - start, children_cpu() - cpu
            done.check_returncode()
            target = None if "spam" in options else TARGET
            yield Row(name, LABELS / seconds, "labels a second", None, None, target, True)
            yield Row(name, LABELS / cpu, "labels a CPU second", higher_is_better=True)
            worker.wait_for_log(f"Switched to generation {generation}")
