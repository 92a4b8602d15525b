"""The loop: forward inputs to the join log, apply its entries, and commit both together."""

import contextlib
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from streamnb.consumers.errors import Unavailable, WorkerError
from streamnb.consumers.kafka.clients import client_for
from streamnb.consumers.kafka.clients.base import (
    POLL_RECORDS,
    GroupConsumer,
    Membership,
    Offsets,
    Partition,
    RecordBatch,
)
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.join.intake import Intake
from streamnb.consumers.kafka.join.options import JoinOptions, JoinTopics
from streamnb.consumers.kafka.join.partitions import Partitions
from streamnb.consumers.kafka.join.progress import Progress
from streamnb.consumers.kafka.join.reporter import Reporter
from streamnb.consumers.kafka.join.transaction import TransactionWriter
from streamnb.consumers.kafka.join.watermark import Watermark
from streamnb.consumers.kafka.state.follower import CannotDecode
from streamnb.consumers.kafka.state.lineage import is_same_topic
from streamnb.consumers.kafka.worker.retry import RETRY_PAUSE, Retrier

log = logging.getLogger(__package__)

# All in seconds.
_POLL_TIMEOUT = 0.05
_IDLE_COMMIT_INTERVAL = 0.1
# A busy joiner's transactions last this share of their timeout, up to a second.
_TIMEOUT_SHARE = 0.1
_SURVEY_INTERVAL = 0.5
_DELETE_INTERVAL = 10.0
# Beyond a session, for which a consumer may be outside its group, or the join log stand still.
_STALL_TIMEOUT = 20.0
# Counting what is held takes at most this share of the time.
_COUNTING_SHARE = 0.02


