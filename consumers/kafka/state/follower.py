"""Keeps a replica current with the labels and the settings, without joining the group."""

import logging
import math

from streamnb.consumers.errors import OutOfRange, WorkerError
from streamnb.consumers.kafka.clients.base import Offsets
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.state.control import read_overrides
from streamnb.consumers.kafka.state.replica import START_AGAIN, Replica
from streamnb.consumers.kafka.state.watermarks import Watermarks

log = logging.getLogger(__name__)


class Follower:
    """It never learns past the group's committed offsets, so that whoever takes over a partition
    has not yet seen the labels that it must predict."""

    def __init__(self, cluster: Cluster, replica: Replica) -> None:
        self.cluster = cluster
        self.replica = replica
        self.topics = replica.lineage.topics

    def catch_up(self, accept_gap: bool = False) -> None:
        """Apply the settings, and learn every committed label.

        Only a starting worker may accept a gap: a running one cannot tell whether a newer
        snapshot holds those labels.
        """
        self.check_log(accept_gap)
        self._apply_settings()
        partitions = self.cluster.topic(self.topics.labels).partitions
        committed = self.cluster.committed(self.topics.group, partitions)
        ends = self.cluster.ends(partitions)
        self.learn_until({each: min(offset, ends[each]) for each, offset in committed.items()})

    def observe(self, latest: Watermarks, earlier: Watermarks) -> None:
        """Check what has changed between two watermarks, and apply any new settings."""
        topics = self.topics
        if latest.topic_ids[topics.snapshots] != earlier.topic_ids[topics.snapshots]:
            raise WorkerError(f"{topics.snapshots} has been re-created. Start the worker again.")
        shrunk = any(end < earlier.ends.get(each, 0) for each, end in latest.ends.items())
        if shrunk or latest.topic_ids[topics.labels] != self.replica.lineage.labels_id:
            self.check_log()
        if (
            latest.ends[topics.control, 0] != self.replica.control_end
            or latest.topic_ids[topics.control] != earlier.topic_ids[topics.control]
        ):
            self._apply_settings()

    def step(self, goal: Watermarks, most: int) -> int:
        """Learn up to about `most` of the labels committed at `goal`, and say how many."""
        mark, committed = self.replica.mark, goal.committed_in(self.topics.labels)
        behind = {each: offset for each, offset in committed.items() if offset > mark(each)}
        share = math.ceil(most / max(len(behind), 1))
        targets = {each: min(offset, mark(each) + share) for each, offset in behind.items()}
        count = sum(target - mark(each) for each, target in targets.items())
        self.learn_until(targets)
        return count

    def learn_until(self, targets: Offsets) -> None:
        """Learn from each mark up to its target, answering nothing: that is the owner's job."""
        replica = self.replica
        ranges = {each: range(replica.mark(each), target) for each, target in targets.items()}
        try:
            for batch in self.cluster.read(ranges):
                replica.learn(batch)
        except OutOfRange:
            self.check_log()  # says what is missing, and what to do
            raise
        for partition, target in targets.items():
            replica.advance(partition, target)

    def check_log(self, accept_gap: bool = False) -> None:
        """Stop unless the labels topic is the one that the marks are about, and still whole."""
        labels = self.cluster.topic(self.topics.labels)
        if labels.id != self.replica.lineage.labels_id:
            raise WorkerError(
                f"{self.topics.labels} is not the topic that the model learned from: it has been "
                f"re-created, or --labels-topic has changed. {START_AGAIN}"
            )
        starts, ends = self.cluster.starts(labels.partitions), self.cluster.ends(labels.partitions)
        self.replica.check_marks(starts, ends, accept_gap)

    def _apply_settings(self) -> None:
        overrides, end = read_overrides(self.cluster, self.topics.control)
        settings = self.replica.served.settings
        known_problems = settings.problems
        if settings.apply(overrides):
            log.info("Settings: %s", ", ".join(f"{k}={v}" for k, v in settings.values.items()))
        for name, problem in settings.problems.items() - known_problems.items():
            log.warning("Ignoring the setting %r: %s", name, problem)
        self.replica.control_end = end
