"""The running model as seen from outside: its status, a copy of it, and changing its settings.

No worker is asked. The model is restored from the topics, just as a new worker would do it.
"""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.clients.connection import Connection
from streamnb.consumers.kafka.clients.writer import CompactedWriter
from streamnb.consumers.kafka.state.control import control_records, read_control
from streamnb.consumers.kafka.state.follower import Follower
from streamnb.consumers.kafka.state.recovery import find_wiring, no_model, require_snapshot
from streamnb.consumers.kafka.state.replica import Replica
from streamnb.consumers.kafka.state.snapshot_index import Manifest
from streamnb.consumers.kafka.state.snapshots import SnapshotTopic
from streamnb.consumers.kafka.state.status import require_factory, status_of, write_model
from streamnb.consumers.kafka.state.topics import Topics
from streamnb.consumers.kafka.state.traffic import recent_traffic
from streamnb.consumers.kafka.state.watermarks import Watermarks
from streamnb.consumers.serving.settings import THRESHOLD, by_class, check_settings
from streamnb.consumers.serving.spec import ModelSpec
from streamnb.kinds import class_of


def _load(cluster: Cluster, topics: Topics, model: Any) -> tuple[Follower, Manifest]:
    """The best snapshot. It names the other topics, so only the snapshots topic is needed."""
    topic = SnapshotTopic(cluster, topics.snapshots)
    snapshot = require_snapshot(cluster, topic, ModelSpec(model) if model else None)
    return Follower(cluster, snapshot.replica(), topic), snapshot.manifest


def _catch_up(follower: Follower, model: Any) -> None:
    require_factory(follower.replica, model)
    follower.catch_up()


def read_status(connection: Connection, topics: Topics, *, model: Any = None) -> dict[str, Any]:
    """Settings, size, rolling metrics, recent traffic, lag and snapshot, as plain data.

    `model` is the workers' factory, if they serve a pipeline.
    """
    with closing(Cluster(connection, topics.group)) as cluster:
        follower, manifest = _load(cluster, topics, model)
        topics, in_snapshot = follower.topics, follower.replica.served.model.n_learned
        _catch_up(follower, model)
        watermarks, workers = Watermarks.of(cluster, topics), cluster.members(topics.group)
        traffic = recent_traffic(cluster, follower.replica)
    status = status_of(follower.replica, manifest.taken, in_snapshot, workers, watermarks)
    return traffic.added_to(status)


def read_replica(
    connection: Connection, topics: Topics, model: Any = None, last_snapshot: bool = False
) -> Replica:
    with closing(Cluster(connection, topics.group)) as cluster:
        follower, _ = _load(cluster, topics, model)
        if not last_snapshot:
            _catch_up(follower, model)
    return follower.replica


def export_model(
    connection: Connection,
    topics: Topics,
    path: Path | str,
    *,
    model: Any = None,
    last_snapshot: bool = False,
) -> int:
    """Write the live model to a file, atomically, and return how many events it has learned.

    `last_snapshot` leaves out what came after it, and works without the labels topic.
    """
    return write_model(read_replica(connection, topics, model, last_snapshot), path)


def change_settings(connection: Connection, topics: Topics, settings: Mapping[str, Any]) -> None:
    """Change settings on every worker: all of them or, if one does not suit the model, none.

    A value is a number, "auto", or None to return to the initial value. "threshold" takes a
    mapping of classes to such values, or None for all classes.
    """
    with closing(Cluster(connection, topics.group)) as cluster:
        found = find_wiring(cluster, topics.snapshots)
        if not found:
            raise no_model(topics.snapshots)
        kind, wiring = found
        resets_all = settings.get(THRESHOLD, "") is None  # only that needs to read the topic
        overrides = read_control(cluster, wiring.topics.control).overrides if resets_all else {}
        settings = by_class(settings, overrides)
        check_settings(class_of(kind), settings)
        with closing(CompactedWriter(cluster, wiring.topics.control)) as writer:
            writer.write(control_records(settings))
