"""Which label a model holds for the messages that have been corrected."""

from collections import OrderedDict
from collections.abc import Container, Sequence
from typing import Any

from streamnb.consumers.records.columns import attributes
from streamnb.consumers.records.message import Message, is_labelled, short_id
from streamnb.consumers.records.results import Results
from streamnb.consumers.serving.labels import FORGET

MOST_REMEMBERED = 100_000


def is_correction(message: Any) -> bool:
    return is_labelled(message) and message.replaces not in (None, "")


def undoing(batch: Sequence[Any], forgets: bool) -> list[int]:
    """The positions of the messages that take an earlier label back."""
    found: set[int] = set()
    if attributes(batch, "replaces").count(None) < len(batch):
        replacing = (row for row, each in enumerate(batch) if each.replaces is not None)
        found.update(row for row in replacing if is_correction(batch[row]))
    if forgets and FORGET in (labels := attributes(batch, "label")):
        found.update(row for row, label in enumerate(labels) if label == FORGET)
    return sorted(found)


def key_of(id: Any) -> str:
    return str(short_id(id))


class Corrections:
    """A correction is believed about the label that it replaces, unless the model knows better:
    the same correction has come before, the one before it was refused, or a rebuild has left the
    label out. Other labels are not remembered, so they cost no memory."""

    def __init__(self, state: dict[str, Any] | None = None) -> None:
        state = state or {"ids": [], "labels": []}
        #: By `key_of` the id. None if the model holds no label for it.
        self.held = OrderedDict(zip(state["ids"], state["labels"], strict=True))
        #: During a rebuild, the messages whose earlier labels are not being learned.
        self.superseding: Container[Any] = ()

    def earlier_label(self, correction: Message) -> Any:
        """None if there is nothing to take back."""
        if correction in self.superseding:
            return None
        if correction.id is None:
            return correction.replaces
        return self.held.get(key_of(correction.id), correction.replaces)

    def remember(self, id: Any, label: Any) -> None:
        if id is not None:
            self.forget(id)
            self.held[key_of(id)] = label
            if len(self.held) > MOST_REMEMBERED:
                self.held.popitem(last=False)

    def forget(self, id: Any) -> None:
        if id is not None:
            self.held.pop(key_of(id), None)

    def follow(self, results: Results) -> None:
        """A plain label under a corrected id is what the next correction replaces."""
        if self.held and not self.held.keys().isdisjoint(map(str, results.ids)):
            for id, label in zip(results.ids, results.labels, strict=True):
                if label is not None:
                    self.forget(id)

    def state(self) -> dict[str, Any]:
        """Plain data that the constructor takes back."""
        # A plain dict's views are in the same order here, and several times as fast.
        return {"ids": list(dict.keys(self.held)), "labels": list(dict.values(self.held))}
