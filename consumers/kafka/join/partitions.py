"""The partitions that a joiner has been given, how far it has got in each, and their caches."""

from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path

from streamnb.consumers.errors import Unavailable
from streamnb.consumers.kafka.clients.base import Offsets, Partition, RecordBatch
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.join.cache import Cache
from streamnb.consumers.kafka.join.entries import Rules, Timeout
from streamnb.consumers.kafka.join.options import JoinTopics
from streamnb.consumers.kafka.join.progress import Checkpoint, Progress, lost_state
from streamnb.consumers.kafka.join.reporter import Reporter
from streamnb.consumers.kafka.join.state import Outcome
from streamnb.consumers.kafka.state.label_log import describe


class Partitions:
    def __init__(
        self,
        cluster: Cluster,
        topics: JoinTopics,
        progress: Progress,
        reporter: Reporter,
        cache_dir: Path | None,
    ) -> None:
        self._cluster, self._topics, self._progress = cluster, topics, progress
        self._reporter, self._cache_dir = reporter, cache_dir
        self._caches: dict[Partition, Cache] = {}
        #: As of the last commit. Empty while nothing is assigned.
        self.committed: dict[Partition, Checkpoint] = {}
        self._positions: Offsets = {}
        # Ranges of offsets that gave no record, since the last commit.
        self._skipped: list[tuple[Partition, int, int]] = []
        # Those with a timeout on its way through the log.
        self._timing_out: set[Partition] = set()

    def assign(self, partitions: set[Partition]) -> Offsets:
        """Goes back to the last commit, and gives the offsets to read from."""
        cluster, topics, progress = self._cluster, self._topics, self._progress
        self.revoke()
        found = cluster.existing([*topics.inputs, topics.log, topics.progress])
        progress.check_topics(found)
        if partitions.difference(*(topic.partitions for topic in found.values())):
            raise Unavailable("Not every broker knows the new partitions yet.")
        progress.read_on(wait=True)
        logs = {each for each in partitions if each[0] == topics.log}
        for partition in self._caches.keys() - logs:
            self._caches.pop(partition).close()
        starts, ends = cluster.starts(partitions), cluster.high_watermarks(partitions)
        committed, offsets, to_replay = {}, {}, 0
        for name in topics.inputs:
            for partition, offset in progress.offsets(found[name]).items():
                if partition in partitions:
                    committed[partition] = Checkpoint(found[name].id, offset)
                    offsets[partition] = offset
        stored = progress.checkpoints(found[topics.log])
        for partition in logs:
            committed[partition] = at = stored.get(partition, Checkpoint(found[topics.log].id, 0))
            for start, stop in (at.first_needed, starts[partition]), (ends[partition], at.offset):
                if start < stop:
                    progress.read_on(wait=True)
                    if progress.checkpoints(found[topics.log]).get(partition, at) != at:
                        raise Unavailable("Another joiner has taken over.")
                    gone = describe(partition, start, stop)
                    raise lost_state(topics, f"Kafka has removed {gone}")
            cache = self._cache(partition)
            cache.resume(at)
            offsets[partition] = cache.position
            to_replay += at.offset - cache.position
        self.committed, self._positions = committed, dict(offsets)
        self._reporter.assigned(partitions, to_replay)
        return offsets

    def revoke(self) -> None:
        """A temporary cache is kept in case its partition comes back. The next owner may want a
        file."""
        self.committed, self._positions, self._skipped, self._timing_out = {}, {}, [], set()
        for partition, cache in list(self._caches.items()):
            if not cache.is_temporary:
                self._caches.pop(partition).close()

    def close(self) -> None:
        while self._caches:
            self._caches.popitem()[1].close()

    @property
    def is_restored(self) -> bool:
        return all(cache.position >= self.committed[p].offset for p, cache in self._owned())

    def advance(self, partition: Partition, start: int, stop: int) -> None:
        """The records from `start` to `stop` have been read, and none came before them."""
        expected = self._positions[partition]
        if cache := self._caches.get(partition):
            if start < expected:
                raise lost_state(
                    self._topics, f"Kafka has lost {describe(partition, start, expected)}"
                )
            cache.position = stop
        if expected < start:
            self._skipped.append((partition, expected, start))
        self._positions[partition] = stop

    def apply(self, batch: RecordBatch) -> Iterator[Outcome]:
        """The outcomes of those entries of the join log that no commit has covered."""
        partition = batch.topic, batch.partition
        state = self._caches[partition].state
        seen = bisect_left(batch.offsets, self.committed[partition].offset)
        old, new = batch[:seen], batch[seen:]
        deque(state.apply(old.offsets, old.keys, old.values), maxlen=0)
        if None in new.keys:  # only a timeout has no id
            self._timing_out.discard(partition)
        return state.apply(new.offsets, new.keys, new.values)

    def timeouts(self, watermark: int, rules: Rules, limit: int) -> Iterator[tuple[int, Timeout]]:
        """By partition number. Each has one at a time, which keeps transactions small."""
        for partition, cache in self._owned():
            if cache.position < self.committed[partition].offset or partition in self._timing_out:
                continue
            if timeout := cache.state.timeout(watermark, rules, cache.position, limit):
                self._timing_out.add(partition)
                yield partition[1], timeout

    def changed(self) -> dict[Partition, Checkpoint]:
        changed = {}
        for partition, position in self._positions.items():
            old, cache = self.committed[partition], self._caches.get(partition)
            if cache and position > old.offset:
                first = cache.state.first_needed()
                changed[partition] = Checkpoint(
                    old.topic_id, position, position if first is None else first
                )
            elif not cache and position != old.offset:
                changed[partition] = Checkpoint(old.topic_id, position)
        return changed

    def is_log_whole(self) -> bool:
        """Offsets are also skipped for transactions and compaction: only a log's start tells what
        has expired. Inputs that have are reported."""
        skipped, self._skipped = self._skipped, []
        starts = self._cluster.starts({each for each, _, _ in skipped}) if skipped else {}
        for partition, start, stop in skipped:
            if start < starts[partition]:
                if partition in self._caches:
                    return False
                self._reporter.expired(partition, start, min(stop, starts[partition]))
        return True

    def commit(self, changed: dict[Partition, Checkpoint]) -> None:
        """Call once Kafka has committed them."""
        self.committed |= changed
        for _, cache in self._owned():
            cache.commit()

    def first_needed(self) -> Offsets:
        return {each: self.committed[each].first_needed for each, _ in self._owned()}

    def held(self) -> Counter[str]:
        return sum((Counter(cache.state.held()) for _, cache in self._owned()), Counter())

    def _owned(self) -> list[tuple[Partition, Cache]]:
        return [(each, cache) for each, cache in self._caches.items() if each in self.committed]

    def _cache(self, partition: Partition) -> Cache:
        if partition not in self._caches:
            path = self._cache_dir and self._cache_dir / f"{partition[0]}-{partition[1]}.db"
            self._caches[partition] = Cache(path, self._progress.layout.id)
        return self._caches[partition]
