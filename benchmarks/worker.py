"""One worker on Apache Kafka, predicting and learning SMS messages, beside the usual loops."""

from collections.abc import Iterator

from benchmarks.harness import Row
from benchmarks.worker_rig import BATCH, Cost, rig
from tests.kafka.broker import Broker

PLAIN = "kafka-python, json and river"
QUIX = "Quix Streams with river"
WABBIT = "confluent-kafka with Vowpal Wabbit"
# Each backlog takes a few seconds.
PEERS = {PLAIN: ("plain", 10_000), QUIX: ("quix", 20_000), WABBIT: ("vowpal_wabbit", 300_000)}
MESSAGES = {"multinomial": 600_000, "spam": 300_000}
TARGETS = {
    ("multinomial", "kafka-python"): {PLAIN: 50, QUIX: 50, WABBIT: 2},
    ("multinomial", "confluent"): {QUIX: 30, WABBIT: 2},
    ("spam", "kafka-python"): {PLAIN: 30, QUIX: 30, WABBIT: 1},
    ("spam", "confluent"): {QUIX: 30, WABBIT: 2},
}
# Each takes a request to produce, so this backlog is slow to make.
SINGLE_RECORD_BATCHES = 100_000
REPEATS = 2


def measure(
    broker: str, messages: int, peer: str | None, *options: str, batch: int = BATCH
) -> Cost:
    """The best of some runs, after a first pass over the corpus that start-up is spent on."""
    with rig(broker, batch=batch) as place:
        process = place.peer(peer) if peer else place.worker(*options)
        place.send(place.corpus_size)
        place.wait_for_answers()
        costs = [place.cost([process.pid], messages) for _ in range(REPEATS)]
    return max(costs, key=lambda cost: cost.per_cpu_second)


def run() -> Iterator[Row]:
    with Broker() as broker:
        peers = {name: measure(broker.address, n, peer) for name, (peer, n) in PEERS.items()}
        for (model, client), targets in TARGETS.items():
            options = "--model", model, "--client", client
            ours = measure(broker.address, MESSAGES[model], None, *options)
            name = f"{model} worker on {client}"
            for peer, target in targets.items():
                theirs = peers[peer]
                per_cpu = ours.per_cpu_second, "a CPU second", peer, theirs.per_cpu_second
                yield Row(name, *per_cpu, target, higher_is_better=True)
                per_wall = ours.per_second, "a second", peer, theirs.per_second
                yield Row(f"{name}, by the clock", *per_wall, higher_is_better=True)

        backlog = broker.address, SINGLE_RECORD_BATCHES
        options = "--model", "multinomial", "--session-timeout", "45"  # it is held still for long
        ours = measure(*backlog, None, *options, batch=1)
        theirs = measure(*backlog, "vowpal_wabbit", batch=1)
        per_cpu = ours.per_cpu_second, "a CPU second", WABBIT, theirs.per_cpu_second
        name = "multinomial worker on kafka-python, batches of one record"
        yield Row(name, *per_cpu, 2, higher_is_better=True)
