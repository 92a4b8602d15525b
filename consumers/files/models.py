"""A model that suits a file, and a model file that knows how to read other files."""

import dataclasses
from pathlib import Path
from typing import Any

from streamnb.consumers.records.schema import TEXT_FEATURE, ColumnType, Schema
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.spec import ModelSpec

from .columns import FEATURES_ONLY, find
from .dataset import Dataset
from .options import Inputs, Purpose

SCHEMA_KEY = "layout"  # in the `extra` of a model file
_TYPE_OF_KIND: dict[str, ColumnType] = {
    "text": "text",
    "categorical": "code",
    "gaussian": "number",
    "kernel": "number",
}


def open_for_learning(
    inputs: Inputs, spec: ModelSpec, classes: list[str] | None = None
) -> tuple[Dataset, ModelSpec]:
    """The messages, and `spec` completed from them: its model, and which columns are text."""
    asked = spec.params.get("kinds", {})
    if asked and not spec.model:
        spec = dataclasses.replace(spec, model="mixed")
    if "authserv_id" in spec.params and not spec.model:
        spec = dataclasses.replace(spec, model="spam")
    types = {name: _TYPE_OF_KIND[kind] for name, kind in asked.items() if kind in _TYPE_OF_KIND}
    inputs = dataclasses.replace(inputs, types=types | dict(inputs.types))
    kind = None if spec.is_factory else spec.model
    dataset = Dataset(inputs, Purpose(kind=kind, classes=classes or ()))
    if not spec.model:
        kind, why = dataset.suggested_kind
        dataset.description.append(f"model: {kind}, as {why}; --model picks another")
    if Purpose(kind=kind).reads != "anything":
        return dataset, dataclasses.replace(spec, model=kind or spec.model)
    columns = dataset.schema.types
    kinds = {name: "text" for name, found in columns.items() if found == "text"}
    kinds |= {find(name, columns) or name: kind for name, kind in asked.items()}
    return dataset, dataclasses.replace(spec, model=kind, params={**spec.params, "kinds": kinds})


def read_model(path: Path, spec: ModelSpec | None = None) -> tuple[ServedModel, Schema | None]:
    """A model file's model, and the schema of its input, as far as that is known."""
    served = ServedModel.load(path, spec)
    schema = Schema(**served.extra.get(SCHEMA_KEY, {}))
    if not schema.types and not served.has_pipeline:
        schema.types = _types_from_values(served.model)
    schema.fields.pop("weight", None)  # predictions have no use for it
    return served, schema if schema.fields or schema.types else None


def _types_from_values(model: Any) -> dict[str, ColumnType | None]:
    """The types of the values that a model has learned, for one that has not met a table."""
    if model.reads not in (*FEATURES_ONLY, "anything") or not model.classes_:
        return {}
    types: dict[Any, ColumnType | None] = {}
    for feature, _ in model.top_features(model.classes_[0], model.n_features):
        if isinstance(feature, tuple) and len(feature) == 2:
            name, value = feature
            found: ColumnType = "number" if isinstance(value, float) else "category"
            types.setdefault(name, "code" if isinstance(value, int) else found)
        else:
            types[feature] = "number"
    for name, kind in (getattr(model, "kinds", None) or {}).items():
        if kind == "text" and name in types:
            types[name] = "text"
    if types.get(TEXT_FEATURE) == "text":
        del types[TEXT_FEATURE]
    return {name: types[name] for name in sorted(types, key=str) if isinstance(name, str)}
