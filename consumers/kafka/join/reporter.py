"""What a joiner tells its monitor and its log."""

import logging
import time
from collections.abc import Mapping
from typing import Any

from prometheus_client import Counter, Gauge

from streamnb.consumers.kafka.clients.base import Partition
from streamnb.consumers.kafka.join.transaction import Tally
from streamnb.consumers.kafka.state.label_log import describe
from streamnb.consumers.monitoring.logs import Throttle
from streamnb.consumers.monitoring.monitor import Monitor

log = logging.getLogger(__package__)

# Seconds of not being ready after an abort, so that a joiner which keeps failing never is.
_ABORT_PROBATION = 5.0


class Reporter:
    def __init__(self, monitor: Monitor) -> None:
        def by_kind(metric: type, name: str, help: str, *kinds: str) -> dict[str, Any]:
            family = metric(f"streamnb_join_{name}", help, ["kind"], registry=monitor.registry)
            return {kind: family.labels(kind) for kind in kinds}

        self._monitor, self._warnings = monitor, Throttle()
        kinds = "feedback", "default", "correction"
        self._labels = by_kind(Counter, "labels", "Labels that were written.", *kinds)
        self._repeats = by_kind(Counter, "repeats", "Inputs with no effect.", "event", "feedback")
        kinds = "unlabelled", "labelled", "feedback"
        self._held = by_kind(Gauge, "held", "Events and feedback that are kept.", *kinds)
        self._watermark = time.time()
        help = "The time since all that had been written was read."
        age = Gauge("streamnb_join_watermark_age_seconds", help, registry=monitor.registry)
        age.set_function(lambda: time.time() - self._watermark)
        self._has_been_ready = False
        self._unready_until = 0.0
        self._assignment: set[Partition] = set()

    def ready(self, is_ready: bool) -> None:
        self._monitor.ready = is_ready = is_ready and time.monotonic() >= self._unready_until
        if is_ready and not self._has_been_ready:
            self._has_been_ready = True
            log.info("Ready")

    def assigned(self, partitions: set[Partition], to_replay: int) -> None:
        if partitions != self._assignment:
            self._assignment = partitions
            names = ", ".join(f"{topic}[{number}]" for topic, number in sorted(partitions))
            log.info("Partitions: %s", names or "none")
        if to_replay:
            log.info("Replaying %d offsets of the join log into the cache", to_replay)

    def aborted(self, reason: object) -> None:
        self._monitor.ready, self._unready_until = False, time.monotonic() + _ABORT_PROBATION
        if self._warnings.allows("aborted"):
            log.warning("%s Going back to the last commit.", reason)

    def stalled(self, partition: Partition, offset: int) -> None:
        if self._warnings.allows("stalled"):
            text = "%s[%d] cannot be read past offset %d. If a transaction hangs there, %s."
            log.warning(text, *partition, offset, "abort it with kafka-transactions.sh")

    def committed(self, tally: Tally) -> None:
        for counters, counts in (self._labels, tally.labels), (self._repeats, tally.repeats):
            for kind, count in counts.items():
                counters[kind].inc(count)
        for reason, count in tally.refusals.items():
            self._monitor.refused(reason, count)
            if self._warnings.allows(reason):
                source, detail = tally.examples[reason]
                text = "Sent %s[%d] offset %d to the errors topic: %s"
                log.warning(text, *source, detail, extra={"reason": reason})

    def expired(self, partition: Partition, start: int, stop: int) -> None:
        self._monitor.expired(partition[0], stop - start)
        log.warning("Kafka has removed %s before they were read", describe(partition, start, stop))

    def saw(self, lag: Mapping[str, int], watermark: int | None) -> None:
        self._monitor.lag = lag
        if watermark:
            self._watermark = watermark / 1000

    def holds(self, counts: Mapping[str, int]) -> None:
        for kind, gauge in self._held.items():
            gauge.set(counts.get(kind, 0))
