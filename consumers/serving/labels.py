"""Labels as messages carry them, into the model's classes."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from streamnb.consumers.errors import UserError
from streamnb.consumers.records.columns import map_distinct
from streamnb.consumers.records.message import Reason, Refusal, label_name

# Every prediction lists every class.
MAX_LABEL_LENGTH = 256

#: In a spam filter's log of labels, it takes back the report on its message.
FORGET = "forget"

_NO_LABEL = Refusal(Reason.NO_LABEL, "the message has no label")


def spelling_key(label: str) -> str:
    """The same for labels that differ only in how they were typed."""
    return unicodedata.normalize("NFKC", label).strip().casefold()


def check_names(classes: Sequence[Any]) -> None:
    """A model that the library taught may have classes that a prediction could not tell apart."""
    for name, count in Counter(map(label_name, classes)).most_common(1):
        if count > 1:
            raise UserError(f"the model has {count} classes that JSON would all name {name!r}")


class Labels:
    """Decides which class a label means.

    Labels with the same name are one class, which keeps the type that it first came with. So are
    those that differ only in letter case or surrounding spaces, unless `allowed` lists each.
    `allowed` lists the only labels to accept, however many; `translate` maps the spellings of a
    label to one, and raises ValueError for a label that the model does not take. With
    `forgets`, FORGET is taken, and means no class.
    """

    def __init__(
        self,
        max_classes: int,
        allowed: Sequence[Any] | None,
        translate: Callable[[Any], Any] | None,
        forgets: bool = False,
    ) -> None:
        self.forgets = forgets
        self._max_classes = max_classes
        self._classes: list[Any] = []
        self._known: set[Any] = set()
        self._by_name: dict[str, Any] = {}
        self._by_spelling: dict[str, str] = {}
        self._translate = translate
        try:
            spelled = [translate(label) if translate else label for label in allowed or ()]
        except ValueError as error:
            raise UserError(f"--classes does not suit this model: {error}") from error
        self._allowed = {label_name(label) for label in spelled}
        self._allowed_spellings = by_spelling(sorted(self._allowed))

    def follow(self, classes: list[Any]) -> bool:
        """Takes the model's classes as they are now, and says whether they have changed."""
        if classes == self._classes:
            return False
        self._classes, self._known = classes, set(classes)
        self._by_name = {label_name(known): known for known in classes}
        self._by_spelling = by_spelling(list(self._by_name))
        return True

    def expect(self, label: Any) -> bool:
        """As `follow`, for a class that the model is yet to add."""
        return self.follow([*self._classes, label])

    def is_known(self, label: Any) -> bool:
        return label in self._known

    def read(self, labels: list[Any], optional: bool) -> list[Any]:
        """The `meaning` of each."""
        return map_distinct(lambda label: self.meaning(label, optional), labels)

    def meaning(self, label: Any, optional: bool) -> Any:
        """A known class, one that is yet to be added, a refusal, or None for an optional label
        that is missing."""
        if label is None or label == "":
            return None if optional else _NO_LABEL
        if self.forgets and label == FORGET:
            return None
        if problem := _problem(label):
            return Refusal(Reason.BAD_LABEL, problem)
        if self._translate:
            try:
                label = self._translate(label)
            except ValueError:
                return Refusal(Reason.UNKNOWN_LABEL, "the label means neither spam nor ham")
        name = label_name(label)
        if isinstance(label, str) and name not in (self._allowed or self._by_name):
            spellings = self._allowed_spellings or self._by_spelling
            if not (label := spellings.get(spelling_key(name), name.strip())):
                return None if optional else _NO_LABEL
            name = label
        if self._allowed and name not in self._allowed:
            return Refusal(Reason.UNKNOWN_LABEL, "the label is not one of --classes")
        if name in self._by_name:
            return self._by_name[name]
        if not self._allowed and len(self._classes) >= self._max_classes:
            detail = f"the model has {len(self._classes):,} classes already"
            return Refusal(Reason.TOO_MANY_LABELS, f"{detail}; --max-classes raises that limit")
        if label in self._known:
            # Python holds True equal to 1, so the model could not keep them apart.
            return Refusal(Reason.BAD_LABEL, "the labels mix true and false with 1 and 0")
        return label


def by_spelling(names: list[str]) -> dict[str, str]:
    """The first name for each `spelling_key`."""
    return {spelling_key(name): name for name in reversed(names)}


def _problem(label: Any) -> str | None:
    if isinstance(label, str):
        too_long = len(label) > MAX_LABEL_LENGTH
        return f"the label is over {MAX_LABEL_LENGTH} characters long" if too_long else None
    if not isinstance(label, int | float):
        return "the label is not a string, a number or a boolean"
    if not -(2**63) <= label < 2**63:
        return "the label is a number out of range"
    return None
