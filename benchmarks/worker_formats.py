"""One worker predicting and learning card payments in flat JSON and in Avro, beside Quix."""

import itertools
import json
import os
from collections.abc import Iterator
from unittest import mock

from benchmarks.harness import Row
from benchmarks.worker_peers import CATEGORIES, NUMBERS
from benchmarks.worker_rig import rig
from tests.kafka.broker import Broker
from tests.kafka.registry.apicurio import Apicurio
from tests.kafka.registry.payments import LABELLED_AVRO, as_json, payments
from tests.kafka.registry.writers import Writers

QUIX = "Quix Streams with river"
OPTIONS = ["--model", "mixed", "--id-field", "txn_id", "--columns", ",".join(NUMBERS + CATEGORIES)]
OPTIONS += ["--numbers", ",".join(NUMBERS), "--categories", ",".join(CATEGORIES)]
# Each backlog takes about two seconds.
MESSAGES = {QUIX: 10_000, "kafka-python": 200_000, "confluent": 200_000}
RECORDS = 10_000
REPEATS = 2


def per_cpu_second(broker: str, values: list[bytes], contender: str, registry: str | None) -> float:
    """The best of some runs, after a first one that start-up is spent on."""
    with rig(broker) as place:
        endless = itertools.cycle(values)
        place.message = lambda topic: next(endless)
        if contender == QUIX:
            with mock.patch.dict(os.environ, REGISTRY_URL=registry or ""):
                process = place.peer("quix_payments")
        else:
            reading = ["--schema-registry", registry] if registry else []
            process = place.worker(*OPTIONS, *reading, "--client", contender)
        place.send(2000)
        place.wait_for_answers()
        costs = [place.cost([process.pid], MESSAGES[contender]) for _ in range(REPEATS)]
    return max(cost.per_cpu_second for cost in costs)


def run() -> Iterator[Row]:
    rows = list(payments(RECORDS))
    with Broker() as broker, Apicurio() as registry:
        formats = {
            "flat JSON": ([json.dumps(as_json(row)).encode() for row in rows], None),
            "Avro": (list(map(Writers(registry.url).avro(LABELLED_AVRO), rows)), registry.url),
        }
        for format, (values, url) in formats.items():
            theirs = per_cpu_second(broker.address, values, QUIX, url)
            for client in "kafka-python", "confluent":
                ours = per_cpu_second(broker.address, values, client, url)
                name = f"{format} on {client}"
                yield Row(name, ours, "a CPU second", QUIX, theirs, 10, higher_is_better=True)
