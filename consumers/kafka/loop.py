"""The loop: answer what the group hands over, follow the other workers, commit, take snapshots."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import repeat

from streamnb.consumers.kafka.clients.base import Batch, Offsets, Partition
from streamnb.consumers.kafka.cluster import Cluster
from streamnb.consumers.kafka.errors import OutOfRange, Unavailable, WorkerError
from streamnb.consumers.kafka.following import check_log, follow_labels, follow_settings
from streamnb.consumers.kafka.keeper import Keeper
from streamnb.consumers.kafka.member import Member
from streamnb.consumers.kafka.outbox import Answers, Outbox
from streamnb.consumers.kafka.pace import Pace
from streamnb.consumers.kafka.patience import Patience
from streamnb.consumers.kafka.reader import Reader
from streamnb.consumers.kafka.replica import Replica
from streamnb.consumers.kafka.reporter import Reporter
from streamnb.consumers.kafka.watcher import View, Watcher
from streamnb.consumers.predictions import Source, encode_records
from streamnb.consumers.results import Results

# How long an idle loop goes without looking at anything else.
_POLL_TIMEOUT = 0.05
# Other workers learn a label once it is committed, so commit often.
_COMMIT_INTERVAL = 0.25
# Each step of following fetches afresh, so steps are longer than polls.
_FOLLOW_FACTOR = 3
_LAST_SNAPSHOT_TIMEOUT = 20.0


@dataclass(kw_only=True)
class Loop:
    replica: Replica
    cluster: Cluster
    reader: Reader
    outbox: Outbox
    keeper: Keeper
    watcher: Watcher
    member: Member
    patience: Patience
    reporter: Reporter

    def __post_init__(self) -> None:
        self._topics = self.replica.lineage.topics
        self._view = View.of(self.cluster, self._topics)
        self._pace = Pace()

    def run(self) -> None:
        insist, commit_at = self.patience.insist, 0.0
        while not self.patience.stopping:
            self.patience.pulse()
            batches = insist(partial(self.member.poll, _POLL_TIMEOUT, self._pace.records))
            began = time.monotonic()
            for batch in batches:
                insist(partial(self._answer, batch))
            self._pace.note(sum(map(len, batches)), time.monotonic() - began)
            self._keep_up()
            if time.monotonic() >= commit_at:
                committed = insist(self.member.commit)
                if committed and self._keeps_snapshots() and self.keeper.is_due(self.replica):
                    insist(self._start_snapshot)
                commit_at = time.monotonic() + _COMMIT_INTERVAL
        self._finish()

    def _finish(self) -> None:
        insist = self.patience.insist
        if insist(self.member.commit) and self._keeps_snapshots():
            insist(lambda: self._look_at(View.of(self.cluster, self._topics)))
            insist(partial(self._follow_step, self._view))
            if self.keeper.finish(_LAST_SNAPSHOT_TIMEOUT) and self.keeper.is_behind(self.replica):
                insist(self._start_snapshot)
        self.member.close()  # the others need not wait for the snapshot
        self.keeper.finish(_LAST_SNAPSHOT_TIMEOUT)

    def _answer(self, batch: Batch) -> None:
        """Whatever can raise Unavailable comes before learning, so this can be tried again."""
        partition = batch.topic, batch.partition
        if batch.topic != self._topics.labels:
            self._publish(batch, self.replica.predict(batch))
        elif self._group_has_forgotten(partition, batch):
            self.member.skip_to(partition, self.replica.mark(partition))
            return
        else:
            # What lies before the batch was answered by an earlier owner.
            self._follow({partition: batch.start})
            for whole in self._without_holes(partition, batch):
                self._publish(whole, self.replica.predict_then_learn(whole))
        self.member.answered(partition, batch.stop)

    def _group_has_forgotten(self, partition: Partition, batch: Batch) -> bool:
        """With no committed offset the client starts at the earliest, where the mark is right."""
        return (
            batch.start < self.replica.mark(partition)
            and not self.member.has_answered(partition)
            and not self.cluster.committed(self._topics.group, [partition])
        )

    def _without_holes(self, partition: Partition, batch: Batch) -> list[Batch]:
        """A hole in the offsets is a transaction's marker, or else labels that the group's consumer
        has skipped. The reader never skips, so it settles which."""
        if batch.is_consecutive:
            return [batch]
        try:
            return list(self.reader.read({partition: range(batch.start, batch.stop)}))
        except OutOfRange:
            check_log(self.cluster, self.replica)  # passes if only learned labels are gone
            start = max(batch.start, self.cluster.span(partition).start)
            return list(self.reader.read({partition: range(start, batch.stop)}))

    def _publish(self, batch: Batch, stretches: Iterable[tuple[int, Results]]) -> None:
        answers = Answers([], [], [])
        sources = list(map(Source, repeat(batch.topic), repeat(batch.partition), batch.offsets))
        for start, results in stretches:
            stop = start + len(results.accepted) + len(results.refusals)
            answers.rows.extend(map(start.__add__, results.accepted))
            answers.predictions.extend(encode_records(results, sources[start:stop]))
            answers.refusals.extend((start + row, refusal) for row, refusal in results.refusals)
            self.reporter.answered(batch, start, results)
        if diverted := self.outbox.publish(batch, answers):
            self.reporter.answered(batch, 0, Results(refusals=diverted))
        self.reporter.published(batch)

    def _keep_up(self) -> None:
        """Apply new settings, and learn the labels that other workers have committed.

        These come before reading on, so too many labels show as lag, not as a stale model.
        """
        goal = self._view
        try:
            while not self.patience.stopping:
                if view := self.watcher.news():
                    self._look_at(view)
                if not self._follow_step(goal):
                    break
        except Unavailable as error:
            self.patience.complain(error)

    def _follow_step(self, view: View) -> bool:
        """Never past what is committed, so that whoever takes over a partition has not yet seen
        the labels that it must predict. False if there was nothing to learn."""
        backlogs = {
            partition: backlog
            for partition, committed in view.committed.items()
            if partition[0] == self._topics.labels
            and (backlog := min(committed, view.ends[partition]) - self.replica.mark(partition)) > 0
        }
        if backlogs:
            share = math.ceil(_FOLLOW_FACTOR * self._pace.records / len(backlogs))
            steps = {partition: min(backlog, share) for partition, backlog in backlogs.items()}
            began = time.monotonic()
            self._follow({each: self.replica.mark(each) + step for each, step in steps.items()})
            self._pace.note(sum(steps.values()), time.monotonic() - began)
        return bool(backlogs)

    def _look_at(self, view: View) -> None:
        topics, earlier = self._topics, self._view
        if view.topic_ids[topics.snapshots] != earlier.topic_ids[topics.snapshots]:
            raise WorkerError(f"{topics.snapshots} has been re-created. Start the worker again.")
        shrunk = any(end < earlier.ends.get(each, 0) for each, end in view.ends.items())
        if shrunk or view.topic_ids[topics.labels] != self.replica.lineage.labels_id:
            check_log(self.cluster, self.replica)
        if (
            view.ends[topics.control, 0] != self.replica.control_end
            or view.topic_ids[topics.control] != earlier.topic_ids[topics.control]
        ):
            follow_settings(self.cluster, self.reader, self.replica)
        self._view = view
        self.reporter.saw(view, earlier)
        self.patience.all_is_well()

    def _follow(self, targets: Offsets) -> None:
        follow_labels(self.cluster, self.reader, self.replica, targets)

    def _keeps_snapshots(self) -> bool:
        return (self._topics.labels, 0) in self.member.assignment

    def _start_snapshot(self) -> None:
        """Only ever right after a commit, so each label in a snapshot has had its answer."""
        check_log(self.cluster, self.replica)
        self.keeper.start(self.replica)
