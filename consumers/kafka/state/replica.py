"""One copy of the model, and how far into the labels topic it has got.

For each partition of the labels topic the replica has a mark: every label below it has been
learned once, and none at or above it. A mark moves only over records that were read with nothing
left out. So it does not matter how often a label is delivered, or who owned the partition.
"""

import logging
import threading
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Any

from streamnb.consumers.kafka.clients.base import Partition, RecordBatch
from streamnb.consumers.kafka.state.lineage import Lineage
from streamnb.consumers.kafka.state.offset_ranges import Ranges, below, outside, union
from streamnb.consumers.records.formats.format import Column, Format
from streamnb.consumers.records.message import Headers, Refusal
from streamnb.consumers.records.results import Results
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.processor import Processor

log = logging.getLogger(__name__)

Progress = tuple[int, int]  # the sum of the marks, and the offset after the last setting


class Replica:
    def __init__(self, served: ServedModel, lineage: Lineage, explain: int = 0) -> None:
        self.served = served
        self.lineage = lineage
        self.format = Format(lineage.schema)
        #: How much of the control topic is in force.
        self.control_end = 0
        self._shared = lineage.topics.events == lineage.topics.labels
        #: Held while labels or settings are followed, for a server that predicts in another thread.
        self.lock = threading.Lock()
        self._processor, self._unexplained = self.processor(explain), self.processor(0)

    def keep(self, fields: Sequence[str]) -> None:
        """Has `answer` copy these fields of each record, or all for "*", into its results."""
        self.format = Format(self.lineage.schema, fields)

    def processor(self, explain: int) -> Processor:
        classes, forgets = self.lineage.classes, self.lineage.had_spam_filter
        return Processor(
            self.served, classes=classes, explain=explain, is_log=True, forgets=forgets
        )

    def mark(self, partition: Partition) -> int:
        return self.lineage.marks.get(partition[1], 0)

    @property
    def progress(self) -> Progress:
        return sum(self.lineage.marks.values()), self.control_end

    def unlearned(self, partition: Partition, stop: int) -> Ranges:
        """The offsets before `stop` that the model has yet to learn."""
        return outside(self.mark(partition), stop, self.lineage.excluded.get(partition[1], []))

    def answer(self, batch: RecordBatch, *more_events: RecordBatch) -> list[tuple[int, Results]]:
        """Predicts a batch, and learns its new labels. Gives results, each with its first row.

        No record between the mark and the end of a batch of labels may be missing. The rows of
        `more_events` are numbered on from those of a batch of events.
        """
        messages = self.format.decode(batch.values, batch.keys, batch.headers)
        processor = self._processor
        if batch.topic != self.lineage.topics.labels:
            for more in more_events:
                messages += self.format.decode(more.values, more.keys, more.headers)
            return [(0, processor.predict(messages))]
        answers, shared = [], self._shared
        if done := bisect_left(batch.offsets, self.mark((batch.topic, batch.partition))):
            replayed = processor.predict(messages[:done], replayed=True, labels_optional=shared)
            answers.append((0, replayed))
        for start, stop in [*self.new_rows(batch), (len(batch), len(batch))]:
            if done < start:  # excluded
                answers.append((done, processor.predict(messages[done:start])))
            parts = processor.apply_log(messages[start:stop], labels_optional=shared)
            answers += [(start + first, results) for first, results in parts]
            done = stop
        self.move_past(batch)
        return answers

    def learn(self, batch: RecordBatch) -> None:
        """Learns the batch that follows the mark."""
        rows = self.new_rows(batch)
        columns: list[Sequence[Any]] = [batch.values, batch.keys, batch.headers]
        self.learn_values(*([x for a, b in rows for x in column[a:b]] for column in columns))
        self.move_past(batch)

    def learn_values(
        self, values: Column, keys: Column = (), headers: Sequence[Headers | None] = ()
    ) -> list[tuple[int, Refusal]]:
        """For a caller that picks the `new_rows` of batches and calls `move_past` itself."""
        # Scored as well, so that every replica's rolling metrics cover every label.
        messages = self.format.decode(values, keys, headers)
        with self.lock:
            parts = self._unexplained.apply_log(messages, labels_optional=self._shared)
            return [(first + row, why) for first, part in parts for row, why in part.refusals]

    def apply_settings(self, overrides: Mapping[str, bytes | str | None]) -> bool:
        """As `Settings.apply`, and logs what is new."""
        settings = self.served.settings
        known_problems = settings.problems
        with self.lock:
            changed = settings.apply(overrides)
        if changed:
            log.info("Settings: %s", ", ".join(f"{k}={v}" for k, v in settings.values.items()))
        for name, problem in settings.problems.items() - known_problems.items():
            log.warning("Ignoring the setting %r: %s", name, problem)
        return changed

    def new_rows(self, batch: RecordBatch) -> Ranges:
        """The rows of a batch of labels that are neither learned nor excluded."""
        offsets = batch.offsets
        return union(
            (bisect_left(offsets, start), bisect_left(offsets, stop))
            for start, stop in self.unlearned((batch.topic, batch.partition), batch.stop)
        )

    def move_past(self, batch: RecordBatch) -> None:
        partition = batch.topic, batch.partition
        if batch.leader_epoch is not None and batch.stop > self.mark(partition):
            self.lineage.epochs[batch.partition] = batch.leader_epoch, batch.stop
        self.advance(partition, batch.stop)

    def advance(self, partition: Partition, offset: int) -> None:
        if offset > self.mark(partition):
            self.lineage.marks[partition[1]] = offset

    def exclude(self, partition: Partition, ranges: Ranges) -> None:
        excluded = self.lineage.excluded
        excluded[partition[1]] = union([*excluded.get(partition[1], []), *ranges])

    def rewind(self, partition: Partition, offset: int) -> None:
        """Kafka has lost the records from `offset` on, and will give their offsets to others."""
        lineage, number = self.lineage, partition[1]
        lineage.marks[number] = offset
        lineage.epochs.pop(number, None)
        lineage.excluded[number] = below(offset, lineage.excluded.get(number, []))
