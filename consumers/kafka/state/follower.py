"""Keeps a replica current with the labels and the settings, without joining the group."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from streamnb.consumers.errors import OutOfRange, Unavailable, WorkerError
from streamnb.consumers.kafka.clients.base import Offsets, RecordBatch
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.state.control import Control, read_control
from streamnb.consumers.kafka.state.label_log import check_log
from streamnb.consumers.kafka.state.lineage import is_same_topic
from streamnb.consumers.kafka.state.replica import Replica
from streamnb.consumers.kafka.state.snapshots import SnapshotTopic
from streamnb.consumers.kafka.state.watermarks import Watermarks


class CannotDecode(Unavailable):
    """Kafka answers, but not what the format needs, such as a schema registry."""


@contextmanager
def decoding() -> Iterator[None]:
    """For a replica's calls, which never wait for Kafka."""
    try:
        yield
    except Unavailable as error:
        raise CannotDecode(str(error)) from None


class Follower:
    """It never learns past the group's committed offsets, so that whoever takes over a partition
    has not yet seen the labels that it must predict."""

    def __init__(self, cluster: Cluster, replica: Replica, snapshots: SnapshotTopic) -> None:
        self.cluster = cluster
        self.replica = replica
        self.snapshots = snapshots
        self.topics = replica.lineage.topics
        #: Whether a rebuild has replaced the replica's generation.
        self.is_outdated = False
        self._control = Control(0)
        self._snapshots_end: int | None = None

    def catch_up(self) -> None:
        """Apply the settings, and learn every committed label."""
        self.check_log()
        self.apply_settings()
        self.learn_until(self.committed())

    def committed(self) -> Offsets:
        """Labels before the group's start count as committed: nobody will answer them."""
        labels = self.cluster.topic(self.topics.labels)
        committed = self.snapshots.start_in(self.topics.labels, labels)
        committed |= self.cluster.committed(self.topics.group, labels.partitions)
        ends = self.cluster.ends(labels.partitions)
        return {each: min(offset, ends[each]) for each, offset in committed.items()}

    def observe(self, latest: Watermarks, earlier: Watermarks) -> None:
        """Check what has changed between two watermarks, and apply any new settings."""
        topics = self.topics
        if not is_same_topic(*(each.topic_ids[topics.snapshots] for each in (latest, earlier))):
            raise WorkerError(f"{topics.snapshots} has been re-created. Start the worker again.")
        shrunk = any(end < earlier.ends.get(each, 0) for each, end in latest.ends.items())
        if shrunk or latest.topic_ids[topics.labels] != self.replica.lineage.labels_id:
            self.check_log()
        if (
            latest.ends[topics.control, 0] != self._control.end
            or latest.topic_ids[topics.control] != earlier.topic_ids[topics.control]
        ):
            self.apply_settings()
        # Reading the snapshots is costly, so it is done only once a rebuild has said to.
        generation, end = self.replica.lineage.generation, latest.ends[topics.snapshots, 0]
        if self._control.generation > generation and end != self._snapshots_end:
            self.is_outdated = self.snapshots.generation() > generation
            self._snapshots_end = end

    def step(self, goal: Watermarks, most: int) -> int:
        """Learn up to about `most` of the labels committed at `goal`, and say how many."""
        mark, committed = self.replica.mark, goal.committed_in(self.topics.labels)
        behind = {each: offset for each, offset in committed.items() if offset > mark(each)}
        share = math.ceil(most / max(len(behind), 1))
        targets = {each: min(offset, mark(each) + share) for each, offset in behind.items()}
        count = sum(target - mark(each) for each, target in targets.items())
        self.learn_until(targets)
        return count

    def learn_until(self, targets: Offsets, after_batch: Callable[[], None] = lambda: None) -> None:
        """Learn from each mark up to its target, answering nothing: that is the owner's job."""
        replica = self.replica
        ranges = {each: range(replica.mark(each), target) for each, target in targets.items()}
        try:
            for batch in self.cluster.read(ranges):
                self.check_epoch(batch)
                with decoding():
                    replica.learn(batch)
                after_batch()
        except OutOfRange:
            self.check_log()  # says what is missing, and what to do
            raise
        for partition, target in targets.items():
            replica.advance(partition, target)

    def check_log(self) -> None:
        check_log(self.cluster, self.replica)

    def check_epoch(self, batch: RecordBatch) -> None:
        """Call before using a batch of labels: a new leader may have lost earlier ones."""
        known = self.replica.lineage.epochs.get(batch.partition)
        if known and batch.leader_epoch not in (None, known[0]):
            self.check_log()

    def apply_settings(self) -> None:
        self._control = control = read_control(self.cluster, self.topics.control)
        self.replica.apply_settings(control.overrides)
        self.replica.control_end = control.settings_end
