"""Which field of a record holds each part of a message, and the types of its features."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

from streamnb.consumers.errors import UserError

# A "code" is a category that JSON would hold as a boolean or a whole number.
ColumnType = Literal["number", "category", "code", "text"]
ValueFormat = Literal["json", "text", "mail", "avro", "protobuf"]
FieldPath = tuple[str, ...]

# The feature that holds a message's text when a model takes text and features together.
TEXT_FEATURE = "text"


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


@dataclass
class Schema:
    """A model keeps the schema of its input, to read other files and topics the same way."""

    #: The field or column for some parts of a message.
    fields: dict[str, str] = field(default_factory=dict)
    #: The feature columns; None for one in which no value has been seen yet.
    types: dict[str, ColumnType | None] = field(default_factory=dict)
    _: KW_ONLY
    columns: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    value_format: ValueFormat | None = None
    registry: str | None = None
    unwrap: str | None = None

    def paths(self) -> dict[str, FieldPath]:
        """Where each part stands in a nested record. One that `fields` does not move stands under
        its own name, unless another part was moved there."""
        moved = {part: tuple(name.split(".")) for part, name in self.fields.items() if name != part}
        for part, path in moved.items():
            if not all(path):
                raise UserError(f"{self.fields[part]!r} is not a field name (the {part} field)")
            for other, other_path in moved.items():
                if other != part and other_path[: len(path)] == path:
                    name = self.fields[other]
                    raise UserError(f"the {part} field and the {other} field overlap: {name}")
        taken = {path[0] for path in moved.values()}
        return {part: (part,) for part in PARTS if part not in taken} | moved
