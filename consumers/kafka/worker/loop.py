"""The loop: poll, answer, follow the other workers, and commit."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

from streamnb.consumers.errors import OutOfRange, Unavailable
from streamnb.consumers.kafka.clients.base import Partition, RecordBatch
from streamnb.consumers.kafka.state.follower import CannotDecode, Follower, decoding
from streamnb.consumers.kafka.state.watermarks import WatermarkPoller, Watermarks
from streamnb.consumers.kafka.worker.checkpoint import Checkpoint
from streamnb.consumers.kafka.worker.member import Member
from streamnb.consumers.kafka.worker.outbox import Answers, Outbox
from streamnb.consumers.kafka.worker.poll_size import PollSize
from streamnb.consumers.kafka.worker.reporter import Reporter
from streamnb.consumers.kafka.worker.retry import Retrier
from streamnb.consumers.kafka.worker.routes import outcomes_of
from streamnb.consumers.records.columns import lengths
from streamnb.consumers.records.predictions import PART_BYTES, Shape, encode_parts
from streamnb.consumers.records.results import Results

# How long an idle loop goes without looking at anything else.
_POLL_TIMEOUT = 0.05
# Each step of following fetches afresh, so steps are longer than polls.
_FOLLOW_FACTOR = 3


@dataclass
class Loop:
    member: Member
    follower: Follower
    outbox: Outbox
    checkpoint: Checkpoint
    poller: WatermarkPoller
    retrier: Retrier
    reporter: Reporter
    #: Puts the newest generation in the replica's place.
    reload: Callable[[], None]
    shape: Shape

    def __post_init__(self) -> None:
        self._commit_at = 0.0
        self._size = PollSize()
        self._watermarks = Watermarks.of(self.follower.cluster, self.follower.topics)

    def run(self) -> None:
        retry = self.retrier.call
        while not self.retrier.stopping:
            self.retrier.heartbeat()
            batches = retry(partial(self.member.poll, _POLL_TIMEOUT, self._size.records))
            began = time.monotonic()
            self._answer(batches)
            self._size.note(sum(map(len, batches)), time.monotonic() - began)
            self._follow()
            if not batches and self.checkpoint.holds_answers_back:
                self._commit_at = 0.0
            self._commit_if_due()
            if self.follower.is_outdated:
                retry(self.reload)
        retry(self._last_commit)

    def _commit_if_due(self) -> None:
        began = time.monotonic()
        if began >= self._commit_at or self.outbox.is_full or self.follower.is_outdated:
            self.retrier.call(self._commit)
            now = time.monotonic()
            self._commit_at = now + self.checkpoint.interval(now - began)

    def _commit(self, last: bool = False) -> None:
        self.checkpoint.commit(self.member, last=last)
        self.reporter.assigned(self.member.assignment())
        self.member.report_expired()

    def _last_commit(self) -> None:
        """Follows once more, so that the last snapshot holds the other workers' labels too."""
        self._commit()
        self._observe(Watermarks.of(self.follower.cluster, self.follower.topics))
        self._follow_step(self._watermarks)
        self._commit(last=True)

    def _answer(self, batches: list[RecordBatch]) -> None:
        labels = self.follower.topics.labels
        for batch in batches:
            if batch.topic == labels:
                self._answer_labels(batch)
        # Together, since a pass through the model costs as much as a hundred events do.
        if events := [batch for batch in batches if batch.topic != labels]:
            self._publish(events)
        for batch in events:
            self.checkpoint.add((batch.topic, batch.partition), batch.stop)

    def _answer_labels(self, batch: RecordBatch) -> None:
        """Each step is tried again by itself, so that nothing is published twice."""
        retry, partition = self.retrier.call, (batch.topic, batch.partition)
        # What lies before the batch was answered by an earlier owner.
        retry(partial(self.follower.learn_until, {partition: batch.start}))
        self.checkpoint.learning(partition, batch.start)
        for whole in retry(partial(self._without_holes, partition, batch)):
            retry(partial(self.follower.check_epoch, whole))
            self._publish([whole])
        self.checkpoint.add(partition, batch.stop)

    def _without_holes(self, partition: Partition, batch: RecordBatch) -> list[RecordBatch]:
        """A hole in the offsets is a transaction's marker, or else labels that the group's consumer
        has skipped. A range read never skips, so it settles which."""
        if batch.is_consecutive:
            return [batch]
        cluster = self.follower.cluster
        try:
            return list(cluster.read({partition: range(batch.start, batch.stop)}))
        except OutOfRange:
            self.follower.check_log()  # passes if only learned labels are gone
            start = max(batch.start, cluster.span(partition).start)
            return list(cluster.read({partition: range(start, batch.stop)}))

    def _results(self, batches: list[RecordBatch]) -> list[tuple[int, Results]]:
        """Decoding comes before learning, so this can be tried again."""
        with decoding():
            return self.follower.replica.answer(*batches)

    def _publish(self, batches: list[RecordBatch]) -> None:
        """Of one topic, with rows numbered through them all. With many classes, predictions are
        far larger than their inputs, and go out in parts."""
        answers, size, topic = Answers([], [], [], []), 0, batches[0].topic
        topics, is_routed = self.follower.topics, self.outbox.has_routes
        offsets = list(chain.from_iterable(batch.offsets for batch in batches))
        for start, results in self.retrier.call(partial(self._results, batches)):
            stop = start + len(results.accepted) + len(results.refusals)
            rows = map(start.__add__, results.accepted) if start else iter(results.accepted)
            outcomes = iter(outcomes_of(results, topic, topics) if is_routed else ())
            answers.refusals.extend((start + row, refusal) for row, refusal in results.refusals)
            partition = _partitions(batches, start, stop)
            sources = {"topic": topic, "partition": partition, "offset": offsets[start:stop]}
            for part in encode_parts(results, sources, self.shape):
                if size >= PART_BYTES:
                    self._send(batches, answers)
                    self.retrier.call(self.outbox.flush)
                    answers, size = Answers([], [], [], []), 0
                answers.rows.extend(islice(rows, len(part)))
                answers.outcomes.extend(islice(outcomes, len(part)))
                answers.predictions.extend(part)
                size += lengths(part)[0]
            self.reporter.answered(batches, start, results)
        self._send(batches, answers)
        for batch in batches:
            self.reporter.published(batch)

    def _send(self, batches: list[RecordBatch], answers: Answers) -> None:
        for batch, own in zip(batches, answers.split(list(map(len, batches))), strict=True):
            if (own.rows or own.refusals) and (diverted := self.outbox.publish(batch, own)):
                self.reporter.answered([batch], 0, Results(refusals=diverted))

    def _follow(self) -> None:
        """Apply new settings, and learn the labels that other workers have committed.

        These come before reading on, so too many labels show as lag, not as a stale model.
        """
        goal = self._watermarks
        try:
            while not self.retrier.stopping:
                if latest := self.poller.take():
                    self._observe(latest)
                if not self.retrier.call(partial(self._follow_step, goal), CannotDecode):
                    break
                self._commit_if_due()  # or a transaction would stay open for as long as this lasts
        except Unavailable as error:
            self.retrier.note_failure(error)

    def _follow_step(self, goal: Watermarks) -> int:
        began = time.monotonic()
        if count := self.follower.step(goal, _FOLLOW_FACTOR * self._size.records):
            self._size.note(count, time.monotonic() - began)
        return count

    def _observe(self, latest: Watermarks) -> None:
        self.follower.observe(latest, self._watermarks)
        self.reporter.saw(latest, self._watermarks)
        self._watermarks = latest
        self.retrier.note_success()
        consuming = self.member.check_consuming(latest)
        self.reporter.ready(consuming and not self.retrier.stopping)


def _partitions(batches: list[RecordBatch], start: int, stop: int) -> list[int] | int:
    """Of each of those rows, or the one that all have."""
    if len(batches) == 1:
        return batches[0].partition
    return [batch.partition for batch in batches for _ in batch.offsets][start:stop]
