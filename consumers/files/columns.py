"""Decides from a file's first rows which column holds what."""

import re
from collections.abc import Iterable, Mapping, Sequence

from streamnb.consumers.errors import NoLabelColumn, UserError
from streamnb.consumers.records.reader import MAIL_START
from streamnb.consumers.records.schema import ColumnType, Schema, find, fold
from streamnb.consumers.records.values import read_category, read_code

from .options import Inputs, Purpose
from .values import infer_type, is_number, is_prose

Sample = Mapping[str, Sequence[str]]

# In order of preference.
LABEL_NAMES = (
    *("label", "class", "labels", "target", "is_spam", "spam", "spam/ham"),
    *("sentiment", "outcome", "y"),
)
TEXT_NAMES = ("text", "message", "content", "body", "sms")
FEATURES_ONLY = ("numbers", "categories")  # what the models that take no text read

_ID_NAME = re.compile(r"(?i:(?:^|[\W_])(?:uu)?id|^index|^unnamed: 0)$|[a-z]I[dD]$")
# In a name of one letter case, nothing shows where its last word starts.
_RUN_TOGETHER_ID = re.compile(r"[^A-Z]+id|[^a-z]+ID")
_WORD_ENDING_IN_ID = re.compile(
    r"(?:paid|acid|lipid|fluid|liquid|solid|humid|valid|noid|roid|(?<![a-z])(?:aid|mid|grid))$"
    r"|(?<!jo)(?<!d)(?<!clu)bid$",
    re.I,
)
_LISTED_COLUMNS = 30
_MOST_LIKELY_CLASSES = 100


def listing(names: Iterable[str]) -> str:
    names = [name[:40] for name in names]
    more = len(names) - _LISTED_COLUMNS
    return ", ".join(names[:_LISTED_COLUMNS]) + (f" and {more:,} more" if more > 0 else "")


def are_spam_labels(labels: Iterable[object]) -> bool:
    names = {str(label).strip().lower() for label in labels if label not in (None, "")}
    return bool(names) and names <= {"spam", "ham"}


