"""A replica as `status` and `export` give it to a user."""

import time
from pathlib import Path
from typing import Any

from streamnb.atomic import replacing
from streamnb.consumers.errors import WorkerError
from streamnb.consumers.kafka.state.offset_ranges import size
from streamnb.consumers.kafka.state.replica import Replica
from streamnb.consumers.kafka.state.watermarks import Watermarks
from streamnb.consumers.serving.settings import AUTO


def require_factory(replica: Replica, factory: Any) -> None:
    if replica.served.needs_factory and not factory:
        raise WorkerError(
            "This model comes from a factory, and only that code can read the latest labels: "
            "pass the workers' --model package.module:factory."
        )


def status_of(
    replica: Replica,
    snapshot_taken: float,
    in_snapshot: int,
    workers: int | None = 0,
    watermarks: Watermarks | None = None,
) -> dict[str, Any]:
    served, lineage, topics = replica.served, replica.lineage, replica.lineage.topics
    lag = watermarks.lag if watermarks else lambda _: 0
    return {
        "model": served.model.kind,
        "generation": lineage.generation,
        "excluded": sum(map(size, lineage.excluded.values())),
        "workers": workers,
        "learned": served.model.n_learned,
        "classes": list(served.model.classes_),
        "features": served.model.n_features,
        "settings": served.settings.current,
        "auto": [name for name, value in served.settings.values.items() if value == AUTO],
        "ignored_settings": served.settings.problems,
        "accuracy": served.metrics.accuracy,
        "log_loss": served.metrics.log_loss,
        "by_class": {name: each._asdict() for name, each in served.metrics.by_class().items()},
        "warnings": served.warnings,
        "lag": {
            "labels": lag(topics.labels),
            "events": 0 if topics.events == topics.labels else lag(topics.events),
        },
        "snapshot": {
            "age_seconds": max(0.0, time.time() - snapshot_taken),
            "learned": in_snapshot,
        },
    }


def write_model(replica: Replica, path: Path | str) -> int:
    """With its marks, so that a model that begins with the file learns no label twice."""
    with replacing(path) as file:
        replica.served.write(file, replica.lineage.as_extra())
    return replica.served.model.n_learned
