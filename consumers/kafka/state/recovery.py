"""From the snapshots topic to a replica, and the first snapshot of a new model."""

import dataclasses
import logging

import msgspec

from streamnb import model_file
from streamnb.consumers.errors import UserError, WorkerError
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.options import WorkerOptions
from streamnb.consumers.kafka.state.follower import Follower
from streamnb.consumers.kafka.state.replica import Lineage, Replica, Wiring
from streamnb.consumers.kafka.state.snapshot_writer import capture
from streamnb.consumers.kafka.state.snapshots import Manifest, SnapshotTopic
from streamnb.consumers.kafka.state.topics import Topics, create_missing, refuse_lossy
from streamnb.consumers.records.schema import Fields
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.settings import parse_setting
from streamnb.consumers.serving.spec import ModelSpec

log = logging.getLogger(__name__)

_OTHER_MODEL = (
    "Start the worker as before or under another --name; docs/operations.md tells how to replace "
    "a model."
)


def load_snapshot(
    cluster: Cluster, topic: str, spec: ModelSpec | None
) -> tuple[ServedModel, Lineage, Manifest] | None:
    """The best snapshot; None if there is none, or not even the topic."""

    def decode(data: bytes) -> tuple[ServedModel, Lineage]:
        try:
            served = ServedModel.restore(data, spec)
        except UserError as error:
            raise WorkerError(f"{topic} holds another model: {error}. {_OTHER_MODEL}") from error
        lineage = Lineage.of(served)
        if not lineage:
            raise ValueError("it has no marks")
        return served, lineage

    if not cluster.topics([topic]):
        return None
    loaded = SnapshotTopic(cluster, topic).load(decode)
    return loaded and (*loaded[0], loaded[1])


def find_wiring(cluster: Cluster, topic: str) -> tuple[str, Wiring] | None:
    """The kind of the model in a snapshots topic, and how to talk to it; None if there is none."""
    manifest = SnapshotTopic(cluster, topic).manifest() if cluster.topics([topic]) else None
    if manifest and manifest.kind and manifest.wiring:
        return manifest.kind, manifest.wiring
    loaded = load_snapshot(cluster, topic, None)
    return loaded and (loaded[0].model.kind, loaded[1])


def recover(cluster: Cluster, topics: Topics, options: WorkerOptions) -> tuple[Replica, Manifest]:
    """A worker's replica as the best snapshot has it. The first worker writes that snapshot.

    The options are judged before any topic is made, so that a mistake leaves nothing behind.
    """
    loaded = load_snapshot(cluster, topics.snapshots, options.model)
    if loaded:
        _check_reading(loaded[1], topics, options)
        _prepare_topics(cluster, topics, options)
        if options.start_from:
            log.warning("Ignoring --from, because %s holds a snapshot", topics.snapshots)
    else:
        _write_first_snapshot(cluster, topics, options)
        # Read back rather than kept, so that workers that start together agree on one model.
        loaded = load_snapshot(cluster, topics.snapshots, options.model)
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


def _write_first_snapshot(cluster: Cluster, topics: Topics, options: WorkerOptions) -> None:
    path = options.start_from
    served = ServedModel.load(path, options.model) if path else ServedModel.build(options.model)
    origin = Lineage.of(served)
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
    Follower(cluster, replica).check_log(options.accept_gap)
    captured, manifest = capture(replica)
    # Workers that start together then rank equally, so all take the one that was written first.
    manifest.progress = 0, 0
    SnapshotTopic(cluster, topics.snapshots).save(model_file.encode(captured), manifest)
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
            if parse_setting(served.model, name, str(value)) == served.settings.initial.get(name):
                continue
        except ValueError as error:
            raise WorkerError(str(error)) from None
        log.warning("Ignoring %s=%s, which seeds only a new model: use `streamnb set`", name, value)
