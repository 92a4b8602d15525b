"""The commands on a store, whether or not a server is using it."""

import logging
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from streamnb.consumers.errors import UserError
from streamnb.consumers.kafka.clients.base import RecordBatch
from streamnb.consumers.kafka.state.exclusions import Exclusions, OnProgress, locate
from streamnb.consumers.kafka.state.lineage import EMPTY
from streamnb.consumers.kafka.state.offset_ranges import Ranges, union
from streamnb.consumers.kafka.state.replica import Replica
from streamnb.consumers.kafka.state.status import require_factory, status_of, write_model
from streamnb.consumers.kafka.state.successor import (
    RebuildOptions,
    exclude,
    figures,
    new_replica,
    report,
)
from streamnb.consumers.kafka.state.superseded import LeftOut, Spans, skipping_superseded
from streamnb.consumers.server.database import FORMAT, Database
from streamnb.consumers.server.store import model
from streamnb.consumers.server.store.model import LABELS, ORIGIN
from streamnb.consumers.server.store.traffic import read_traffic
from streamnb.consumers.server.window import erase_predicted
from streamnb.consumers.serving.recipe import Recipe
from streamnb.consumers.serving.settings import by_class, check_settings
from streamnb.consumers.serving.spec import ModelSpec
from streamnb.kinds import class_of

log = logging.getLogger(__name__)


def read_status(path: Path, factory: Any = None) -> dict[str, Any]:
    with closing(Database(path)) as database:
        replica, info = model.load(database, ModelSpec(factory) if factory else None)
        in_snapshot = replica.served.model.n_learned
        require_factory(replica, factory)
        model.catch_up(database, replica)
        traffic = read_traffic(database)
    return traffic.added_to(status_of(replica, info.taken, in_snapshot))


def read_replica(path: Path, factory: Any = None, last_snapshot: bool = False) -> Replica:
    with closing(Database(path)) as database:
        replica, _ = model.load(database, ModelSpec(factory) if factory else None)
        if not last_snapshot:
            require_factory(replica, factory)
            model.catch_up(database, replica)
    return replica


def export_model(path: Path, output: Path, factory: Any, last_snapshot: bool) -> int:
    replica = read_replica(path, factory, last_snapshot)
    if output.exists() and output.samefile(path):
        raise UserError(f"{output} is the store itself: name another file with -o")
    return write_model(replica, output)


def change_settings(path: Path, changes: Mapping[str, Any]) -> None:
    with closing(Database(path)) as database, database.writing():
        changes = by_class(changes, database.settings())
        check_settings(class_of(model.require_info(database).kind), changes)
        database.change_settings(changes)


def rebuild_model(path: Path, options: RebuildOptions, on_progress: OnProgress) -> dict[str, Any]:
    """Labels that are left out by id are erased too. The others stay in the store."""
    with closing(Database(path)) as database:
        old, _ = model.load(database, None)
        lineage, recipe = old.lineage, Recipe.of(old.served)
        before = _live_figures(database, old, options.model) if options.dry_run else None
        corrected_ids = frozenset(old.served.corrections.held)
        del old  # so that two models are never in memory
        file = Path(options.start_from).read_bytes() if options.start_from else None
        with database.reading():
            replica = new_replica(lineage, recipe, options, file, database.file, lineage.labels_id)
            end = database.end()
            find = partial(locate, str(path), {LABELS: range(end)}, database.read, FORMAT)
            others, _ = find(replace(options.without, ids=()), on_progress)
            erased, missing = find(Exclusions(ids=options.without.ids), on_progress)
        ranges = union([*others.get(LABELS, []), *erased.get(LABELS, [])])
        named, replica.format = {LABELS: ranges} if ranges else {}, FORMAT
        exclude(replica, [LABELS], lineage.excluded, named)
        left_out = LeftOut(named, corrected_ids, frozenset(options.without.ids))
        spans, learning = (
            {LABELS: range(replica.mark(LABELS), end)},
            partial(on_progress, "Learning"),
        )
        model.apply_settings(database, replica)
        with skipping_superseded(replica, spans, partial(_read, database), left_out, on_progress):
            model.learn_labels(database, replica, learning, end)
        model.learn_labels(database, replica, learning)  # what has come meanwhile
        if not options.dry_run:
            _publish(database, replica, file, erased.get(LABELS, []), options.without.ids)
    return report(replica, named, missing, before) | {"labels_topic": None}


def _read(database: Database, spans: Spans) -> Iterator[RecordBatch]:
    with database.reading():
        yield from database.read(spans)


def _live_figures(database: Database, replica: Replica, spec: ModelSpec) -> dict[str, Any]:
    if replica.served.needs_factory and spec.is_factory:
        with suppress(UserError):  # the factory is a new one
            replica, _ = model.load(database, ModelSpec(spec.model))
    if not replica.served.lacks_factory:
        model.catch_up(database, replica)
    return figures(replica.served)


def _publish(
    database: Database, replica: Replica, file: bytes | None, erased: Ranges, ids: Collection[str]
) -> None:
    lineage, parent = replica.lineage, replica.lineage.generation
    lineage.generation += 1
    if file is not None:
        lineage.origin = ORIGIN
    info, pieces = model.capture(replica)
    with database.writing():
        if model.require_info(database).generation != parent:
            raise UserError(
                "Another rebuild has run at the same time, so this one has changed nothing. "
                "Run it again."
            )
        database.put_snapshot(info, pieces)
        if file is not None or lineage.origin == EMPTY:
            database.put_file(ORIGIN, [file or b""])
        database.erase(erased)
        erase_predicted(database, ids)
    if erased and not database.empty_journal():
        log.warning("%s-wal may hold the erased messages until the server stops.", database.path)
