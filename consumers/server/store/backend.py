"""A server that keeps its labels and settings in a store."""

import contextlib
import fcntl
import logging
import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from streamnb.consumers.errors import Unavailable, UserError
from streamnb.consumers.kafka.options import WorkerOptions
from streamnb.consumers.kafka.state.starting import check_options, first_replica
from streamnb.consumers.kafka.state.status import status_of
from streamnb.consumers.monitoring.monitor import Monitor
from streamnb.consumers.records.message import Message, Refusal
from streamnb.consumers.server.backend import Refused
from streamnb.consumers.server.database import Database, encoded
from streamnb.consumers.server.store import model
from streamnb.consumers.server.store.model import LABELS, ORIGIN, TOPICS
from streamnb.consumers.server.store.traffic import TrafficWriter
from streamnb.consumers.server.window import Window
from streamnb.consumers.serving.inputs import without_attachments
from streamnb.consumers.serving.settings import AUTO

log = logging.getLogger(__name__)


class StoreBackend:
    """A label is written first, and then learned from the store just as it is after a restart."""

    outage: str | None = None

    def __init__(
        self, path: Path, options: WorkerOptions, monitor: Monitor, window: float | None = None
    ) -> None:
        self._options, self._monitor = options, monitor
        self.model_name: str | None = path.stem
        with contextlib.ExitStack() as stack:
            _lock(path, stack)
            # The options are judged before the store is made, so that a mistake leaves none.
            first = None if path.exists() else first_replica(TOPICS, options, ORIGIN)
            self._database = database = Database(path, create=True)
            stack.callback(database.close)
            self._traffic = TrafficWriter(database, monitor)
            with database.reading():
                has_model = database.snapshot_info() is not None
            if not has_model:
                self.replica = first or first_replica(TOPICS, options, ORIGIN)
                self._write_first_snapshot()
            elif options.start_from:
                log.warning("Ignoring --from, because %s holds a model", path)
            self._load()
            check_options(self.replica.served, self.replica.lineage, TOPICS, options, str(path))
            self.window = Window(database, window)
            self._opened = stack.pop_all()

    def append(self, requests: Sequence[Sequence[Message]]) -> list[Refused | None]:
        messages: Sequence[Message] = [message for request in requests for message in request]
        if self.replica.served.skips_attachments:
            messages = list(map(without_attachments, messages))
        with self._database.writing():
            messages = self.window.as_corrections(messages)
            offset = self._database.append([encoded(message) for message in messages])
            self.window.note_labels(messages)
        refusals = model.learn_labels(self._database, self.replica)
        if refusals and self.window.is_open:
            # So that such a label, when it is sent again, is not taken for one that was learned.
            refused = [messages[at - offset] for at in refusals if at >= offset]
            with contextlib.suppress(Unavailable), self._database.writing():
                self.window.note_labels(replace(each, label=each.replaces) for each in refused)
        outcomes = []
        for request in requests:
            outcomes.append(_first_refused(refusals, range(offset, offset + len(request))))
            offset += len(request)
        return outcomes

    def change_settings(self, changes: Mapping[str, Any]) -> None:
        with self._database.writing():
            self._database.change_settings(changes)
        model.catch_up(self._database, self.replica)

    def refresh(self) -> bool:
        try:
            with self._database.reading():
                generation = model.require_info(self._database).generation
            if generation != self.replica.lineage.generation:
                self._load()
                log.info("Switched to generation %d", self.replica.lineage.generation)
            model.catch_up(self._database, self.replica)
        except Unavailable as error:
            log.debug("%s Will try again.", error)
        # What a tuner chooses depends on where in the labels it was turned on, and only a
        # snapshot records that.
        values = self.replica.served.settings.values
        is_retuned = AUTO in values.values() and values != self._tried[1]
        if is_retuned or time.monotonic() >= self._due_at:
            self._save_snapshot()
        self._traffic.save_if_due()
        return False

    def status(self) -> dict[str, Any]:
        return status_of(self.replica, *self._snapshot)

    def close(self, is_sound: bool) -> None:
        with self._opened:
            if is_sound:
                self._save_snapshot()
                self._traffic.save()

    def _write_first_snapshot(self) -> None:
        lineage = self.replica.lineage
        lineage.labels_id = uuid.uuid4().hex
        info, pieces = model.capture(self.replica)
        with self._database.writing():
            self._database.put_snapshot(info, pieces)
            self._database.put_file(ORIGIN, pieces if lineage.origin == ORIGIN else [])
        log.info("Started a new %s model in %s", info.kind, self._database.path)

    def _load(self) -> None:
        """Any older model answers until this one has caught up."""
        replica, info = model.load(self._database, self._options.model)
        stored = replica.mark(LABELS), replica.served.settings.values
        learned = replica.served.model.n_learned
        model.catch_up(self._database, replica)
        self.replica, self._saved, self._tried = replica, stored, stored
        self._snapshot, self._monitor.snapshot_taken = (info.taken, learned), info.taken
        self._due_at = time.monotonic() + self._options.snapshot_interval

    def _save_snapshot(self) -> None:
        replica, database = self.replica, self._database
        self._due_at = time.monotonic() + self._options.snapshot_interval
        self._tried = replica.mark(LABELS), replica.served.settings.values
        if self._tried == self._saved:
            return
        info, pieces = model.capture(replica)
        try:
            with database.writing():
                if model.require_info(database).generation != info.generation:
                    return  # a rebuild has just ended
                database.put_snapshot(info, pieces)
        except Unavailable as error:
            log.warning("Could not save a snapshot. No label is lost by that. %s", error)
            return
        self._saved, learned = self._tried, replica.served.model.n_learned
        self._snapshot, self._monitor.snapshot_taken = (info.taken, learned), info.taken
        log.info("Saved a snapshot of %d events in %d bytes", learned, sum(map(len, pieces)))


def _lock(path: Path, stack: contextlib.ExitStack) -> None:
    """On a file of its own, as SQLite loses its locks when its file is closed by anyone else."""
    if not path.absolute().parent.is_dir():
        raise UserError(f"There is no folder {path.parent} to hold the store.")
    file = stack.enter_context(Path(f"{path.resolve()}-lock").open("a"))  # noqa: SIM115
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UserError(
            f"Another server is using {path}. Give this one its own --store, or let both follow "
            "one model on Kafka with --name."
        ) from None


def _first_refused(refusals: Mapping[int, Refusal], offsets: range) -> Refused | None:
    """These passed the check, but then other labels took the model's last room."""
    refused = [offset for offset in offsets if offset in refusals] if refusals else []
    if not refused:
        return None
    first = refusals[refused[0]]
    others = f"; {len(offsets) - len(refused):,} of the request's messages were learned"
    detail = first.detail + others * (len(offsets) > len(refused))
    return Refused(refused[0] - offsets.start, Refusal(first.reason, detail))
