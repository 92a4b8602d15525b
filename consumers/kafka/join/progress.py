"""The progress topic: how far the joiners have got, written in each of their transactions.

The group's offsets cannot serve for that, since Kafka drops them after a week of downtime.
"""

import uuid
from contextlib import closing, suppress

import msgspec

from streamnb.consumers.errors import WorkerError
from streamnb.consumers.kafka.clients.base import Offsets, Partition
from streamnb.consumers.kafka.clients.cluster import Cluster, TopicInfo
from streamnb.consumers.kafka.clients.writer import CompactedWriter
from streamnb.consumers.kafka.join.options import JoinTopics
from streamnb.consumers.kafka.options import Start
from streamnb.consumers.kafka.state.lineage import is_same_topic
from streamnb.consumers.kafka.state.snapshots import Committed

_LAYOUT_KEY = b"layout"
_VERSION = 1


class Layout(msgspec.Struct):
    """What the first joiner found. Partitions that are added later would move ids, so they stay
    unused."""

    version: int
    #: Tells a cache of this join from that of an earlier one.
    id: str
    log_id: str | None
    log_partitions: int
    labels_partitions: int
    #: By input topic, where reading began.
    start: dict[str, Committed]


class Checkpoint(msgspec.Struct, frozen=True, omit_defaults=True):
    """Of one partition of an input topic or of the join log."""

    topic_id: str | None
    #: All before it has been dealt with.
    offset: int
    #: In the join log, where a replay must begin.
    first_needed: int = 0


def checkpoint_record(partition: Partition, checkpoint: Checkpoint) -> tuple[bytes, bytes]:
    return f"{partition[0]}/{partition[1]}".encode(), msgspec.json.encode(checkpoint)


def lost_state(topics: JoinTopics, cause: str) -> WorkerError:
    return WorkerError(
        f"{cause}, so the events that were waiting for labels are lost. To go on without them, "
        f"stop all joiners and delete the topics {topics.log} and {topics.progress}."
    )


class Progress:
    def __init__(self, cluster: Cluster, topics: JoinTopics) -> None:
        self._cluster, self._topics = cluster, topics
        self._partition: Partition = topics.progress, 0
        self._position = 0
        self._latest: dict[bytes | None, bytes | None] = {}

    def begin(self, start: Start) -> Layout:
        """The stored layout, which the first joiner writes."""
        cluster, topics = self._cluster, self._topics
        found = cluster.existing([*topics.inputs, *topics.outputs])
        # Asked first, because a joiner that starts just now writes the layout before the log.
        is_log_new = not any(cluster.high_watermarks(found[topics.log].partitions).values())
        self.read_on(wait=True)
        if _LAYOUT_KEY not in self._latest:
            if not is_log_new:
                raise lost_state(topics, f"{topics.progress} has been emptied or re-created")
            with closing(CompactedWriter(cluster, topics.progress)) as writer:
                writer.write({_LAYOUT_KEY: msgspec.json.encode(self._first_layout(found, start))})
            self.read_on(wait=True)
        with suppress(ValueError):
            self.layout = msgspec.json.decode(self._latest[_LAYOUT_KEY] or b"", type=Layout)
            if self.layout.version == _VERSION:
                self._progress_id = found[topics.progress].id
                self.check_topics(found)
                return self.layout
        raise WorkerError(f"A newer streamnb, or another program, has written {topics.progress}.")

    def check_topics(self, found: dict[str, TopicInfo]) -> None:
        topics = self._topics
        for name, id in (topics.log, self.layout.log_id), (topics.progress, self._progress_id):
            if not is_same_topic(id, found[name].id):
                raise lost_state(topics, f"{name} has been re-created")

    def read_on(self, wait: bool = False) -> None:
        """With `wait`, until the transactions that are open now have ended."""
        ends = self._cluster.high_watermarks if wait else self._cluster.ends
        end = ends([self._partition])[self._partition]
        start = self._position or self._cluster.starts([self._partition])[self._partition]
        for batch in self._cluster.read({self._partition: range(start, end)}):
            self._latest.update(zip(batch.keys, batch.values, strict=True))
        self._position = max(start, end)

    def checkpoints(self, topic: TopicInfo) -> dict[Partition, Checkpoint]:
        """Those of a topic that had the same name before are at offset 0."""
        found = {}
        for name, number in topic.partitions:
            if value := self._latest.get(f"{name}/{number}".encode()):
                stored = msgspec.json.decode(value, type=Checkpoint)
                is_current = is_same_topic(stored.topic_id, topic.id)
                found[name, number] = stored if is_current else Checkpoint(topic.id, 0)
        return found

    def offsets(self, topic: TopicInfo) -> Offsets:
        """Where to read on in each partition."""
        start = self.layout.start.get(topic.partitions[0][0], Committed()).offsets_in(topic)
        stored = {each: at.offset for each, at in self.checkpoints(topic).items()}
        return dict.fromkeys(topic.partitions, 0) | start | stored

    def _first_layout(self, found: dict[str, TopicInfo], start: Start) -> Layout:
        cluster, topics = self._cluster, self._topics
        partitions = [each for name in topics.inputs for each in found[name].partitions]
        if start == "earliest":
            offsets = cluster.starts(partitions)
        elif start == "latest":
            offsets = cluster.ends(partitions)
        else:
            offsets = cluster.offsets_since(partitions, start.timestamp())
        # A group that has offsets has lost its topics, and has labelled all before them.
        offsets |= cluster.committed(topics.group, partitions)
        return Layout(
            _VERSION,
            uuid.uuid4().hex,
            found[topics.log].id,
            len(found[topics.log].partitions),
            len(found[topics.model.labels].partitions),
            {name: Committed.of(found[name], offsets) for name in topics.inputs},
        )
