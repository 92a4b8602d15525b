"""One copy of the model, and how far into the labels topic it has got.

The labels topic is the model's log. For each of its partitions the replica has a mark: every
label below it has been learned once, and none at or above it. Only this class moves marks, and
only over records that it has been shown with nothing left out. So it does not matter how often a
label is delivered, or who owned the partition.
"""

import logging
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import msgspec

from streamnb import model_file
from streamnb.consumers.decoding import Decoder
from streamnb.consumers.fields import Fields
from streamnb.consumers.kafka.clients.base import Batch, Offsets, Partition
from streamnb.consumers.kafka.errors import OutOfRange
from streamnb.consumers.kafka.reader import Reader
from streamnb.consumers.kafka.snapshots import Progress
from streamnb.consumers.kafka.topics import Topics
from streamnb.consumers.messages import Message, Refusal
from streamnb.consumers.processor import Processor
from streamnb.consumers.results import Results
from streamnb.consumers.served import ServedModel

log = logging.getLogger(__name__)


class Lineage(msgspec.Struct, kw_only=True):
    """What a snapshot holds beside the model: where its labels come from, and how they are read."""

    topics: Topics
    fields: Fields
    classes: list[str] | None
    labels_id: str | None = None
    marks: dict[int, int] = msgspec.field(default_factory=dict)

    @classmethod
    def within(cls, extra: Any) -> "Lineage | None":
        """From what was stored with a model; None if no worker stored it."""
        if isinstance(extra, dict) and "kafka" in extra:
            return msgspec.convert(extra["kafka"], cls, str_keys=True)
        return None


class Replica:
    def __init__(self, served: ServedModel, lineage: Lineage, explain: int = 0) -> None:
        self.served = served
        self.lineage = lineage
        #: How much of the control topic is in force.
        self.control_end = 0
        self._labels = lineage.topics.labels
        self._shared = lineage.topics.events == self._labels
        self._decoder = Decoder(lineage.fields)
        self._processor = Processor(served, classes=lineage.classes, explain=explain)
        self._follower = Processor(served, classes=lineage.classes)

    def mark(self, partition: Partition) -> int:
        return self.lineage.marks.get(partition[1], 0)

    @property
    def progress(self) -> Progress:
        return sum(self.lineage.marks.values()), self.control_end

    def capture(self) -> model_file.Capture:
        return self.served.capture({"kafka": msgspec.to_builtins(self.lineage, str_keys=True)})

    def predict(self, batch: Batch) -> Iterator[tuple[int, Results]]:
        """Answers for a batch of events: results, each with the row at which it begins."""
        yield 0, self._processor.predict(self._decoder.decode(batch.values))

    def predict_then_learn(self, batch: Batch) -> Iterator[tuple[int, Results]]:
        """Likewise for labels. No record between the mark and the batch's end may be missing."""
        partition = batch.topic, batch.partition
        messages = self._decoder.decode(batch.values)
        fresh = bisect_left(batch.offsets, self.mark(partition))
        for start, stop, labelled in self._stretches(messages, fresh):
            if labelled and start >= fresh:
                yield start, self._processor.predict_then_learn(messages[start:stop])
            else:
                yield start, self._processor.predict(messages[start:stop], replayed=labelled)
        self._advance(partition, batch.stop)

    def follow(self, reader: Reader, targets: Mapping[Partition, int]) -> None:
        """Learn from each mark up to its target, answering nothing: that is the owner's job."""
        ranges = {each: range(self.mark(each), target) for each, target in targets.items()}
        for batch in reader.read(ranges):
            messages = self._decoder.decode(batch.values)
            if self._shared:
                messages = list(filter(is_labelled, messages))
            # Scored as well, so that every replica's running metrics cover every label.
            self._follower.predict_then_learn(messages)
            self._advance((batch.topic, batch.partition), batch.stop)
        for partition, target in targets.items():
            self._advance(partition, target)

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
                self._advance(partition, start)

    def _advance(self, partition: Partition, offset: int) -> None:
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


START_AGAIN = (
    "To keep the model, run `streamnb export --last-snapshot` and replace the model as "
    "docs/operations.md tells."
)


def is_labelled(message: Message | Refusal) -> bool:
    return isinstance(message, Message) and message.label not in (None, "")
