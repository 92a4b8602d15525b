"""What a snapshot holds beside the model: where its labels come from, and which it has learned."""

from dataclasses import asdict
from typing import Any

import msgspec

from streamnb.consumers.kafka.state.offset_ranges import Ranges
from streamnb.consumers.kafka.state.topics import Topics
from streamnb.consumers.records.schema import LAYOUT, Fields, Schema
from streamnb.consumers.serving.model import ServedModel

EMPTY = "empty"


class Wiring(msgspec.Struct, kw_only=True):
    """A model's topics, and how messages are written in them."""

    topics: Topics
    #: All that release 0.1.0 stored of the schema, and so what an empty `schema` stands for.
    fields: Fields = Fields()
    schema: Schema = msgspec.field(default_factory=Schema)

    def __post_init__(self) -> None:
        if self.schema == Schema():
            moved = {part: name for part, name in asdict(self.fields).items() if name != part}
            self.schema = Schema(moved)
        self.fields = Fields(**self.schema.fields)


class Lineage(Wiring, kw_only=True):
    """The dicts are by the number of a labels partition."""

    classes: list[str] | None
    labels_id: str | None = None
    marks: dict[int, int] = {}
    #: The leader epoch of the last record read, and the offset after it. Only they tell that
    #: Kafka has lost records and given their offsets to others.
    epochs: dict[int, tuple[int, int]] = {}
    #: Labels that are answered but never learned.
    excluded: dict[int, Ranges] = {}
    #: Rises with each rebuild. A snapshot of an earlier generation is never used again.
    generation: int = 0
    #: What the model was before its first label: EMPTY, or the id of a snapshot that is kept for
    #: rebuilds. Release 0.1.0 did not record it.
    origin: str | None = None
    #: Whether an earlier generation was a spam filter, so that the label "forget" is no class.
    had_spam_filter: bool = False

    @classmethod
    def of(cls, served: ServedModel) -> Lineage | None:
        """None unless a worker stored the model."""
        return msgspec.convert(served.extra.get("kafka"), cls | None, str_keys=True)

    def as_extra(self) -> dict[str, Any]:
        extra = {"kafka": msgspec.to_builtins(self, str_keys=True)}
        has_layout = self.schema.columns or self.schema.inherited
        return extra | {LAYOUT: self.schema.layout()} if has_layout else extra

    def continue_from(self, served: ServedModel) -> None:
        """If the model was exported from these very labels, it must not learn them again."""
        earlier = self.of(served)
        if (
            earlier
            and earlier.topics.labels == self.topics.labels
            and is_same_topic(earlier.labels_id, self.labels_id)
        ):
            self.marks, self.epochs, self.excluded = earlier.marks, earlier.epochs, earlier.excluded


def is_same_topic(one_id: str | None, other_id: str | None) -> bool:
    """A topic has no id before Kafka 2.8, and gains one when its brokers are upgraded."""
    return one_id == other_id or None in (one_id, other_id)
