"""Keeps a replica up to date with the labels and the settings."""

import logging

from streamnb.consumers.kafka.clients.base import Offsets
from streamnb.consumers.kafka.cluster import Cluster
from streamnb.consumers.kafka.control import read_overrides
from streamnb.consumers.kafka.errors import OutOfRange, WorkerError
from streamnb.consumers.kafka.reader import Reader
from streamnb.consumers.kafka.replica import START_AGAIN, Replica

log = logging.getLogger(__name__)


def catch_up(cluster: Cluster, reader: Reader, replica: Replica, accept_gap: bool = False) -> None:
    """Apply the settings, and learn the labels that the group has dealt with.

    Only a starting worker may accept a gap: a running one cannot tell whether a newer snapshot
    holds those labels.
    """
    topics = replica.lineage.topics
    check_log(cluster, replica, accept_gap)
    follow_settings(cluster, reader, replica)
    partitions = cluster.topic(topics.labels).partitions
    committed = cluster.committed(topics.group, partitions)
    ends = cluster.ends(partitions)
    targets = {partition: min(offset, ends[partition]) for partition, offset in committed.items()}
    follow_labels(cluster, reader, replica, targets)


def follow_labels(cluster: Cluster, reader: Reader, replica: Replica, targets: Offsets) -> None:
    try:
        replica.follow(reader, targets)
    except OutOfRange:
        check_log(cluster, replica)  # says what is missing, and what to do
        raise


def check_log(cluster: Cluster, replica: Replica, accept_gap: bool = False) -> None:
    """Stop unless the labels topic is the one that the marks are about, and still whole."""
    name = replica.lineage.topics.labels
    labels = cluster.topic(name)
    if labels.id != replica.lineage.labels_id:
        raise WorkerError(
            f"{name} is not the topic that the model learned from: it has been re-created, or "
            f"--labels-topic has changed. {START_AGAIN}"
        )
    starts, ends = cluster.starts(labels.partitions), cluster.ends(labels.partitions)
    replica.check_marks(starts, ends, accept_gap)


def follow_settings(cluster: Cluster, reader: Reader, replica: Replica) -> None:
    overrides, end = read_overrides(cluster, reader, replica.lineage.topics.control)
    settings = replica.served.settings
    known_problems = settings.problems
    if settings.apply(overrides):
        log.info("Settings: %s", ", ".join(f"{k}={v}" for k, v in settings.values.items()))
    for name, problem in settings.problems.items() - known_problems.items():
        log.warning("Ignoring the setting %r: %s", name, problem)
    replica.control_end = end
