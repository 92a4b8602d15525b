"""One copy of the model, and how far into the labels topic it has got.

For each partition of the labels topic the replica has a mark: every label below it has been
learned once, and none at or above it. A mark moves only over records that were read with nothing
left out. So it does not matter how often a label is delivered, or who owned the partition.
"""

import logging
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import groupby
from typing import Any

import msgspec

from streamnb.consumers.errors import OutOfRange
from streamnb.consumers.kafka.clients.base import Offsets, Partition, RecordBatch
from streamnb.consumers.kafka.state.topics import Topics
from streamnb.consumers.records.formats import Format
from streamnb.consumers.records.formats.json import JsonFormat
from streamnb.consumers.records.message import Message, Refusal, is_labelled
from streamnb.consumers.records.results import Results
from streamnb.consumers.records.schema import Fields, Schema
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.processor import Processor

log = logging.getLogger(__name__)

START_AGAIN = (
    "To keep the model, run `streamnb export --last-snapshot` and replace the model as "
    "docs/operations.md tells."
)
Progress = tuple[int, int]  # the sum of the marks, and the end of the control topic


class Wiring(msgspec.Struct, kw_only=True):
    """A model's topics, and how messages are written in them."""

    topics: Topics
    fields: Fields

    def format(self) -> Format:
        return JsonFormat(Schema(asdict(self.fields)))


class Lineage(Wiring, kw_only=True):
    """What a snapshot holds beside the model: where its labels come from, and how they are read."""

    classes: list[str] | None
    labels_id: str | None = None
    marks: dict[int, int] = msgspec.field(default_factory=dict)

    @classmethod
    def of(cls, served: ServedModel) -> "Lineage | None":
        """None unless a worker stored the model."""
        return msgspec.convert(served.extra.get("kafka"), cls | None, str_keys=True)

    def as_extra(self) -> dict[str, Any]:
        return {"kafka": msgspec.to_builtins(self, str_keys=True)}


class Replica:
    def __init__(self, served: ServedModel, lineage: Lineage, explain: int = 0) -> None:
        self.served = served
        self.lineage = lineage
        self.format = lineage.format()
        #: How much of the control topic is in force.
        self.control_end = 0
        self._labels = lineage.topics.labels
        self._shared = lineage.topics.events == self._labels
        self._processor = Processor(served, classes=lineage.classes, explain=explain)
        self._unexplained = Processor(served, classes=lineage.classes)

    def mark(self, partition: Partition) -> int:
        return self.lineage.marks.get(partition[1], 0)

    @property
    def progress(self) -> Progress:
        return sum(self.lineage.marks.values()), self.control_end

    def answer(self, batch: RecordBatch) -> list[tuple[int, Results]]:
        """Predicts a batch, and learns its new labels. Gives results, each with its first row.

        No record between the mark and the end of a batch of labels may be missing.
        """
        messages, processor = self.format.decode(batch.values), self._processor
        if batch.topic != self._labels:
            return [(0, processor.predict(messages))]
        partition = batch.topic, batch.partition
        fresh = bisect_left(batch.offsets, self.mark(partition))
        answers = [
            (start, processor.predict_then_learn(messages[start:stop]))
            if labelled and start >= fresh
            else (start, processor.predict(messages[start:stop], replayed=labelled))
            for start, stop, labelled in self._stretches(messages, fresh)
        ]
        self.advance(partition, batch.stop)
        return answers

    def learn(self, batch: RecordBatch) -> None:
        """Learns the batch that follows the mark."""
        messages = self.format.decode(batch.values)
        if self._shared:
            messages = list(filter(is_labelled, messages))
        # Scored as well, so that every replica's rolling metrics cover every label.
        self._unexplained.predict_then_learn(messages)
        self.advance((batch.topic, batch.partition), batch.stop)

    def check_marks(self, starts: Offsets, ends: Offsets, accept_gap: bool) -> None:
        """Stop unless the log still holds everything from each mark on."""
        for partition, start in starts.items():
            mark, place = self.mark(partition), f"partition {partition[1]} of {self._labels}"
            if mark > ends[partition]:
                raise OutOfRange(
                    f"The model has learned up to offset {mark} in {place}, which now ends at "
                    f"{ends[partition]}: Kafka has lost records. {START_AGAIN}"
                )
            if mark < start:
                gap = f"offsets {mark} to {start - 1} in {place}"
                if not accept_gap:
                    raise OutOfRange(
                        f"Kafka has removed {gap} before the model learned them. Lengthen the "
                        "topic's retention; to go on without those labels, pass --accept-gap."
                    )
                log.warning("Going on without the labels at %s, which Kafka has removed", gap)
                self.advance(partition, start)

    def advance(self, partition: Partition, offset: int) -> None:
        if offset > self.mark(partition):
            self.lineage.marks[partition[1]] = offset

    def _stretches(
        self, messages: Sequence[Message | Refusal], fresh: int
    ) -> Iterator[tuple[int, int, bool]]:
        """(start, stop, labelled) for each run of rows to treat alike. One starts at `fresh`."""
        for start, stop in (0, fresh), (fresh, len(messages)):
            if not self._shared:
                if start < stop:
                    yield start, stop, True
                continue
            for labelled, run in groupby(messages[start:stop], is_labelled):
                length = len(list(run))
                yield start, start + length, labelled
                start += length
