"""From the snapshots topic to a replica, and the first snapshot of a new model."""

import dataclasses
import logging
from pathlib import Path

import msgspec

from streamnb import model_file
from streamnb.consumers.errors import UserError
from streamnb.consumers.fields import Fields
from streamnb.consumers.kafka.cluster import Cluster
from streamnb.consumers.kafka.errors import WorkerError
from streamnb.consumers.kafka.following import check_log
from streamnb.consumers.kafka.options import WorkerOptions
from streamnb.consumers.kafka.reader import Reader
from streamnb.consumers.kafka.replica import Lineage, Replica
from streamnb.consumers.kafka.snapshots import Manifest, SnapshotTopic
from streamnb.consumers.kafka.topics import Topics, create_missing, refuse_lossy
from streamnb.consumers.served import ServedModel
from streamnb.consumers.settings import parse_setting
from streamnb.consumers.spec import ModelSpec

log = logging.getLogger(__name__)

_OTHER_MODEL = (
    "Start the worker as before or under another --name; docs/operations.md tells how to replace "
    "a model."
)


def load_snapshot(
    cluster: Cluster, reader: Reader, topic: str, spec: ModelSpec | None
) -> tuple[ServedModel, Lineage, Manifest] | None:
    """The best snapshot; None if there is none, or not even the topic."""

    def decode(data: bytes) -> tuple[ServedModel, Lineage]:
        try:
            served, extra = ServedModel.restore(data, spec)
        except UserError as error:
            raise WorkerError(f"{topic} holds another model: {error}. {_OTHER_MODEL}") from error
        lineage = Lineage.within(extra)
        if not lineage:
            raise ValueError("it has no marks")
        return served, lineage

    if not cluster.topics([topic]):
        return None
    loaded = SnapshotTopic(cluster, reader, topic).load(decode)
    return loaded and (*loaded[0], loaded[1])


def recover(
    cluster: Cluster, reader: Reader, topics: Topics, options: WorkerOptions
) -> tuple[Replica, Manifest]:
    """A worker's replica as the best snapshot has it. The first worker writes that snapshot.

    The options are judged before any topic is made, so that a mistake leaves nothing behind.
    """
    loaded = load_snapshot(cluster, reader, topics.snapshots, options.model)
    if loaded:
        _check_reading(loaded[1], topics, options)
        _prepare_topics(cluster, topics, options)
        if options.start_from:
            log.warning("Ignoring --from, because %s holds a snapshot", topics.snapshots)
    else:
        _found(cluster, reader, topics, options)
        # Read back rather than kept, so that workers that start together agree on one model.
        loaded = load_snapshot(cluster, reader, topics.snapshots, options.model)
        if not loaded:
            raise WorkerError(f"{topics.snapshots} has lost the snapshot that was just written.")
        _check_reading(loaded[1], topics, options)
    served, lineage, manifest = loaded
    _warn_of_unused_settings(served, options.model)
    replica = Replica(served, msgspec.structs.replace(lineage, topics=topics), options.explain)
    replica.control_end = manifest.progress[1]
    return replica, manifest


def _prepare_topics(cluster: Cluster, topics: Topics, options: WorkerOptions) -> None:
    create_missing(cluster, topics.specs(options.partitions))
    refuse_lossy(cluster, topics)


def _found(cluster: Cluster, reader: Reader, topics: Topics, options: WorkerOptions) -> None:
    """Write the first snapshot: the model that the options describe."""
    origin = None
    if options.start_from:
        served = ServedModel.load(options.start_from, options.model)
        origin = Lineage.within(ServedModel.restore(Path(options.start_from).read_bytes())[1])
    else:
        served = ServedModel.build(options.model)
    lineage = Lineage(
        topics=topics,
        fields=options.fields or Fields(),
        classes=sorted(options.classes) if options.classes else None,
    )
    replica = Replica(served, lineage)
    _prepare_topics(cluster, topics, options)
    lineage.labels_id = cluster.topic(topics.labels).id
    # An export of these very labels must not learn them a second time.
    if origin and (origin.topics.labels, origin.labels_id) == (topics.labels, lineage.labels_id):
        lineage.marks = origin.marks
    check_log(cluster, replica, options.accept_gap)
    data = model_file.encode(replica.capture())
    # With no progress to its name, so that the first founder wins whatever the others bring.
    SnapshotTopic(cluster, reader, topics.snapshots).save(data, (0, 0))
    log.info("Started a new %s model", served.model.kind)


def _check_reading(lineage: Lineage, topics: Topics, options: WorkerOptions) -> None:
    """Workers that read labels or settings differently would not have the same model."""
    options_by_role = {"events": "--events-topic", "control": "--control-topic", "group": "--group"}
    differences = [
        f"{option} {getattr(lineage.topics, role)}"
        for role, option in options_by_role.items()
        if getattr(lineage.topics, role) != getattr(topics, role)
    ]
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


def _warn_of_unused_settings(served: ServedModel, spec: ModelSpec) -> None:
    for name, value in spec.settings.items():
        try:
            if parse_setting(name, str(value)) == served.settings.initial.get(name):
                continue
        except ValueError as error:
            raise WorkerError(str(error)) from None
        log.warning("Ignoring %s=%s, which seeds only a new model: use `streamnb set`", name, value)
