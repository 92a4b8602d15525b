"""From the snapshots topic to a replica, and the first snapshot of a new model."""

import dataclasses
import logging
from typing import Any, NamedTuple

from streamnb import model_file
from streamnb.consumers.errors import UserError, WorkerError
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.options import WorkerOptions
from streamnb.consumers.kafka.state.generations import publish_generation
from streamnb.consumers.kafka.state.label_log import accept_gaps, check_log
from streamnb.consumers.kafka.state.lineage import EMPTY, Lineage, Wiring
from streamnb.consumers.kafka.state.replica import Replica
from streamnb.consumers.kafka.state.snapshot_index import Manifest
from streamnb.consumers.kafka.state.snapshot_writer import capture
from streamnb.consumers.kafka.state.snapshots import SnapshotTopic, new_id
from streamnb.consumers.kafka.state.topics import Topics, create_missing, refuse_lossy
from streamnb.consumers.records.schema import Fields
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.settings import parse_setting
from streamnb.consumers.serving.spec import ModelSpec

log = logging.getLogger(__name__)

_OTHER_MODEL = "Leave those options out, use another --name, or see `streamnb rebuild`."


class Snapshot(NamedTuple):
    served: ServedModel
    lineage: Lineage
    manifest: Manifest

    def replica(self, topics: Topics | None = None, explain: int = 0) -> Replica:
        self.lineage.topics = topics or self.lineage.topics
        replica = Replica(self.served, self.lineage, explain)
        replica.control_end = self.manifest.progress[1]
        return replica


def load_snapshot(
    cluster: Cluster, topic: SnapshotTopic, spec: ModelSpec | None = None
) -> Snapshot | None:
    """The best snapshot; None if there is none, or not even the topic.

    `spec` must describe its model, unless a rebuild has changed the model since: a worker's
    options then still start it.
    """

    def decode(data: bytearray) -> tuple[ServedModel, Lineage]:
        try:
            served = ServedModel.restore(data, spec)
        except model_file.NewerFileError as error:  # an older snapshot would be no substitute
            raise WorkerError(f"A newer streamnb has written to {topic.name}: {error}") from error
        except UserError as error:
            mismatch = str(error)
        else:
            mismatch = ""
        if mismatch:
            if not topic.index.generation or (served := ServedModel.restore(data)).needs_factory:
                raise WorkerError(f"{topic.name} holds another model: {mismatch}. {_OTHER_MODEL}")
            log.warning("Ignoring the model's options, since it has been rebuilt: %s", mismatch)
        if not (lineage := Lineage.of(served)):
            raise ValueError("it has no marks")
        return served, lineage

    loaded = topic.load(decode) if cluster.topics([topic.name]) else None
    return loaded and Snapshot(*loaded[0], loaded[1])


def require_snapshot(cluster: Cluster, topic: SnapshotTopic, spec: ModelSpec | None) -> Snapshot:
    if snapshot := load_snapshot(cluster, topic, spec):
        return snapshot
    raise no_model(topic.name)


def no_model(topic: str) -> WorkerError:
    return WorkerError(
        f"There is no model in {topic}. Check --name, or start a worker with `streamnb run` first."
    )


def find_wiring(cluster: Cluster, name: str) -> tuple[str, Wiring] | None:
    """The kind of the model in a snapshots topic, and how to talk to it; None if there is none."""
    topic = SnapshotTopic(cluster, name)
    manifest = topic.manifest() if cluster.topics([name]) else None
    if manifest and manifest.kind and manifest.wiring:
        return manifest.kind, manifest.wiring
    snapshot = load_snapshot(cluster, topic)
    return snapshot and (snapshot.served.model.kind, snapshot.lineage)


