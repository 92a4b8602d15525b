"""A store's model: a worker's replica, which follows a table where a worker's follows a topic."""

import time
from collections.abc import Callable

from streamnb import model_file
from streamnb.consumers.errors import UserError
from streamnb.consumers.kafka.state.replica import Replica
from streamnb.consumers.kafka.state.starting import restore
from streamnb.consumers.kafka.state.topics import Topics
from streamnb.consumers.records.message import Refusal
from streamnb.consumers.server.database import FORMAT, Database, SnapshotInfo
from streamnb.consumers.serving.spec import ModelSpec

TOPICS = Topics.named("store")
LABELS = TOPICS.labels, 0
ORIGIN = "origin"


def require_info(database: Database) -> SnapshotInfo:
    if info := database.snapshot_info():
        return info
    raise UserError(f"There is no model in {database.path}. Start `streamnb serve` on it first.")


def load(database: Database, spec: ModelSpec | None) -> tuple[Replica, SnapshotInfo]:
    """The model as its snapshot has it."""
    with database.reading():
        info, data = require_info(database), database.file("snapshot")
    try:
        replica = Replica(*restore(data, spec, str(database.path), is_rebuilt=info.generation > 0))
    except ValueError as error:
        raise UserError(f"The snapshot in {database.path} is damaged: {error}.") from None
    replica.format = FORMAT
    return replica, info


def catch_up(database: Database, replica: Replica) -> None:
    apply_settings(database, replica)
    learn_labels(database, replica)


def apply_settings(database: Database, replica: Replica) -> None:
    with database.reading():
        replica.apply_settings(database.settings())


def learn_labels(
    database: Database,
    replica: Replica,
    on_progress: Callable[[int, int], None] = lambda *_: None,
    until: int | None = None,
) -> dict[int, Refusal]:
    """Gives the labels that it refuses, by offset."""
    refusals: dict[int, Refusal] = {}
    with database.reading():
        start, end = replica.mark(LABELS), database.end() if until is None else until
        if start > end:
            raise UserError(f"The model has learned labels that {database.path} does not hold.")
        for first, stop in replica.unlearned(LABELS, end):
            for batch in database.read({LABELS: range(first, stop)}):
                refused = replica.learn_values(batch.values)
                refusals.update((batch.offsets[row], refusal) for row, refusal in refused)
                replica.move_past(batch)
                on_progress(batch.stop - start, end - start)
    replica.advance(LABELS, end)
    return refusals


def capture(replica: Replica) -> tuple[SnapshotInfo, list[bytes]]:
    served, lineage = replica.served, replica.lineage
    with replica.lock:
        captured = served.capture(lineage.as_extra())
    info = SnapshotInfo(lineage.generation, served.model.kind, time.time())
    return info, model_file.pieces(captured)
