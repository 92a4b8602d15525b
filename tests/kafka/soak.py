"""Workers killed again and again while labels flow: `python -m tests.kafka.soak --help`."""

import argparse
import contextlib
import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from streamnb.consumers.kafka.clients.connection import CLIENTS
from tests.kafka.broker import Broker, BrokerUnavailable
from tests.kafka.stream import Stream, times_learned

SETTLE_TIMEOUT = 1800
BURSTS = 20


def feed(stream, count, seconds):
    """`count` labels, and a tenth as many events, spread over `seconds`."""
    for burst in range(BURSTS):
        size = (count + burst) // BURSTS
        stream.send_labels(size)
        stream.send_events(size // 10)
        time.sleep(seconds / BURSTS)


def soak(stream, *, workers, labels, kills, seed):
    """The three counts that must be zero."""
    rng = random.Random(seed)
    flags = "--partitions", 2 * workers, "--snapshot-interval", 2, "--max-features", 2 * labels
    running = [stream.run(*flags) for _ in range(workers)]
    with ThreadPoolExecutor(1) as feeder:
        for kill in range(kills):
            # Long enough, at times, for the group to have recovered from the last kill.
            seconds = rng.uniform(2, 8)
            feeding = feeder.submit(feed, stream, (labels + kill) // kills, seconds)
            time.sleep(rng.uniform(0, seconds))
            victim = rng.randrange(workers)
            assert running[victim].is_running, running[victim].log
            running[victim].kill()
            running[victim] = stream.start(*flags)
            feeding.result()
            print(f"kill {kill + 1} of {kills}, {len(stream.labels):,} labels", file=sys.stderr)
    stream.settle(SETTLE_TIMEOUT)
    # Through a snapshot of a worker's own model, rather than one rebuilt from the labels.
    stream.wait_for_snapshot(SETTLE_TIMEOUT)
    counts = times_learned(stream.export(last_snapshot=True), stream.labels)
    return {
        "labels lost": counts.count(0),
        "labels learned twice": sum(count > 1 for count in counts),
        "predictions missing": len(stream.unanswered()) + len(stream.errors()),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"workers": 3, "labels": 1_000_000, "kills": 30, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--client", choices=CLIENTS, default=CLIENTS[0])
    options = vars(parser.parse_args())
    try:
        with (
            Broker() as broker,
            tempfile.TemporaryDirectory() as logs,
            contextlib.closing(Stream(broker.address, Path(logs), options.pop("client"))) as stream,
        ):
            report = soak(stream, **options)
    except BrokerUnavailable as reason:
        sys.exit(str(reason))
    for name, count in report.items():
        print(f"{name}: {count:,}")
    sys.exit(any(report.values()))


if __name__ == "__main__":
    main()
