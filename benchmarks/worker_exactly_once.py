"""What --exactly-once costs a worker that predicts and learns SMS messages."""

from collections.abc import Iterator

from benchmarks.harness import Row
from benchmarks.worker_rig import Cost, rig
from tests.kafka.broker import Broker

MESSAGES = 400_000
TARGET = 0.8
REPEATS = 2


def measure(broker: str, client: str) -> tuple[Cost, Cost]:
    """With transactions and without, by turns. Only committed answers count."""
    with rig(broker) as with_them, rig(broker) as without:
        options = "--model", "multinomial", "--client", client
        places = {with_them: with_them.worker(*options, "--exactly-once")}
        places[without] = without.worker(*options)
        for place in places:
            place.send(place.corpus_size)
            place.wait_for_answers()
        runs = [
            [place.cost([worker.pid], MESSAGES) for place, worker in places.items()]
            for _ in range(REPEATS)
        ]
    ours, theirs = (min(costs, key=lambda cost: cost.wall) for costs in zip(*runs, strict=True))
    return ours, theirs


def run() -> Iterator[Row]:
    with Broker() as broker:
        for client in "kafka-python", "confluent":
            ours, theirs = measure(broker.address, client)
            name, peer = f"--exactly-once on {client}", "at least once"
            per_cpu = ours.per_cpu_second, "a CPU second", peer, theirs.per_cpu_second
            yield Row(name, *per_cpu, TARGET, higher_is_better=True)
            per_wall = ours.per_second, "a second", peer, theirs.per_second
            yield Row(f"{name}, by the clock", *per_wall, TARGET, higher_is_better=True)