def recover(
    cluster: Cluster, topic: SnapshotTopic, topics: Topics, options: WorkerOptions
) -> tuple[Replica, Manifest]:
    """A worker's replica as the best snapshot has it. The first worker writes that snapshot.

    The options are judged before any topic is made, so that a mistake leaves nothing behind.
    """
    snapshot = load_snapshot(cluster, topic, options.model)
    if not snapshot:
        _write_first_snapshot(cluster, topic, topics.filled_from(topics), options)
        # Read back rather than kept, so that workers that start together agree on one model.
        snapshot = require_snapshot(cluster, topic, options.model)
    elif options.start_from:
        log.warning("Ignoring --from, because %s holds a snapshot", topic.name)
    topics = topics.filled_from(snapshot.lineage.topics)
    _check_options(snapshot, topics, options)
    _prepare_topics(cluster, topics, options)
    replica, manifest = snapshot.replica(topics, options.explain), snapshot.manifest
    if options.accept_gap and accept_gaps(cluster, replica):
        # Within one generation, a snapshot with the higher marks would outrank this one.
        manifest = publish_generation(cluster, topic, replica)
    return replica, manifest


def _prepare_topics(cluster: Cluster, topics: Topics, options: WorkerOptions) -> None:
    create_missing(cluster, topics.specs(options.partitions))
    refuse_lossy(cluster, topics)


def _write_first_snapshot(
    cluster: Cluster, topic: SnapshotTopic, topics: Topics, options: WorkerOptions
) -> None:
    path, name = options.start_from, new_id()
    served = ServedModel.load(path, options.model) if path else ServedModel.build(options.model)
    lineage = Lineage(
        topics=topics,
        fields=options.fields or Fields(),
        classes=sorted(options.classes) if options.classes else None,
        origin=name if path or served.model.n_learned else EMPTY,
    )
    replica = Replica(served, lineage)
    _prepare_topics(cluster, topics, options)
    lineage.labels_id = cluster.topic(topics.labels).id
    lineage.continue_from(served)
    if options.accept_gap:
        accept_gaps(cluster, replica)
    check_log(cluster, replica)
    captured, manifest = capture(replica)
    # Workers that start together then rank equally, so all take the one that was written first.
    manifest.progress = 0, 0
    topic.save(model_file.pieces(captured), manifest, name=name)
    log.info("Started a new %s model", served.model.kind)


def _check_options(snapshot: Snapshot, topics: Topics, options: WorkerOptions) -> None:
    """Workers that read labels or settings differently would not have the same model."""
    served, lineage, _ = snapshot
    options_by_role = {"events": "--events-topic", "control": "--control-topic", "group": "--group"}
    wiring = [
        f"{option} {getattr(lineage.topics, role)}"
        for role, option in options_by_role.items()
        if getattr(lineage.topics, role) != getattr(topics, role)
    ]
    reading = []
    if options.fields:
        stored, asked = dataclasses.asdict(lineage.fields), dataclasses.asdict(options.fields)
        reading += [f"--{part}-field {name}" for part, name in stored.items() - asked.items()]
    if options.classes and sorted(options.classes) != lineage.classes:
        classes = lineage.classes
        reading.append(f"--classes {','.join(classes)}" if classes else "no --classes")
    if wiring or (reading and not lineage.generation):
        raise WorkerError(
            f"{topics.snapshots} holds a model that was started with "
            f"{' and '.join(sorted(wiring + reading))}. {_OTHER_MODEL}"
        )
    if reading:
        log.warning("Using %s, with which the model was rebuilt", " and ".join(sorted(reading)))
    for name, value in options.model.settings.items():
        if not _is_initial(served, lineage, name, value):
            log.warning(
                "Ignoring %s=%s, which seeds only a new model: use `streamnb set`", name, value
            )


def _is_initial(served: ServedModel, lineage: Lineage, name: str, value: Any) -> bool:
    try:
        return parse_setting(served.model, name, str(value)) == served.settings.initial.get(name)
    except ValueError as error:
        if lineage.generation:  # it may have suited the earlier kind of model
            return False
        raise WorkerError(str(error)) from None
