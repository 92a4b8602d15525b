"""The running model as seen from outside: its status, a copy of it, and changing its settings.

No worker is asked. The model is rebuilt from the topics, just as a new worker would do it.
"""

import contextlib
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from streamnb import model_file
from streamnb.atomic import replacing
from streamnb.consumers.kafka.cluster import Cluster
from streamnb.consumers.kafka.connection import Connection
from streamnb.consumers.kafka.control import read_overrides, write_overrides
from streamnb.consumers.kafka.errors import WorkerError
from streamnb.consumers.kafka.following import catch_up
from streamnb.consumers.kafka.reader import Reader
from streamnb.consumers.kafka.recovery import load_snapshot
from streamnb.consumers.kafka.replica import Replica
from streamnb.consumers.kafka.snapshots import Manifest
from streamnb.consumers.kafka.topics import Topics
from streamnb.consumers.kafka.watcher import View
from streamnb.consumers.settings import AUTO
from streamnb.consumers.spec import ModelSpec


class _Stored(NamedTuple):
    cluster: Cluster
    reader: Reader
    replica: Replica
    manifest: Manifest


@contextlib.contextmanager
def _stored(connection: Connection, topics: Topics, model: Any = None) -> Iterator[_Stored]:
    """The best snapshot. It names the other topics, so only the snapshots topic is needed."""
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(contextlib.closing(Cluster(connection)))
        reader = stack.enter_context(contextlib.closing(Reader(connection, topics.group)))
        spec = ModelSpec(model) if model else None
        loaded = load_snapshot(cluster, reader, topics.snapshots, spec)
        if not loaded:
            raise WorkerError(
                f"There is no model in {topics.snapshots}. Check --name, or start a worker with "
                "`streamnb run` first."
            )
        served, lineage, manifest = loaded
        yield _Stored(cluster, reader, Replica(served, lineage), manifest)


def _bring_up_to_date(stored: _Stored, model: Any) -> None:
    if stored.replica.served.has_pipeline and not model:
        raise WorkerError(
            "This model is a pipeline, and only its own code can read the latest labels: "
            "pass the workers' --model package.module:factory."
        )
    catch_up(stored.cluster, stored.reader, stored.replica)


def read_status(connection: Connection, topics: Topics, *, model: Any = None) -> dict[str, Any]:
    """Settings, size, running metrics, lag and snapshot, as plain data.

    `model` is the workers' factory, if they serve a pipeline.
    """
    with _stored(connection, topics, model) as stored:
        served, topics = stored.replica.served, stored.replica.lineage.topics
        in_snapshot = served.model.n_learned
        _bring_up_to_date(stored, model)
        view = View.of(stored.cluster, topics)
        workers = stored.cluster.members(topics.group)
    return {
        "model": served.model.kind,
        "workers": workers,
        "learned": served.model.n_learned,
        "classes": list(served.model.classes_),
        "features": served.model.n_features,
        "settings": served.settings.current,
        "auto": [name for name, value in served.settings.values.items() if value == AUTO],
        "ignored_settings": served.settings.problems,
        "accuracy": served.metrics.accuracy,
        "log_loss": served.metrics.log_loss,
        "lag": {
            "labels": view.lag(topics.labels),
            "events": 0 if topics.events == topics.labels else view.lag(topics.events),
        },
        "snapshot": {
            "age_seconds": max(0.0, time.time() - stored.manifest.taken),
            "learned": in_snapshot,
        },
    }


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
    with _stored(connection, topics, model) as stored:
        if not last_snapshot:
            _bring_up_to_date(stored, model)
    with replacing(path) as file:
        file.write(model_file.encode(stored.replica.capture()))
    return stored.replica.served.model.n_learned


def change_settings(connection: Connection, topics: Topics, settings: Mapping[str, Any]) -> None:
    """Change settings on every worker: all of them or, if one does not suit the model, none.

    A value is a number, "auto", or None to return to the initial value.
    """
    asked = {name: None if v is None else str(v).encode() for name, v in settings.items()}
    with _stored(connection, topics) as (cluster, reader, replica, _):
        control, check = replica.lineage.topics.control, replica.served.settings.check
        overrides, _ = read_overrides(cluster, reader, control)
        before = check(overrides)
        for name, problem in check(overrides | asked).items():
            if name in asked or name not in before:
                raise WorkerError(f"Nothing was changed: {problem}.")
        write_overrides(cluster, control, asked)
