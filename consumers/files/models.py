"""A model that suits a file, and a model file that knows how to read other files."""

import dataclasses
from pathlib import Path
from typing import Any

from streamnb.consumers.errors import UserError
from streamnb.consumers.records.schema import LAYOUT, TEXT_FEATURE, ColumnType, Schema, find
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.spec import ModelSpec

from .columns import FEATURES_ONLY, listing
from .dataset import Dataset
from .options import Inputs, Purpose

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


def open_to_add(
    path: Path, inputs: Inputs, spec: ModelSpec, classes: list[str] | None = None
) -> tuple[Dataset, ServedModel, Schema]:
    """More messages for a model file's model, read as its earlier ones; and the schema to keep."""
    params = dict(spec.params)
    asked = params.pop("kinds", {})  # the stored ones also hold what was found in the data
    served = ServedModel.load(path, dataclasses.replace(spec, params=params))
    kinds = getattr(served.model, "kinds", None) or {}
    for name, kind in asked.items():
        if kinds.get(find(name, kinds)) != kind:
            raise UserError(f"{path}: the stored model was not built with {name}={kind}")
    stored, known = Schema(**served.extra.get(LAYOUT, {})), _known_schema(served)
    if known:
        _refuse_other_columns(path, inputs, known)
    purpose = Purpose(
        kind=None if served.has_pipeline else served.model.kind,
        classes=[*(each for each in served.model.classes_ if type(each) is str), *(classes or ())],
        schema=known,
    )
    dataset = Dataset(inputs, purpose)
    return dataset, served, stored if stored.fields else dataset.schema


def open_for_testing(
    paths: list[Path],
    inputs: Inputs,
    learned: Dataset,
    served: ServedModel,
    classes: list[str] | None,
) -> Dataset:
    """Labelled messages that are read as the learned ones are."""
    fields = {part: name for part, name in inputs.fields.items() if part != "weight"}
    inputs = dataclasses.replace(inputs, paths=paths, spam=(), ham=(), shuffle=None, fields=fields)
    known = {part: name for part, name in learned.schema.fields.items() if part != "weight"}
    schema = Schema(known, learned.schema.types) if known else None
    kind = None if served.has_pipeline else served.model.kind
    return Dataset(inputs, Purpose(kind=kind, classes=classes or (), schema=schema))


def _refuse_other_columns(path: Path, inputs: Inputs, schema: Schema) -> None:
    types = schema.types
    if inputs.columns and {find(name, types) for name in inputs.columns} != types.keys():
        columns = f"the feature columns {listing(types)}" if types else "no feature columns"
        raise UserError(f"{path}: the stored model has {columns}, which --columns cannot change")
    for name, asked in inputs.types.items():
        stored = types.get(find(name, types) or name, "unused")
        if stored is None:
            types[find(name, types) or name] = asked
        elif (stored := "category" if stored == "code" else stored) != asked:
            raise UserError(f"{path}: in the stored model, {name} is {stored}, not {asked}")


def read_model(path: Path, spec: ModelSpec | None = None) -> tuple[ServedModel, Schema | None]:
    """A model file's model, and the schema of its input, as far as that is known."""
    served = ServedModel.load(path, spec)
    if schema := _known_schema(served):
        schema.fields.pop("weight", None)  # predictions have no use for it
    return served, schema


def _known_schema(served: ServedModel) -> Schema | None:
    schema = Schema(**served.extra.get(LAYOUT, {}))
    if not schema.types and not served.has_pipeline:
        schema.types = _types_from_values(served.model)
    return schema if schema.fields or schema.types else None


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
