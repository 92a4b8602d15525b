"""From the topics to a replica that is up to date."""

import dataclasses
import logging
from pathlib import Path

import msgspec

from streamnb import snapshot
from streamnb.consumers.errors import UserError
from streamnb.consumers.fields import Fields
from streamnb.consumers.kafka.clients.base import Offsets
from streamnb.consumers.kafka.cluster import Cluster
from streamnb.consumers.kafka.control import read_overrides
from streamnb.consumers.kafka.errors import OutOfRange, WorkerError
from streamnb.consumers.kafka.options import WorkerOptions
from streamnb.consumers.kafka.reader import Reader
from streamnb.consumers.kafka.replica import START_AGAIN, Lineage, Replica
from streamnb.consumers.kafka.snapshots import Manifest, SnapshotTopic
from streamnb.consumers.kafka.topics import Topics
from streamnb.consumers.served import ServedModel
from streamnb.consumers.spec import ModelSpec

log = logging.getLogger(__name__)

_OTHER_MODEL = (
    "Start the worker as before or under another --name, or delete that topic to learn anew from "
    "the labels."
)


def load_snapshot(
    cluster: Cluster, reader: Reader, topic: str, spec: ModelSpec | None
) -> tuple[ServedModel, Lineage, Manifest] | None:
    def decode(data: bytes) -> tuple[ServedModel, Lineage]:
        try:
            served, extra = ServedModel.restore(data, spec)
        except UserError as error:
            raise WorkerError(f"{topic} holds another model: {error}. {_OTHER_MODEL}") from error
        lineage = Lineage.within(extra)
        if not lineage:
            raise ValueError("it has no marks")
        return served, lineage

    loaded = SnapshotTopic(cluster, reader, topic).load(decode)
    return loaded and (*loaded[0], loaded[1])


def recover(
    cluster: Cluster, reader: Reader, topics: Topics, options: WorkerOptions
) -> tuple[Replica, Manifest]:
    """A worker's replica as the best snapshot has it. The first worker writes that snapshot."""
    loaded = load_snapshot(cluster, reader, topics.snapshots, options.model)
    if loaded and options.start_from:
        log.warning("Ignoring --from, because %s holds a snapshot", topics.snapshots)
    while not loaded:
        # Read back rather than kept, so that workers that start together agree on one model.
        _found(cluster, reader, topics, options)
        loaded = load_snapshot(cluster, reader, topics.snapshots, options.model)
    served, lineage, manifest = loaded
    _check_reading(lineage, topics, options)
    replica = Replica(served, msgspec.structs.replace(lineage, topics=topics), options.explain)
    replica.control_end = manifest.progress[1]
    return replica, manifest


def catch_up(cluster: Cluster, reader: Reader, replica: Replica, accept_gap: bool) -> None:
    """Apply the settings, and learn the labels that the group has dealt with."""
    topics = replica.lineage.topics
    check_log(cluster, replica, accept_gap)
    follow_settings(cluster, reader, replica)
    partitions = cluster.topic(topics.labels).partitions
    ends = cluster.ends(partitions)
    committed = cluster.committed(topics.group, partitions)
    targets = {partition: min(offset, ends[partition]) for partition, offset in committed.items()}
    follow_labels(cluster, reader, replica, targets, accept_gap)


def follow_labels(
    cluster: Cluster, reader: Reader, replica: Replica, targets: Offsets, accept_gap: bool
) -> None:
    while True:
        try:
            return replica.follow(reader, targets)
        except OutOfRange:
            check_log(cluster, replica, accept_gap)  # stops, or moves the mark past the gap


def check_log(cluster: Cluster, replica: Replica, accept_gap: bool) -> None:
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


def new_replica(topics: Topics, options: WorkerOptions, labels_id: str | None) -> Replica:
    """The model that the options describe, before it has read any label from the topic."""
    marks = {}
    if options.start_from:
        served = ServedModel.load(options.start_from, options.model)
        origin = Lineage.within(ServedModel.restore(Path(options.start_from).read_bytes())[1])
        # An export of these very labels must not learn them a second time.
        if origin and (origin.topics.labels, origin.labels_id) == (topics.labels, labels_id):
            marks = origin.marks
    else:
        served = ServedModel.build(options.model)
    lineage = Lineage(
        topics=topics,
        labels_id=labels_id,
        fields=options.fields or Fields(),
        classes=sorted(options.classes) if options.classes else None,
        marks=marks,
    )
    return Replica(served, lineage)


def _found(cluster: Cluster, reader: Reader, topics: Topics, options: WorkerOptions) -> None:
    replica = new_replica(topics, options, cluster.topic(topics.labels).id)
    check_log(cluster, replica, options.accept_gap)
    # With no progress to its name, so that the first founder wins whatever the others bring.
    SnapshotTopic(cluster, reader, topics.snapshots).save(
        snapshot.encode(replica.capture()), (0, 0)
    )
    log.info("Started a new %s model", replica.served.model.kind)


def _check_reading(lineage: Lineage, topics: Topics, options: WorkerOptions) -> None:
    """Workers that read the same label differently would learn different models."""
    differences = []
    if options.fields:
        stored, asked = dataclasses.asdict(lineage.fields), dataclasses.asdict(options.fields)
        differences += [f"--{part}-field {name}" for part, name in stored.items() - asked.items()]
    if options.classes and sorted(options.classes) != lineage.classes:
        classes = lineage.classes
        differences.append(f"--classes {','.join(classes)}" if classes else "no --classes")
    if differences:
        raise WorkerError(
            f"{topics.snapshots} holds a model that was started with "
            f"{' and '.join(sorted(differences))}. {_OTHER_MODEL}"
        )