class SchemaGuesser:
    """Chooses the schema of one file. `nested` names columns that hold JSON objects or arrays."""

    def __init__(
        self,
        file: str,
        sample: Sample,
        inputs: Inputs,
        purpose: Purpose,
        nested: Iterable[str] = (),
    ) -> None:
        self._file, self._sample, self._inputs, self._purpose = file, sample, inputs, purpose
        self._nested, self._reads = set(nested), purpose.reads
        self._fields = {
            part: self._named(name, f"--{part}-field") for part, name in inputs.fields.items()
        }
        self._known = purpose.schema or Schema()
        # Neither the user's features nor the model's may be given another job.
        names = [*inputs.ignore, *inputs.columns, *self._known.types]
        self._reserved = {find(name, sample) for name in names}
        for name in () if purpose.schema else inputs.ignore:
            self._named(name, "--ignore")

    def choose(self) -> Schema:
        for part, name in self._known.fields.items():
            if self._known.types or not name.isdigit():  # a numbered column may have moved
                self._take(part, [name])
        self._take("label", LABEL_NAMES)
        self._take("id", ["id", *filter(self._is_id, self._free())])
        self._find_content()
        if "label" not in self._fields:
            self._guess_label()
        if self._purpose.needs_labels and "label" not in self._fields:
            message = str(self._lacking("label column: name it with --label-field"))
            raise NoLabelColumn(message, self._likely_label())
        if not self._has_content() and self._reads not in FEATURES_ONLY:
            self._guess_text()
        if self._needs_text() and not self._has_content():
            raise self._lacking("text column: name it with --text-field")
        types = (self._known.types or self._feature_types()) if self._wants_features() else {}
        if not types and not self._has_content():
            raise self._lacking("column to learn from: name it with --text-field or --columns")
        return Schema(self._fields, types)

    def _named(self, name: str, option: str) -> str:
        if (column := find(name, self._sample)) is None:
            raise self._lacking(f"column {name!r} for {option}")
        return column

    def _lacking(self, what: str) -> UserError:
        return UserError(f"{self._file} has no {what}; its columns are {listing(self._sample)}")

    def _free(self) -> list[str]:
        """The columns that have no job yet, and that are not inside an object."""
        taken = {*self._fields.values(), *self._reserved, *self._nested}
        return [
            name
            for name in self._sample
            if name not in taken and name.partition(".")[0] not in self._nested
        ]

    def _take(self, part: str, names: Iterable[str]) -> None:
        if part not in self._fields:
            free = [name for name in self._sample if name not in self._fields.values()]
            free = [name for name in free if name not in self._reserved]
            if column := next(filter(None, (find(name, free) for name in names)), None):
                self._fields[part] = column

    def _is_id(self, name: str) -> bool:
        cells = self._sample[name]
        is_named = _ID_NAME.search(name) or (
            _RUN_TOGETHER_ID.fullmatch(name)
            and not _WORD_ENDING_IN_ID.search(name)
            and not any(
                is_number(cell) and not str(read_category(cell)).isdigit() for cell in cells
            )
        )
        return bool(is_named) and len(set(cells)) >= 0.9 * len(cells)

    def _has_content(self) -> bool:
        return not self._fields.keys().isdisjoint(("text", "email", "features"))

    def _needs_text(self) -> bool:
        return self._reads == "mail" or bool(self._known.fields.keys() & {"text", "email"})

    def _find_content(self) -> None:
        if (features := find("features", self._sample)) in self._nested:
            self._take("features", [features])
        if self._reads in FEATURES_ONLY or "email" in self._fields:
            return
        named = filter(None, (find(name, self._free()) for name in TEXT_NAMES))
        self._take("text", filter(self._may_be_text, named))
        # Most columns named "email" hold addresses.
        email = find("email", self._free())
        if email and any(map(MAIL_START.match, self._sample[email])):
            self._take("email", [email])

    def _may_be_text(self, name: str) -> bool:
        """In a table of cars, `body` is a category."""
        if fold(name) == "text" or self._needs_text() or self._reads == "counts":
            return True
        cells = self._sample[name]
        is_category = len(set(cells)) * 2 <= len(cells) and not is_prose(cells)
        return len(self._free()) <= 2 or not (is_category or self._type(name) == "number")

    def _guess_label(self) -> None:
        """Beside a lone text, the other column is the label if it has few values."""
        free = self._free()
        spam = [name for name in free if are_spam_labels(self._sample[name])]
        if spam:
            self._take("label", spam)
        elif len(free) + self._has_content() == 2:
            few = [name for name in free if self._has_few_values(name)]
            others = [name for name in free if name not in few]
            if len(few) == 1 and all(self._type(name) in ("text", "category") for name in others):
                self._take("label", few)

    def _likely_label(self) -> str | None:
        """Only ever offered. A label has few values, and mostly stands last or first."""
        taken = {*self._fields.values(), *self._reserved, *self._nested}
        names = [name for name in self._sample if name not in taken]
        counts = {name: len(set(self._sample[name]) - {""}) for name in names}
        few = [
            n for n in names if 1 < counts[n] <= _MOST_LIKELY_CLASSES and self._has_few_values(n)
        ]
        ends = [name for name in (*names[-1:], *names[:1]) if name in few]
        return min(ends or few[::-1], key=counts.__getitem__, default=None)

    def _has_few_values(self, name: str) -> bool:
        cells = self._sample[name]
        return len(set(cells)) <= max(2, len(cells) / 2) and not is_prose(cells)

    def _guess_text(self) -> None:
        free = self._free()
        types = {name: self._type(name) for name in free}
        prose = [name for name in free if types[name] == "text"]
        labels = self._sample.get(self._fields.get("label", ""), ())
        is_mixed = self._reads == "anything" and len(free) > 1
        is_typed = len(free) == 1 and any(
            find(name, free) for name, to in self._inputs.types.items() if to != "text"
        )
        is_table = self._inputs.columns or self._known.types or is_mixed or is_typed
        if is_table and not self._needs_text():
            return
        wanted = self._needs_text() or self._reads == "counts" or are_spam_labels(labels)
        if len(free) == 1 and types[free[0]] == "category":
            cells = self._sample[free[0]]
            self._take("text", free if wanted or len(set(cells)) * 2 > len(cells) else ())
        elif len(prose) == 1 and (wanted or len(free) == 1):
            self._take("text", prose)

    def _wants_features(self) -> bool:
        if "features" in self._fields:
            return False
        if self._reads == "mail":
            return bool(self._inputs.columns or self._known.types)
        if self._purpose.schema and self._needs_text():
            return bool(self._known.types)
        asked = self._inputs.columns or self._known.types or self._reads == "anything"
        return bool(asked) or not self._has_content()

    def _type(self, name: str) -> ColumnType | None:
        return infer_type(name, self._sample[name])

    def _feature_types(self) -> dict[str, ColumnType | None]:
        kind, reads = self._purpose.kind, self._reads
        names = [self._named(name, "--columns") for name in self._inputs.columns]
        if self._fields.get("label", "") in names:
            raise UserError("--columns must not name the label")
        given = {self._named(name, "its type"): to for name, to in self._inputs.types.items()}
        types: dict[str, ColumnType | None] = {}
        for name in names or [name for name in self._free() if not self._is_id(name)]:
            found = given.get(name) or self._type(name)
            if (reads, found) == ("categories", "number") and not any(
                isinstance(read_code(cell), str) for cell in self._sample[name]
            ):
                found = "code"
            types[name] = found
        words = [name for name, found in types.items() if found in ("category", "text")]
        if words and reads in ("numbers", "counts"):
            text = "--text-field for a text, " if reads == "counts" else ""
            raise UserError(
                f"{self._file}: a {kind} model cannot take the words in {listing(words)}: "
                f"use {text}--model mixed, or --ignore to leave columns out"
            )
        return types
