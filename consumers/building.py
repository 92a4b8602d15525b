"""From what the user asked for to a model, and the pipeline steps in front of it."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

import streamnb
from streamnb.consumers.errors import UserError
from streamnb.consumers.inputs import TEXT_FEATURE
from streamnb.consumers.spec import DEFAULT_KIND, ModelSpec


def build(spec: ModelSpec) -> tuple[list[tuple[str, Any]], Any]:
    """The named steps in front of the model, if any, and the model, which may be a tuner."""
    if not spec.is_factory:
        return [], _create(spec.model or DEFAULT_KIND, dict(spec.params))
    if spec.params:
        raise UserError(f"with a factory, {' and '.join(spec.params)} must be set in the factory")
    built = _call_factory(spec.model)
    steps = _flatten("", built)
    learner = steps.pop()[1]
    model = learner.model if isinstance(learner, streamnb.AutoTune) else learner
    if getattr(model, "kind", None) not in streamnb.KINDS:
        raise UserError(
            "the factory must return a streamnb model or a river pipeline that ends in one, "
            f"not {type(learner).__name__}"
        )
    return steps, learner


def _create(kind: str, params: dict[str, Any]) -> Any:
    if kind not in streamnb.KINDS:
        kinds = ", ".join(streamnb.KINDS)
        raise UserError(f"unknown model {kind!r}: use one of {kinds}, or package.module:factory")
    if kind == "mixed":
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
    from river.compose import Pipeline  # slow to import, and only factories need it

    if not isinstance(step, Pipeline) or not step.steps:
        return [(name, step)]
    *front, last = step.steps.items()
    return [*front, *_flatten(*last)]
