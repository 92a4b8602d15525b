"""What a model holds, and why it predicts what it does, as plain data."""

from typing import Any

import msgspec

from streamnb.consumers.errors import UserError
from streamnb.consumers.records.message import label_name
from streamnb.consumers.records.predictions import feature_name
from streamnb.consumers.records.reader import RecordReader
from streamnb.consumers.records.results import Results
from streamnb.consumers.records.schema import Schema
from streamnb.consumers.records.table import Table
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.processor import Processor


def weighted(features: Any) -> list[dict[str, Any]]:
    return [{"feature": feature_name(name), "weight": weight} for name, weight in features]


def top_features(model: Any, label: Any, count: int) -> list[dict[str, Any]]:
    """Those that do speak for the class."""
    return weighted(pair for pair in model.top_features(label, count) if pair[1] > 0)


def describe(served: ServedModel, schema: Schema | None, top: int) -> dict[str, Any]:
    model = served.model
    fixed = {name: value for name, value in served.identity.items() if value is not None}
    return {
        "model": fixed.pop("kind"),
        "pipeline": served.has_pipeline,
        "learned": model.n_learned,
        "features": model.n_features,
        "settings": served.settings.current,
        "tuned": [name for name, value in served.settings.values.items() if value == "auto"],
        "parameters": fixed,
        "columns": schema.types if schema else {},
        "classes": {
            label_name(label): {
                "prior": model.p_class(label),
                "top_features": top_features(model, label, top),
            }
            for label in model.classes_
        },
    }


def explain(
    served: ServedModel, schema: Schema | None, text: str | None, features: str | None, top: int
) -> dict[str, Any]:
    try:
        values = None if features is None else msgspec.json.decode(features, type=dict)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise UserError(f"--features takes a JSON object: {error}") from error
    # Features take the types that the model learned them with, as on a topic.
    reader = RecordReader(Schema(types=schema.types if schema else {}))
    messages = reader.messages(Table([{"text": text, "features": values}]))
    results = Processor(served, explain=top).predict(messages)
    if results.refusals:
        raise UserError(
            f"this {served.model.kind} model cannot take that: {results.refusals[0][1].detail}"
        )
    return explained(results)


def explained(results: Results) -> dict[str, Any]:
    """The one prediction in `results`, with its reasons."""
    names = map(label_name, results.classes)
    found = {
        "prediction": results.predictions[0],
        "probabilities": dict(zip(names, results.probabilities[0].tolist(), strict=True)),
    }
    if results.verdicts:
        found["verdict"] = results.verdicts[0]
    if why := results.explanations[0]:
        found |= {"for": why.label, "against": why.against, "log_odds": why.score}
        found |= {"prior": why.prior, "reasons": weighted(why.features.items())}
    return found
