"""Which field of a record holds each part of a message, and the types of its features."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal

from streamnb.consumers.errors import UserError

# A "code" is a category that JSON would hold as a boolean or a whole number.
ColumnType = Literal["number", "category", "code", "text"]
ValueFormat = Literal["json", "text", "mail", "avro", "protobuf"]

# The feature that holds a message's text when a model takes text and features together.
TEXT_FEATURE = "text"
#: Where a model file's `extra` has the `layout` of its schema.
LAYOUT = "layout"
KEY, HEADER = "@key", "@header:"
_WHOLE_VALUE = ("text", "mail")
#: The parts that no option moves, and their fields.
_FIXED = {"replaces": "replaces", "joined": "_joined"}


@dataclass(frozen=True)
class Fields:
    """The field for each part of a message; dots lead into objects, as in `payload.body`."""

    text: str = "text"
    label: str = "label"
    id: str = "id"
    weight: str = "weight"
    email: str = "email"
    features: str = "features"


PARTS = tuple(Fields.__dataclass_fields__)


def fold(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip().casefold())


def find(name: str, names: Iterable[str]) -> str | None:
    """The column with this name, in this letter case if there is one and else in any."""
    if name in names:
        return name
    wanted = fold(name)
    return next((other for other in names if fold(other) == wanted), None)


def is_metadata(name: str) -> bool:
    return name == KEY or name.startswith(HEADER)


@dataclass
class Schema:
    """A model keeps the schema of its input, to read files, topics and requests the same way.

    As an option, it holds only what is to change.
    """

    #: The field or column for some parts of a message.
    fields: dict[str, str] = field(default_factory=dict)
    #: The types of features. None leaves that to a file's cells, or to each value on a topic.
    types: dict[str, ColumnType | None] = field(default_factory=dict)
    _: KW_ONLY
    #: The fields of a flat record that are its features. In a file, all that have a type are.
    columns: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    value_format: ValueFormat | None = None
    #: The URL of a schema registry.
    registry: str | None = None
    #: The path to the record inside an envelope.
    unwrap: str | None = None
    #: The parts whose `fields` came with a model file. Their usual names serve too.
    inherited: list[str] = field(default_factory=list)

    @classmethod
    def from_layout(cls, layout: Mapping[str, Any]) -> Schema:
        # A table with no header has numbers for names, which mean nothing on a topic.
        fields = {p: name for p, name in layout.get("fields", {}).items() if not name.isdigit()}
        types = dict(layout.get("types", {}))
        return cls(fields, types, columns=list(types), inherited=list(fields))

    def layout(self) -> dict[str, Any]:
        """What a file needs of it, for the file commands to read an exported model's input."""
        columns = [name for name in self.columns if not find(name, self.ignore)]
        fields = {part: name for part, name in self.fields.items() if not is_metadata(name)}
        return {"fields": fields, "types": {name: self.types.get(name) for name in columns}}

    def changed_by(self, asked: Schema) -> Schema:
        """Raises UserError if the result could not work."""
        types = dict(self.types)
        for name, kind in asked.types.items():
            known = find(name, types) or name
            if kind and (types.get(known), kind) != ("code", "category"):
                types[known] = kind
        value_format = asked.value_format or self.value_format
        changed = Schema(
            self.fields | asked.fields,
            types,
            columns=[find(name, types) or name for name in asked.columns] or self.columns,
            ignore=asked.ignore or self.ignore,
            value_format=value_format if value_format in _WHOLE_VALUE else None,
            registry=asked.registry or self.registry,
            unwrap=asked.unwrap or self.unwrap,
            inherited=[part for part in self.inherited if part not in asked.fields],
        )
        if value_format in ("avro", "protobuf") and not changed.registry:
            raise UserError(f"--value-format {value_format} needs --schema-registry")
        changed.check()
        return changed

    def check(self) -> None:
        named = {f"the {part} field": name for part, name in self.fields.items()}
        for role, name in [*named.items(), *(("a column", name) for name in self.columns)]:
            if name.startswith("@") and name.lower().startswith((KEY, "@header")):
                if not is_metadata(name) or name == HEADER:
                    raise UserError(f"{name!r} is neither @key nor @header:NAME ({role})")
            elif role in named and not all(name.split(".")):
                raise UserError(f"{name!r} is not a field name ({role})")
        moved = {part: name for part, name in self.fields.items() if name != part}
        for part, name in moved.items():
            for other, other_name in moved.items():
                is_inside = other_name.startswith(f"{name}.") and part != "features"
                if other != part and (is_inside or other_name == name):
                    raise UserError(f"the {part} field and the {other} field overlap: {other_name}")
        for part, name in ({"label": "label"} | self.fields).items():
            if part in ("label", "id") and name in self.columns and name not in self.ignore:
                raise UserError(f"{name} is the {part}, so it cannot be among the columns too")
        if self.value_format in _WHOLE_VALUE and (self.registry or self.unwrap):
            raise UserError(
                f"--value-format {self.value_format} takes the whole value, so it goes with "
                "neither --unwrap nor --schema-registry"
            )

    def options(self) -> dict[str, str | None]:
        """The options that would give it. Any address of a registry is as good as another."""
        typed = {
            kind: sorted(n for n, t in self.types.items() if t == kind)
            for kind in ("number", "category")
        }
        return {
            **{f"--{part}-field": self.fields.get(part, part) for part in PARTS},
            "--columns": ",".join(sorted(self.columns)),
            "--ignore": ",".join(sorted(self.ignore)),
            "--numbers": ",".join(typed["number"]),
            "--categories": ",".join(typed["category"]),
            "--value-format": self.value_format or "json",
            "--schema-registry": self.registry and "URL",
            "--unwrap": self.unwrap,
        }

    def names(self) -> dict[str, list[str]]:
        """Where to look for each part, in order. The usual name serves unless the user has named
        another, or has given that one another job."""
        moved = {part: name for part, name in self.fields.items() if name != part}
        taken = {*(name.partition(".")[0] for name in moved.values()), *self.ignore}
        names = {part: [part] if part not in taken else [] for part in PARTS}
        for part, name in _FIXED.items():
            names[part] = [] if find(name, [*taken, *self.columns]) else [name]
        if self.value_format in _WHOLE_VALUE:
            names |= {part: [HEADER + part] for part in ("label", "weight", "replaces")}
            names |= {"id": [KEY], "text": ["text"], "email": ["email"], "features": []}
            names["joined"] = []
            moved = {part: name for part, name in moved.items() if is_metadata(name)}
        for part, name in moved.items():
            names[part] = [name, *names[part]] if part in self.inherited else [name]
        return names

    def for_requests(self) -> Schema:
        """A request's message is JSON, and has neither a key nor headers of its own."""
        fields = {part: name for part, name in self.fields.items() if not is_metadata(name)}
        return replace(self, fields=fields, value_format=None, registry=None)
