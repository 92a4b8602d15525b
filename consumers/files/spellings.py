"""Makes one label of those that differ only in how they were typed."""

from collections.abc import Sequence

from streamnb.consumers.records.columns import attributes, distinct
from streamnb.consumers.serving.labels import MAX_LABEL_LENGTH, spelling_key

from .batch import RowBatch

_REMEMBERED = 10_000  # a column with more values is no label, and the processor says so


class Spellings:
    """Reads `Yes`, `yes` and `YES ` as whichever came first, unless `classes` lists each."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._listed = set(classes)
        self._first = {spelling_key(label): label for label in classes}
        #: What each changed spelling was read as.
        self.merged: dict[str, str] = {}

    def unify(self, batch: RowBatch) -> RowBatch:
        labels = attributes(batch.messages, "label")
        try:
            spelled = distinct(labels)
        except TypeError:  # a JSON array or object, which the processor will refuse
            spelled = distinct(label for label in labels if isinstance(label, str))
        if list(filter(self._changes, spelled)):
            for message, label in zip(batch.messages, labels, strict=True):
                if isinstance(label, str) and label in self.merged:
                    message.label = self.merged[label]  # type: ignore[union-attr]
        return batch

    def _changes(self, label: object) -> bool:
        if not isinstance(label, str) or label in self._listed or len(label) > MAX_LABEL_LENGTH:
            return False
        if len(self._first) + len(self.merged) < _REMEMBERED:
            first = self._first.setdefault(spelling_key(label), label.strip())
            if first != label:
                self.merged[label] = first
        return label in self.merged
