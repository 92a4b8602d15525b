"""The options that say where the parts of a message stand in a record."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from streamnb.consumers.cli.groups import option
from streamnb.consumers.records.schema import PARTS, ColumnType, Schema, ValueFormat

_option = partial(option, "Message fields")


def _names(listed: str | None) -> list[str]:
    return [name.strip() for name in (listed or "").split(",") if name.strip()]


def _field(part: str) -> Any:
    return _option("NAME", f"The field that holds {part}.")


@dataclass(frozen=True, kw_only=True)
class FieldOptions:
    """None where the user did not say."""

    text_field: Annotated[str | None, _field("the text; payload.body reaches inside")] = None
    email_field: Annotated[str | None, _field("a raw e-mail")] = None
    features_field: Annotated[str | None, _field("an object of features")] = None
    label_field: Annotated[str | None, _field("the label")] = None
    weight_field: Annotated[str | None, _field("the label's weight")] = None
    id_field: Annotated[str | None, _field("the id")] = None
    columns: Annotated[str | None, _option("A,B", "The only columns to use as features.")] = None
    ignore: Annotated[str | None, _option("A,B", "Columns to leave out.")] = None
    numbers: Annotated[str | None, _option("A,B", "Columns that hold numbers.")] = None
    categories: Annotated[str | None, _option("A,B", "Columns that hold categories.")] = None

    def given_fields(self) -> dict[str, str]:
        """By part, such as `{"text": "payload.body"}`."""
        names = {part: getattr(self, f"{part}_field") for part in PARTS}
        return {part: name for part, name in names.items() if name is not None}

    def given_columns(self) -> list[str]:
        return _names(self.columns)

    def ignored(self) -> list[str]:
        return _names(self.ignore)

    def given_types(self) -> dict[str, ColumnType]:
        types: dict[str, ColumnType] = dict.fromkeys(_names(self.numbers), "number")
        return types | dict.fromkeys(_names(self.categories), "category")


@dataclass(frozen=True, kw_only=True)
class SchemaOptions(FieldOptions):
    """For records on a topic."""

    value_format: Annotated[
        ValueFormat | None,
        _option(None, "text and mail take the whole value.", show_default="json"),
    ] = None
    schema_registry: Annotated[
        str | None, _option("URL", "Read Avro, Protobuf and JSON Schema in Confluent's framing.")
    ] = None
    unwrap: Annotated[
        str | None,
        _option("PATH", "Take the record from an envelope, as payload.after.", "--unwrap"),
    ] = None

    def schema(self) -> Schema:
        columns = self.given_columns()
        return Schema(
            self.given_fields(),
            {**dict.fromkeys(columns), **self.given_types()},
            columns=columns,
            ignore=self.ignored(),
            value_format=self.value_format,
            registry=self.schema_registry,
            unwrap=self.unwrap,
        )
