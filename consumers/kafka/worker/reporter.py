"""What the loop tells its monitor and its log."""

import logging
import threading
import time

from streamnb.consumers.kafka.clients.base import Partition, RecordBatch
from streamnb.consumers.kafka.state.label_log import describe
from streamnb.consumers.kafka.state.topics import Topics
from streamnb.consumers.kafka.state.watermarks import Watermarks
from streamnb.consumers.monitoring.logs import Throttle
from streamnb.consumers.monitoring.monitor import Monitor
from streamnb.consumers.records.results import Results

log = logging.getLogger(__package__)

# Seconds of not being ready after an abort, so that one which keeps failing never is.
_ABORT_PROBATION = 5.0


class Reporter:
    def __init__(self, monitor: Monitor, topics: Topics, started: threading.Event) -> None:
        self._monitor = monitor
        self._topics = topics
        self._started = started
        self._may_warn = Throttle().allows
        self._assignment: set[Partition] = set()
        self._unready_until = 0.0

    def ready(self, is_ready: bool) -> None:
        is_ready = is_ready and time.monotonic() >= self._unready_until
        self._monitor.ready = is_ready
        if is_ready and self._monitor.served and not self._started.is_set():
            model = self._monitor.served.model
            log.info("Ready: a %s model that has learned %d events", model.kind, model.n_learned)
            self._started.set()

    def aborted(self, reason: str) -> None:
        self._monitor.ready, self._unready_until = False, time.monotonic() + _ABORT_PROBATION
        if self._may_warn("aborted"):
            log.warning("%s Going back to the committed offsets.", reason)

    def expired(self, partition: Partition, start: int, stop: int) -> None:
        self._monitor.expired(partition[0], stop - start)
        log.warning(
            "Kafka has removed %s before they were answered", describe(partition, start, stop)
        )

    def assigned(self, assignment: set[Partition]) -> None:
        if assignment != self._assignment:
            self._assignment = assignment
            names = ", ".join(f"{topic}[{number}]" for topic, number in sorted(assignment))
            log.info("Partitions: %s", names or "none")

    def answered(self, batches: list[RecordBatch], start: int, results: Results) -> None:
        """`results` are for the rows from `start` on, numbered through one topic's batches."""
        topic, labels = batches[0].topic, self._topics.labels
        self._monitor.answered(topic, results)
        for row, refusal in results.refusals:
            if self._may_warn(refusal.reason):
                places = [(each.partition, at) for each in batches for at in each.offsets]
                told = topic, *places[start + row], self._topics.errors, refusal.detail
                text = "Sent %s[%d] offset %d to %s: %s"
                log.warning(text, *told, extra={"reason": refusal.reason})
        if results.ignored_labels and topic != labels and self._may_warn(""):
            log.warning("Labels in %s are not learned. Only %s teaches.", topic, labels)

    def published(self, batch: RecordBatch) -> None:
        self._monitor.sent(batch.timestamp)

    def saw(self, latest: Watermarks, earlier: Watermarks) -> None:
        self._monitor.lag = {topic: latest.lag(topic) for topic in self._topics.inputs}
        snapshots = self._topics.snapshots, 0
        # Whichever worker wrote it. One record alone is only a copy of the group's offsets.
        if latest.ends[snapshots] > earlier.ends[snapshots] + 1:
            self._monitor.snapshot_taken = time.time()
