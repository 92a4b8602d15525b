"""From the snapshots topic to a replica, and the first snapshot of a new model."""

import logging
from typing import NamedTuple

from streamnb import model_file
from streamnb.consumers.errors import WorkerError
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.options import WorkerOptions
from streamnb.consumers.kafka.state.generations import publish_generation
from streamnb.consumers.kafka.state.label_log import accept_gaps, check_log
from streamnb.consumers.kafka.state.lineage import Lineage, Wiring
from streamnb.consumers.kafka.state.replica import Replica
from streamnb.consumers.kafka.state.snapshot_index import Manifest
from streamnb.consumers.kafka.state.snapshot_writer import capture
from streamnb.consumers.kafka.state.snapshots import SnapshotTopic, new_id
from streamnb.consumers.kafka.state.starting import (
    check_options,
    first_replica,
    restore,
    use_asked_registry,
)
from streamnb.consumers.kafka.state.topics import Topics, create_missing, refuse_lossy
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.spec import ModelSpec

log = logging.getLogger(__name__)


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
    """The best snapshot; None if there is none, or not even the topic."""

    def decode(data: bytearray) -> tuple[ServedModel, Lineage]:
        return restore(data, spec, topic.name, is_rebuilt=topic.index.generation > 0)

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
    check_options(snapshot.served, snapshot.lineage, topics, options, topics.snapshots)
    use_asked_registry(snapshot.lineage, options)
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
    name = new_id()
    replica = first_replica(topics, options, name)
    served, lineage = replica.served, replica.lineage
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
