"""Where the topics end and the group stands, asked for in a thread so that nobody waits."""

import threading
from contextlib import closing
from dataclasses import dataclass

from streamnb.consumers.kafka.clients.base import Offsets
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.clients.connection import Connection
from streamnb.consumers.kafka.state.topics import Topics

# A setting applies, and a label learned elsewhere arrives, about this long after it could.
_INTERVAL = 0.2


@dataclass(frozen=True)
class Watermarks:
    """Where the input, control and snapshots topics end, and how far the group has got."""

    topic_ids: dict[str, str | None]
    starts: Offsets  # only where the group has not begun
    ends: Offsets
    committed: Offsets

    @classmethod
    def of(cls, cluster: Cluster, topics: Topics) -> Watermarks:
        found = cluster.existing([*topics.inputs, topics.control, topics.snapshots])
        inputs = [partition for name in topics.inputs for partition in found[name].partitions]
        committed = cluster.committed(topics.group, inputs)
        ends = cluster.ends([*inputs, (topics.control, 0), (topics.snapshots, 0)])
        starts = cluster.starts(each for each in inputs if each not in committed and ends[each])
        return cls({name: info.id for name, info in found.items()}, starts, ends, committed)

    def committed_in(self, topic: str) -> Offsets:
        return {p: min(at, self.ends[p]) for p, at in self.committed.items() if p[0] == topic}

    def lag(self, topic: str) -> int:
        """How many offsets of an input topic the group has yet to commit."""
        return sum(
            max(0, end - self.committed.get(partition, self.starts.get(partition, 0)))
            for partition, end in self.ends.items()
            if partition[0] == topic
        )


class WatermarkPoller:
    def __init__(self, connection: Connection, topics: Topics) -> None:
        self._latest: list[Watermarks | Exception] = []
        self._closed = threading.Event()
        arguments = connection, topics
        threading.Thread(target=self._poll, args=arguments, name="watermarks", daemon=True).start()

    def take(self) -> Watermarks | None:
        """Watermarks not handed out before, if there are any. Raises what the last try raised."""
        if not self._latest:
            return None
        latest = self._latest.pop()
        if isinstance(latest, Exception):
            raise latest
        return latest

    def close(self) -> None:
        self._closed.set()

    def _poll(self, connection: Connection, topics: Topics) -> None:
        with closing(Cluster(connection, topics.group)) as cluster:
            while not self._closed.is_set():
                try:
                    self._latest[:] = [Watermarks.of(cluster, topics)]
                except Exception as error:
                    self._latest[:] = [error]
                self._closed.wait(_INTERVAL)
