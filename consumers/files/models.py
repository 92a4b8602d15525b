"""A model that suits a file, and a model file that knows how to read other files."""

import dataclasses
from pathlib import Path
from typing import Any, BinaryIO

from streamnb import model_file
from streamnb.consumers.errors import UserError
from streamnb.consumers.inputs import TEXT_FEATURE
from streamnb.consumers.served import ServedModel
from streamnb.consumers.spec import ModelSpec

from .columns import TABLE_MODELS, find
from .dataset import Dataset
from .options import ColumnType, Inputs, Layout, Purpose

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
    types = {name: _TYPE_OF_KIND[kind] for name, kind in asked.items() if kind in _TYPE_OF_KIND}
    inputs = dataclasses.replace(inputs, types=types | dict(inputs.types))
    kind = None if spec.is_factory else spec.model
    dataset = Dataset(inputs, Purpose(kind=kind, classes=classes or ()))
    if not spec.model:
        kind, why = dataset.suggested_kind
        dataset.description.append(f"model: {kind}, as {why}; --model picks another")
    if kind != "mixed":
        return dataset, dataclasses.replace(spec, model=kind or spec.model)
    columns = dataset.layout.types
    kinds = {name: "text" for name, found in columns.items() if found == "text"}
    kinds |= {find(name, columns) or name: kind for name, kind in asked.items()}
    return dataset, ModelSpec(kind, {**spec.params, "kinds": kinds}, spec.settings)


def write_model(served: ServedModel, layout: Layout, file: BinaryIO) -> None:
    file.write(model_file.encode(served.capture({"layout": dataclasses.asdict(layout)})))


def read_model(path: Path, spec: ModelSpec | None = None) -> tuple[ServedModel, Layout | None]:
    """A model file's model, and how its input was laid out, as far as that is known."""
    try:
        served, extra = ServedModel.restore(path.read_bytes(), spec)
    except model_file.ModelFileError as error:
        raise UserError(f"{path}: {error}") from error
    if spec and spec.settings:
        served.settings.seed(spec.settings)
    stored = extra.get("layout") if isinstance(extra, dict) else None
    layout = Layout(**stored) if stored else Layout()
    if not layout.types and not served.has_pipeline:
        layout.types = _types_from_values(served.model)
    layout.fields.pop("weight", None)  # predictions have no use for it
    return served, layout if layout.fields or layout.types else None


def _types_from_values(model: Any) -> dict[str, ColumnType | None]:
    """The types of the values that a model has learned, for one that has not met a table."""
    if model.kind not in (*TABLE_MODELS, "mixed") or not model.classes_:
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