@dataclass
class Loop:
    cluster: Cluster
    topics: JoinTopics
    options: JoinOptions
    intake: Intake
    progress: Progress
    retrier: Retrier
    reporter: Reporter
    #: Says that the loop should end, so that another can begin with a model's schema.
    is_outdated: Callable[[], bool]

    def __post_init__(self) -> None:
        self._partitions = Partitions(
            self.cluster, self.topics, self.progress, self.reporter, self.options.cache_dir
        )
        self._watermark = Watermark()
        self._consumer: GroupConsumer | None = None
        self._writer: TransactionWriter | None = None
        self._limit = POLL_RECORDS
        self._committed_at = self._survey_at = self._count_at = self._delete_at = 0.0
        self._joined_at = time.monotonic()
        self._deleted: Offsets = {}
        self._unread_since: dict[tuple[Partition, int], float] = {}
        self._is_over = self._has_warned = False

    def run(self) -> None:
        try:
            while not (self.retrier.stopping or self._is_over):
                self.retrier.heartbeat()
                self.retrier.call(self._step)
            with contextlib.suppress(Unavailable):  # the next owner repeats it
                self._commit()
        finally:
            self._close_consumer()
            self._partitions.close()

    @property
    def consumer(self) -> GroupConsumer:
        if not self._consumer:
            names, timeout = [*self.topics.inputs, self.topics.log], self.options.session_timeout
            membership = Membership(
                self.topics.group, names, timeout, self._revoke, self._assign, is_transactional=True
            )
            connection = self.cluster.connection
            self._consumer = client_for(connection).group_consumer(connection, membership)
            self._joined_at = time.monotonic()
        return self._consumer

    @property
    def writer(self) -> TransactionWriter:
        if not self._writer:
            layout, timeout = self.progress.layout, self.options.session_timeout
            parts = self.cluster, self.topics, layout, self.intake.records, timeout
            self._writer = TransactionWriter(*parts)
        return self._writer

    def _step(self) -> None:
        if time.monotonic() >= self._survey_at:
            self._survey()
        batches = self.consumer.poll(_POLL_TIMEOUT, self._limit)
        try:
            for batch in batches:
                self._take(batch)
            busy_interval = min(_TIMEOUT_SHARE * self.options.session_timeout, 1.0)
            interval = busy_interval if batches else _IDLE_COMMIT_INTERVAL
            if time.monotonic() >= self._committed_at + interval:
                self._commit()
        except Unavailable as error:
            self.reporter.aborted(error)
            self._limit = max(self._limit // 10, 1)  # in case it was too large to end in time
            self._rewind()
            time.sleep(RETRY_PAUSE)

    def _take(self, batch: RecordBatch) -> None:
        writer = self.writer
        self._partitions.advance((batch.topic, batch.partition), batch.start, batch.stop)
        if batch.topic == self.topics.log:
            writer.publish(batch.partition, self._partitions.apply(batch))
        else:
            is_feedback = batch.topic == self.topics.feedback
            read = self.intake.feedback if is_feedback else self.intake.events
            found = self.retrier.call(partial(read, batch, writer.room), CannotDecode)
            writer.forward(found.ids, found.values)
            for row, refusal in found.refusals:
                record = batch.keys[row], batch.values[row], batch.headers[row]
                writer.refuse((batch.topic, batch.partition, batch.offsets[row]), record, refusal)
        writer.send()

    def _commit(self) -> None:
        """Call when all that was polled has been taken."""
        partitions = self._partitions
        if not partitions.committed:
            return
        for partition, position in self.consumer.positions(partitions.committed).items():
            partitions.advance(partition, position, position)
        if not partitions.is_log_whole():
            self._rewind()  # which finds out whether it was still needed
            return
        if self._watermark.time and not self.retrier.stopping:
            for each in partitions.timeouts(self._watermark.time, self.intake.rules, self._limit):
                self.writer.append(*each)
        self.writer.send()
        if (changed := partitions.changed()) or not self.writer.is_empty:
            # The group's offsets fence a joiner that has been replaced, and show its lag to others.
            offsets = {each: at.offset for each, at in (partitions.committed | changed).items()}
            tally = self.writer.commit(changed, self.consumer.for_transaction(offsets))
            self.reporter.committed(tally)
        partitions.commit(changed)
        self._limit = min(2 * self._limit, POLL_RECORDS)
        self._committed_at = time.monotonic()

    def _survey(self) -> None:
        """Moves the watermark, and looks after all else that is not urgent."""
        cluster, topics, progress = self.cluster, self.topics, self.progress
        asked_at = self._watermark.now()
        found = cluster.existing([*topics.inputs, topics.log, topics.progress])
        progress.check_topics(found)
        progress.read_on()
        read = {name: progress.offsets(found[name]) for name in [*topics.inputs, topics.log]}
        committed = {each: at for offsets in read.values() for each, at in offsets.items()}
        ends = cluster.high_watermarks(committed)
        inputs = {each: end for each, end in ends.items() if each[0] != topics.log}
        self._watermark.observe(asked_at, inputs, committed)
        lag = {name: sum(max(ends[p] - at, 0) for p, at in read[name].items()) for name in read}
        self.reporter.saw(lag, self._watermark.time)
        self.retrier.note_success()
        owned = self._partitions.committed.items()
        if not all(is_same_topic(at.topic_id, found[name].id) for (name, _), at in owned):
            self._close_consumer()
        self._check_membership(self._is_log_moving(read[topics.log], ends))
        self._count_held()
        self._delete_unneeded()
        self._is_over = self.is_outdated()
        self._survey_at = time.monotonic() + _SURVEY_INTERVAL

    def _is_log_moving(self, read: Offsets, ends: Offsets) -> bool:
        """A joiner's own transactions end within a session, so a longer stop has another cause."""
        now, partitions = time.monotonic(), self._partitions
        owned = partitions.committed if partitions.is_restored else {}
        unread = [(each, at) for each, at in read.items() if each in owned and at < ends[each]]
        self._unread_since = {place: self._unread_since.get(place, now) for place in unread}
        for (partition, offset), since in self._unread_since.items():
            if now > since + self.options.session_timeout + _STALL_TIMEOUT:
                self.reporter.stalled(partition, offset)
                return False
        return True

    def _check_membership(self, is_moving: bool) -> None:
        is_joined, now = self.consumer.is_joined(), time.monotonic()
        is_assigned = self.consumer.assignment() == self._partitions.committed.keys()
        self.reporter.ready(
            is_joined and is_assigned and is_moving and self._partitions.is_restored
        )
        if is_joined:
            self._joined_at = now
        elif now > self._joined_at + self.options.session_timeout + _STALL_TIMEOUT:
            log.warning("The consumer is in no group although Kafka answers. Starting a new one.")
            self._close_consumer()

    def _count_held(self) -> None:
        if (began := time.monotonic()) >= self._count_at:
            self.reporter.holds(self._partitions.held())
            self._count_at = began + (time.monotonic() - began) / _COUNTING_SHARE

    def _delete_unneeded(self) -> None:
        needed = self._partitions.first_needed().items()
        offsets = {each: first for each, first in needed if first > self._deleted.get(each, 0)}
        if offsets and time.monotonic() >= self._delete_at:
            self._delete_at = time.monotonic() + _DELETE_INTERVAL
            try:
                self.cluster.delete_before(offsets)
                self._deleted |= offsets
            except WorkerError as error:
                if not self._has_warned:
                    log.warning("%s grows, as its old records stay: %s", self.topics.log, error)
                self._has_warned = True

    def _assign(self, partitions: set[Partition]) -> None:
        self._revoke()
        _ = self.writer  # connects now, so that no record waits for it
        for partition, offset in self._partitions.assign(partitions).items():
            self.consumer.seek(partition, offset)
        self._committed_at, self._survey_at = time.monotonic(), 0.0

    def _revoke(self) -> Offsets:
        """Whoever gets the partitions next repeats what has not been committed."""
        if self._writer and not self._writer.is_empty:
            self._close_writer()
        self._partitions.revoke()
        return {}

    def _rewind(self) -> None:
        self._close_writer()
        self._partitions.revoke()
        self.consumer.rewind()

    def _close_writer(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()

    def _close_consumer(self) -> None:
        self._close_writer()
        self._partitions.revoke()
        consumer, self._consumer = self._consumer, None
        if consumer:
            consumer.close()
