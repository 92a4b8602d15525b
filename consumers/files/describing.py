"""Says which column is read as what, for the user to check."""

from collections.abc import Iterable, Mapping

from .batch import RowBatch
from .columns import listing
from .readers import Reader


def describe_columns(reader: Reader) -> str:
    schema = reader.schema
    groups = {
        part: [f"column {name}" if name.isdigit() else name]
        for part, name in sorted(schema.fields.items(), reverse=True)
    }
    titles = {"number": "numbers", "text": "texts", None: "empty so far"}
    for name in reader.features.columns:
        groups.setdefault(titles.get(schema.types[name], "categories"), []).append(name)
    used = {*schema.fields.values(), *reader.features.columns.values()}
    if unused := [name for name in reader.sample if name not in used]:
        groups["not used"] = unused
    return _describe_groups(groups)


def describe_objects(batch: RowBatch) -> str:
    """In an object of features the JSON type decides, as it does on a topic."""
    groups: dict[str, dict[str, None]] = {}
    for message in batch.messages:
        for name, value in (getattr(message, "features", None) or {}).items():
            if value is not None:
                title = "categories" if isinstance(value, str | bool) else "numbers"
                groups.setdefault(title, {})[name] = None
    return _describe_groups(groups) or "no features so far"


def _describe_groups(groups: Mapping[str, Iterable[str]]) -> str:
    return "; ".join(f"{title}: {listing(names)}" for title, names in groups.items())
