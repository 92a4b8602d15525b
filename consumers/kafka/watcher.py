"""Keeps an eye on the topics from a thread of its own, so that the loop never waits to ask."""

import contextlib
import threading
from dataclasses import dataclass

from streamnb.consumers.kafka.clients.base import Offsets
from streamnb.consumers.kafka.cluster import Cluster
from streamnb.consumers.kafka.connection import Connection
from streamnb.consumers.kafka.topics import Topics

# A setting applies, and a label learned elsewhere arrives, about this long after it could.
_INTERVAL = 0.2


@dataclass(frozen=True)
class View:
    """Where the input, control and snapshots topics end, and how far the group has got."""

    topic_ids: dict[str, str | None]
    starts: Offsets  # only where the group has not begun
    ends: Offsets
    committed: Offsets

    @classmethod
    def of(cls, cluster: Cluster, topics: Topics) -> "View":
        found = cluster.existing([*topics.inputs, topics.control, topics.snapshots])
        inputs = [partition for name in topics.inputs for partition in found[name].partitions]
        committed = cluster.committed(topics.group, inputs)
        ends = cluster.ends([*inputs, (topics.control, 0), (topics.snapshots, 0)])
        starts = cluster.starts(each for each in inputs if each not in committed and ends[each])
        return cls({name: info.id for name, info in found.items()}, starts, ends, committed)

    def lag(self, topic: str) -> int:
        """How many offsets of an input topic the group has yet to commit."""
        return sum(
            max(0, end - self.committed.get(partition, self.starts.get(partition, 0)))
            for partition, end in self.ends.items()
            if partition[0] == topic
        )


class Watcher:
    def __init__(self, connection: Connection, topics: Topics) -> None:
        self._news: list[View | Exception] = []
        self._closed = threading.Event()
        arguments = connection, topics
        threading.Thread(target=self._watch, args=arguments, name="watcher", daemon=True).start()

    def news(self) -> View | None:
        """A view not handed out before, if there is one. Raises what kept it from being taken."""
        if not self._news:
            return None
        latest = self._news.pop()
        if isinstance(latest, Exception):
            raise latest
        return latest

    def close(self) -> None:
        self._closed.set()

    def _watch(self, connection: Connection, topics: Topics) -> None:
        with contextlib.closing(Cluster(connection)) as cluster:
            while not self._closed.is_set():
                try:
                    self._news[:] = [View.of(cluster, topics)]
                except Exception as error:
                    self._news[:] = [error]
                self._closed.wait(_INTERVAL)
