"""Whether the labels topic still holds what a replica has learned, and all that it has yet to."""

import logging

from streamnb.consumers.errors import OutOfRange, WorkerError
from streamnb.consumers.kafka.clients.base import Offsets, Partition
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.state.lineage import Lineage, is_same_topic
from streamnb.consumers.kafka.state.replica import Replica

log = logging.getLogger(__name__)


def check_log(cluster: Cluster, replica: Replica) -> None:
    """Stop unless the labels topic is the one that the marks are about, and still whole."""
    partitions = labels_partitions(cluster, replica.lineage)
    refuse_truncation(cluster, replica.lineage, partitions)
    for partition, start in cluster.starts(partitions).items():
        if gaps := replica.unlearned(partition, start):
            raise OutOfRange(
                f"Kafka has removed {describe(partition, gaps[0][0], start)} before the model "
                "learned them. Lengthen the topic's retention; to go on without those labels, "
                "pass --accept-gap."
            )
        replica.advance(partition, start)


def accept_gaps(cluster: Cluster, replica: Replica) -> bool:
    """Go on without what Kafka has lost or removed. True if a mark had to move back.

    Only a starting worker may do so: a running one cannot tell whether a newer snapshot holds
    those labels.
    """
    partitions = labels_partitions(cluster, replica.lineage)
    truncated = _truncation(cluster, replica.lineage, partitions)
    for partition, offset in truncated.items():
        lost = describe(partition, offset, replica.mark(partition))
        log.warning("Reading again from the first of %s, which Kafka has lost", lost)
        replica.rewind(partition, offset)
    for partition, start in cluster.starts(partitions).items():
        if gaps := replica.unlearned(partition, start):
            gap = describe(partition, gaps[0][0], start)
            log.warning("Going on without the labels at %s, which Kafka has removed", gap)
            replica.exclude(partition, gaps)
    return bool(truncated)


def labels_partitions(cluster: Cluster, lineage: Lineage) -> list[Partition]:
    """Raises unless the topic is the one that the model learned from."""
    labels = cluster.topic(lineage.topics.labels)
    if not is_same_topic(labels.id, lineage.labels_id):
        raise WorkerError(
            f"{lineage.topics.labels} is not the topic that the model learned from: it has been "
            "re-created, or --labels-topic has changed. To keep the model, run `streamnb export "
            "--last-snapshot -o FILE` and then `streamnb rebuild --from FILE`."
        )
    lineage.labels_id = labels.id or lineage.labels_id
    return labels.partitions


def refuse_truncation(cluster: Cluster, lineage: Lineage, partitions: list[Partition]) -> None:
    for partition, offset in _truncation(cluster, lineage, partitions).items():
        lost = describe(partition, offset, lineage.marks[partition[1]])
        raise OutOfRange(
            f"Kafka has lost records: the model has learned {lost}, and they are no longer "
            "there. To keep what it has learned and read the records that take their place, "
            "start one worker with --accept-gap."
        )


def describe(partition: Partition, start: int, stop: int) -> str:
    return f"offsets {start} to {stop - 1} in partition {partition[1]} of {partition[0]}"


def _truncation(cluster: Cluster, lineage: Lineage, partitions: list[Partition]) -> Offsets:
    """For each partition that has lost learned records, the offset of the first."""
    ends = cluster.ends(partitions)
    found = {each: end for each, end in ends.items() if end < lineage.marks.get(each[1], 0)}
    epochs = {each: lineage.epochs[each[1]][0] for each in partitions if each[1] in lineage.epochs}
    for partition, end in (cluster.epoch_ends(epochs) if epochs else {}).items():
        if end < lineage.epochs[partition[1]][1]:
            found[partition] = end
    return found
