"""Labels as messages carry them, into the model's classes."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from streamnb.consumers.errors import UserError
from streamnb.consumers.records.message import Reason, Refusal, label_name

# More than this is nearly always a field of ids or free text, and each class costs memory.
MAX_CLASSES = 100
# Every prediction lists every class.
MAX_LABEL_LENGTH = 256

_NO_LABEL = Refusal(Reason.NO_LABEL, "the message has no label")


def check_names(classes: Sequence[Any]) -> None:
    """A model that the library taught may have classes that a prediction could not tell apart."""
    for name, count in Counter(map(label_name, classes)).most_common(1):
        if count > 1:
            raise UserError(f"the model has {count} classes that JSON would all name {name!r}")


class Labels:
    """Decides which class a label means.

    Labels with the same name are one class, which keeps the type that it first came with.
    `allowed` lists the only labels to accept; `translate` maps the spellings of a label to one, and
    raises ValueError for a label that the model does not take.
    """

    def __init__(
        self, allowed: Sequence[Any] | None = None, translate: Callable[[Any], Any] | None = None
    ) -> None:
        self._translate = translate
        try:
            spelled = [translate(label) if translate else label for label in allowed or ()]
        except ValueError as error:
            raise UserError(f"--classes does not suit this model: {error}") from error
        self._allowed = {label_name(label) for label in spelled}

    def read(self, labels: list[Any], classes: Sequence[Any]) -> list[Any]:
        """For each label one of `classes`, a class that is yet to be added, or a refusal."""
        by_name = {label_name(known): known for known in classes}
        if set(map(type, labels)) in ({str}, {int}, {bool}):
            meanings = {label: self._meaning(label, by_name) for label in set(labels)}
            return list(map(meanings.__getitem__, labels))
        return [self._meaning(label, by_name) for label in labels]

    def _meaning(self, label: Any, by_name: dict[str, Any]) -> Any:
        if label is None or label == "":
            return _NO_LABEL
        if problem := _problem(label):
            return Refusal(Reason.BAD_LABEL, problem)
        if self._translate:
            try:
                label = self._translate(label)
            except ValueError:
                return Refusal(Reason.UNKNOWN_LABEL, "the label means neither spam nor ham")
        name = label_name(label)
        if self._allowed and name not in self._allowed:
            return Refusal(Reason.UNKNOWN_LABEL, "the label is not one of --classes")
        if name in by_name:
            return by_name[name]
        if not self._allowed and len(by_name) >= MAX_CLASSES:
            detail = f"the model has {len(by_name)} classes already; --classes can list more"
            return Refusal(Reason.TOO_MANY_LABELS, detail)
        if label in by_name.values():
            # Python holds True equal to 1, so the model could not keep them apart.
            return Refusal(Reason.BAD_LABEL, "the labels mix true and false with 1 and 0")
        return label


def _problem(label: Any) -> str | None:
    if isinstance(label, str):
        too_long = len(label) > MAX_LABEL_LENGTH
        return f"the label is over {MAX_LABEL_LENGTH} characters long" if too_long else None
    if not isinstance(label, int | float):
        return "the label is not a string, a number or a boolean"
    if not -(2**63) <= label < 2**63:
        return "the label is a number out of range"
    return None
