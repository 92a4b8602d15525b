"""A server's counts of predictions and refusals, kept in its store for `status` to read."""

import contextlib
import time

import msgspec

from streamnb.consumers.errors import Unavailable
from streamnb.consumers.monitoring.monitor import Monitor
from streamnb.consumers.monitoring.traffic import Traffic
from streamnb.consumers.server.database import Database

_FILE = "traffic"
_INTERVAL = 2.0


class TrafficWriter:
    def __init__(self, database: Database, monitor: Monitor) -> None:
        self._database, self._monitor = database, monitor
        self._saved: Traffic | None = None
        self._due_at = 0.0

    def save_if_due(self) -> None:
        if time.monotonic() >= self._due_at:
            self.save()

    def save(self) -> None:
        self._due_at = time.monotonic() + _INTERVAL
        if (traffic := self._monitor.traffic()) != self._saved:
            # A model that the library taught may have classes that UTF-8 cannot hold.
            with contextlib.suppress(Unavailable, UnicodeError):
                with self._database.writing():
                    self._database.put_file(_FILE, [msgspec.json.encode(traffic)])
                self._saved = traffic


def read_traffic(database: Database) -> Traffic:
    with database.reading():
        data = database.file(_FILE)
    try:
        return msgspec.json.decode(data, type=Traffic)
    except msgspec.DecodeError:  # no server has written any
        return Traffic()
