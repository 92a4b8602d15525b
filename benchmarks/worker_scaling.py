"""What each of 1, 2 and 4 workers spends on the same traffic, a tenth of it labelled."""

from collections.abc import Iterator

from benchmarks.harness import Row
from benchmarks.worker_rig import Rig, rig
from tests.kafka.broker import Broker
from tests.kafka.processes import WorkerProcess, wait_for

PARTITIONS = 12
MESSAGES = 1_000_000


def start(place: Rig, count: int, client: str) -> list[WorkerProcess]:
    """Workers that have settled how to share the partitions."""
    # They are held still while the backlog is made, and must not be taken for dead.
    options = "--client", client, "--session-timeout", 60
    workers = [place.worker(*options) for _ in range(count)]

    def shared() -> bool:
        shares = [w.log.rpartition("Partitions: ")[2].partition("\n")[0] for w in workers]
        return all(share.count(".events[") == PARTITIONS // count for share in shares)

    wait_for(shared, "the group to settle")
    return workers


def cpu_seconds(place: Rig, workers: list[WorkerProcess], labels: int, events: int) -> list[float]:
    """Until every worker has learned every label."""
    learned = workers[0].metrics()["streamnb_learned_events"] + labels

    def converged() -> bool:
        return all(worker.metrics()["streamnb_learned_events"] == learned for worker in workers)

    pids = [worker.pid for worker in workers]
    return place.cost(pids, labels, events, lambda: wait_for(converged, "the followers")).cpu


def run() -> Iterator[Row]:
    with Broker() as broker:
        for client in "kafka-python", "confluent":
            labels = MESSAGES // 10
            unit = f"CPU s for {MESSAGES:,} messages"
            for count in 1, 2, 4:
                with rig(broker.address, PARTITIONS) as place:
                    workers = start(place, count, client)
                    spent = cpu_seconds(place, workers, labels, MESSAGES - labels)
                    if count == 1:
                        alone, (floor,) = spent[0], cpu_seconds(place, workers, labels, 0)
                yield Row(f"{client}, {count} running: the mean worker", sum(spent) / count, unit)
                if count > 1:
                    yield Row(f"{client}, {count} running: the busiest worker", max(spent), unit)
            # Events can be shared out without end; one worker still answers all the labels.
            yield Row(f"{client}: where scaling ends", alone / floor, "times one worker")
