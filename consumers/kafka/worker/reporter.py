"""What the loop tells its monitor and its log."""

import logging
import time

from streamnb.consumers.kafka.clients.base import Partition, RecordBatch
from streamnb.consumers.kafka.state.topics import Topics
from streamnb.consumers.kafka.state.watermarks import Watermarks
from streamnb.consumers.monitoring.monitor import Monitor
from streamnb.consumers.records.results import Results

log = logging.getLogger(__name__)

# Seconds between two warnings of one kind. The metrics count every case.
_WARNING_INTERVAL = 60.0


class Reporter:
    def __init__(self, monitor: Monitor, topics: Topics) -> None:
        self._monitor = monitor
        self._topics = topics
        self._quiet_until: dict[str, float] = {}
        self._assignment: set[Partition] = set()

    def assigned(self, assignment: set[Partition]) -> None:
        if assignment != self._assignment:
            self._assignment = assignment
            names = ", ".join(f"{topic}[{number}]" for topic, number in sorted(assignment))
            log.info("Partitions: %s", names or "none")

    def answered(self, batch: RecordBatch, start: int, results: Results) -> None:
        """`results` are for the batch's rows from `start` on."""
        self._monitor.answered(batch.topic, results)
        for row, refusal in results.refusals:
            if self._may_warn(refusal.reason):
                place = f"{batch.topic}[{batch.partition}] offset {batch.offsets[start + row]}"
                told = place, self._topics.errors, refusal.detail
                log.warning("Sent %s to %s: %s", *told, extra={"reason": refusal.reason})
        if results.ignored_labels and batch.topic != self._topics.labels and self._may_warn(""):
            labels = self._topics.labels
            log.warning("Labels in %s are not learned. Only %s teaches.", batch.topic, labels)

    def published(self, batch: RecordBatch) -> None:
        self._monitor.sent(batch.timestamp)

    def saw(self, latest: Watermarks, earlier: Watermarks) -> None:
        self._monitor.lag = {topic: latest.lag(topic) for topic in self._topics.inputs}
        snapshots = self._topics.snapshots, 0
        if latest.ends[snapshots] != earlier.ends[snapshots]:  # whichever worker wrote it
            self._monitor.snapshot_taken = time.time()

    def _may_warn(self, kind: str) -> bool:
        now = time.monotonic()
        if now < self._quiet_until.get(kind, now):
            return False
        self._quiet_until[kind] = now + _WARNING_INTERVAL
        return True
