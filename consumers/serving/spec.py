"""Which model the user asks for, and building it with any pipeline steps in front of it."""

import pkgutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import streamnb
from streamnb.consumers.errors import UserError
from streamnb.consumers.records.schema import TEXT_FEATURE
from streamnb.kinds import class_of

DEFAULT_KIND = "spam"


@dataclass(frozen=True)
class ModelSpec:
    """A model as its user asked for it. What is left out is taken from the stored model, if any.

    `model` is a kind such as "multinomial", "package.module:factory", or a factory itself: a
    callable that returns one of our models, or a river pipeline that ends in one.
    `params` are the constructor's arguments that cannot change later, such as `half_life`.
    `settings` are the initial values of those that can, such as `{"alpha": "auto"}`.
    `max_weight` and `max_classes` limit what messages may teach, and cannot change later either.
    """

    model: Any = None
    params: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    max_weight: float | None = None
    max_classes: int | None = None

    @property
    def limits(self) -> dict[str, Any]:
        """Those that were asked for."""
        limits = {"max_weight": self.max_weight, "max_classes": self.max_classes}
        return {name: value for name, value in limits.items() if value is not None}

    @property
    def is_factory(self) -> bool:
        return callable(self.model) or ":" in (self.model or "")


def build(spec: ModelSpec) -> tuple[Any, Any]:
    """The pipeline's `PipelineSteps`, or None, and the model, which may be a tuner."""
    if not spec.is_factory:
        return None, _create(spec.model or DEFAULT_KIND, dict(spec.params))
    from streamnb.consumers.serving.pipeline.steps import PipelineSteps

    if spec.params:
        raise UserError(f"with a factory, {' and '.join(spec.params)} must be set in the factory")
    built = _call_factory(spec.model)
    named = _flatten("", built)
    learner = named.pop()[1]
    if not isinstance(learner, streamnb.NaiveBayes | streamnb.AutoTune):
        raise UserError(
            "the factory must return a streamnb model or a river pipeline that ends in one, "
            f"not {type(learner).__name__}"
        )
    return PipelineSteps(named) if named else None, learner


def subclass_name(model: Any) -> str | None:
    """None for one of streamnb's own models."""
    return None if type(model) is class_of(model.kind) else type(model).__name__


def identity(model: Any, steps: Any, subclass: str | None) -> dict[str, Any]:
    """What gives a model's statistics their meaning, and so can never change."""
    live = model._mutable_attributes
    return {
        "kind": model.kind,
        **{name: value for name, value in model._params_of_kind().items() if name not in live},
        "pipeline": steps and steps.description,
        "subclass": subclass,
    }


def build_to_match(spec: ModelSpec, stored: dict[str, Any]) -> tuple[Any, Any]:
    """The `PipelineSteps` and a new model, without a tuner, that suit a stored identity.

    Raises UserError if `spec` asks for another model.
    """
    if not spec.is_factory:
        refuse_if_factory_needed(stored)
    steps, learner = build(replace(spec, model=spec.model or stored["kind"]))
    model = learner.model if isinstance(learner, streamnb.AutoTune) else learner
    asked = identity(model, steps, subclass_name(model))
    if asked["kind"] != stored["kind"]:
        raise UserError(f"the stored model is {stored['kind']}, not {asked['kind']}")
    if asked["pipeline"] != stored["pipeline"]:
        names = " | ".join(stored["pipeline"] or ["none"])
        raise UserError(f"the stored model has other pipeline steps or parameters ({names})")
    # A file that the library saved does not say what class wrote it.
    if stored["subclass"] not in (None, asked.pop("subclass")):
        raise UserError(f"the stored model is a {stored['subclass']}, not a {type(model).__name__}")
    for name in asked if spec.is_factory else spec.params:
        if asked[name] != stored[name]:
            raise UserError(f"the stored model has {name}={stored[name]}, not {asked[name]}")
    return steps, model


def refuse_if_factory_needed(stored: dict[str, Any]) -> None:
    if stored["pipeline"]:
        names = " | ".join(stored["pipeline"])
        raise UserError(f"the stored model is a pipeline ({names}): name its factory with --model")
    if name := stored["subclass"]:
        raise UserError(f"the stored model is a subclass ({name}): name its factory with --model")


def _create(kind: str, params: dict[str, Any]) -> Any:
    if kind not in streamnb.KINDS:
        kinds = ", ".join(streamnb.KINDS)
        raise UserError(f"unknown model {kind!r}: use one of {kinds}, or package.module:factory")
    if class_of(kind).reads == "anything":
        params["kinds"] = {TEXT_FEATURE: "text", **params.get("kinds", {})}
    try:
        return streamnb.create(kind, **params)
    except (TypeError, ValueError) as error:
        raise UserError(f"cannot build a {kind} model: {error}") from error


def _call_factory(factory: Any) -> Any:
    name = factory if isinstance(factory, str) else getattr(factory, "__name__", "the factory")
    # A console script, unlike `python -m`, does not look in the working directory.
    if isinstance(factory, str) and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return (pkgutil.resolve_name(factory) if isinstance(factory, str) else factory)()
    except Exception as error:
        raise UserError(f"cannot build {name}: {type(error).__name__}: {error}") from error


def _flatten(name: str, step: Any) -> list[tuple[str, Any]]:
    from river.compose import Pipeline

    if not isinstance(step, Pipeline) or not step.steps:
        return [(name, step)]
    *earlier, last = step.steps.items()
    return [*earlier, *_flatten(*last)]
