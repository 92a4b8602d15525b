"""Workers and brokers killed and frozen while labels flow: `python -m tests.kafka.soak --help`."""

import argparse
import contextlib
import itertools
import random
import signal
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from streamnb.consumers.kafka.clients.connection import CLIENTS
from tests.kafka.broker import BrokerUnavailable, ThreeNodes
from tests.kafka.processes import wait_for
from tests.kafka.stream import Stream, times_learned

SETTLE_TIMEOUT = 1800
BURSTS = 20
FLIPPED = 1000
FAULTS = ("kill a worker", "kill a broker", "freeze a worker", "freeze a broker")


def feed(stream, count, seconds):
    """`count` labels, and a tenth as many events, spread over `seconds`."""
    for burst in range(BURSTS):
        size = (count + burst) // BURSTS
        stream.send_labels(size)
        stream.send_events(size // 10)
        time.sleep(seconds / BURSTS)


def soak(stream, nodes, *, workers, labels, faults, seed):
    """The counts that must be zero. Halfway, wrong labels are sent and a rebuild takes them out."""
    rng = random.Random(seed)
    flags = "--partitions", 2 * workers, "--snapshot-interval", 2, "--max-features", 2 * labels
    running = [stream.run(*flags) for _ in range(workers)]

    def cause(fault):
        victim, node = rng.randrange(workers), rng.choice(nodes)
        pause = rng.uniform(1, 7)  # at times past the sessions of workers and brokers
        if fault == "kill a worker":
            running[victim].kill()
            running[victim] = stream.start(*flags)
        elif fault == "freeze a worker":
            running[victim].signal(signal.SIGSTOP)
            time.sleep(pause)
            running[victim].signal(signal.SIGCONT)
        else:
            node.kill() if fault == "kill a broker" else node.freeze()
            time.sleep(pause)
            node.start() if fault == "kill a broker" else node.thaw()
            stream.reconnect()
            stream.wait_for_replicas()

    with ThreadPoolExecutor(1) as feeder:
        for number, fault in zip(range(faults), itertools.cycle(FAULTS)):
            if rebuilding := number == faults // 2:
                (ids := stream.folder / "ids").write_text(
                    "\n".join(stream.send_flipped_labels(FLIPPED))
                )
            # Long enough, at times, for the group to have recovered from the last fault.
            seconds = rng.uniform(4, 12)
            feeding = feeder.submit(feed, stream, (labels + number) // faults, seconds)
            time.sleep(rng.uniform(0, seconds / 2))
            if rebuilding:
                stream.succeed("rebuild", "--without-ids", ids)
            cause(fault)
            feeding.result()
            for worker in running:
                assert worker.is_running, worker.log
            print(
                f"{number + 1} of {faults}: {fault}, {len(stream.labels):,} labels", file=sys.stderr
            )
    stream.settle(SETTLE_TIMEOUT)
    # Through a snapshot of a worker's own model, rather than one restored from the labels.
    stream.wait_for_snapshot(SETTLE_TIMEOUT)
    model = stream.export(last_snapshot=True)
    counts = times_learned(model, stream.labels)
    for worker in running:
        worker.wait_until_ready()
        wait_for(
            lambda w=worker: w.metrics().get("streamnb_learned_events") == model.n_learned, "all"
        )
    return {
        "labels lost": counts.count(0),
        "labels learned twice": sum(count > 1 for count in counts),
        "wrong labels kept": model.n_learned - sum(counts),
        "inputs unanswered": len(stream.unanswered()) + len(stream.errors()),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"workers": 3, "labels": 1_000_000, "faults": 30, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--client", choices=CLIENTS, default=CLIENTS[0])
    options = vars(parser.parse_args())
    try:
        with (
            ThreeNodes() as kafka,
            tempfile.TemporaryDirectory() as logs,
            contextlib.closing(Stream(kafka.address, Path(logs), options.pop("client"))) as stream,
        ):
            report = soak(stream, kafka.nodes, **options)
    except BrokerUnavailable as reason:
        sys.exit(str(reason))
    for name, count in report.items():
        print(f"{name}: {count:,}")
    sys.exit(any(report.values()))


if __name__ == "__main__":
    main()
