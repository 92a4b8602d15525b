"""A partition's state in SQLite: in a temporary file, or in one that outlasts the joiner."""

import logging
import sqlite3
from contextlib import ExitStack
from pathlib import Path

from streamnb.consumers.kafka.join.progress import Checkpoint
from streamnb.consumers.kafka.join.state import State

log = logging.getLogger(__package__)

# For each partition, however much it holds.
_MEMORY_KIB = 8 * 1024
_SET_UP = f"""
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA page_size = 16384;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA cache_size = -{_MEMORY_KIB};
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS position (join_id TEXT PRIMARY KEY, offset INTEGER);
COMMIT;
"""


class Cache:
    """It is committed only after Kafka's transaction, so it may be behind but never ahead."""

    def __init__(self, path: Path | None, join_id: str) -> None:
        self._path, self._join_id = path, join_id
        try:
            self._open()
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:  # by a joiner that is frozen
                self._path = None
            log.warning("Not using what %s holds: %s", path, error)
            self._remove()
            self._open()

    @property
    def is_temporary(self) -> bool:
        return self._path is None

    def resume(self, checkpoint: Checkpoint) -> None:
        """Sets `position` to where a replay up to the checkpoint must begin."""
        self._database.rollback()
        query = "SELECT offset FROM position WHERE join_id = ?"
        (stored,) = self._database.execute(query, (self._join_id,)).fetchone() or (-1,)
        if not checkpoint.first_needed <= stored <= checkpoint.offset:
            self.close()
            self._remove()
            self._open()
            stored = checkpoint.first_needed
        #: All before this offset has been applied.
        self.position = self._committed = stored

    def commit(self) -> None:
        if self.position != self._committed:
            row = self._join_id, self.position
            self._database.execute("INSERT OR REPLACE INTO position VALUES (?, ?)", row)
            self._database.commit()
            self._committed = self.position

    def close(self) -> None:
        self._database.close()

    def _open(self) -> None:
        if self._path:
            self._path.touch(0o600)  # it holds users' messages
        # kafka-python tells of a rebalance on its own thread, while ours waits.
        self._database = sqlite3.connect(self._path or "", timeout=0, check_same_thread=False)
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._database.executescript(_SET_UP)
            self.state = State(self._database)
            on_failure.pop_all()

    def _remove(self) -> None:
        for suffix in ("-wal", "") if self._path else ():
            Path(f"{self._path}{suffix}").unlink(missing_ok=True)
