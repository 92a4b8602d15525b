"""What the user chose about a model, to make another like it with some of those choices changed."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from typing import Any

from streamnb.consumers.errors import UserError
from streamnb.consumers.serving.limits import Limits
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.settings import AUTO, THRESHOLD, class_of_threshold
from streamnb.consumers.serving.spec import ModelSpec
from streamnb.kinds import KINDS, create
from streamnb.spam.labels import CLASSES


@dataclass(frozen=True)
class Recipe:
    kind: str
    needs_factory: bool
    #: The parameters, limits and initial settings that are not the kind's defaults.
    chosen: dict[str, Any]
    is_spam_filter: bool

    @classmethod
    def of(cls, served: ServedModel) -> Recipe:
        kind = served.model.kind
        values = served.model._params_of_kind() | served.settings.initial | asdict(served.limits)
        chosen = {
            name: values[name] for name, usual in _defaults(kind).items() if values[name] != usual
        }
        chosen |= {name: value for name, value in values.items() if class_of_threshold(name)}
        return cls(kind, served.needs_factory, chosen, served.is_spam_filter)

    def without(self, names: Collection[str]) -> Recipe:
        """With those choices back at their defaults."""
        known = [*_defaults(self.kind), THRESHOLD]
        if not set(names) <= set(known):
            raise UserError(f"--reset takes classes or one of {', '.join(known)}")
        kept = {name: v for name, v in self.chosen.items() if name.partition(".")[0] not in names}
        return replace(self, chosen=kept)

    def build(self, spec: ModelSpec) -> ServedModel:
        """An empty model. Another kind takes over those of the choices that it has too."""
        if self.needs_factory and not spec.model:
            raise UserError("the model comes from a factory: name it, or another, with --model")
        kind, params = spec.model or self.kind, dict(spec.params)
        if not spec.is_factory and kind in KINDS:
            taken = create(kind)._get_params()
            kept = {name: v for name, v in self.chosen.items() if name in taken and v != AUTO}
            if "kinds" in kept:
                params["kinds"] = kept["kinds"] | params.get("kinds", {})
            params = kept | params
        served = ServedModel.build(self._with_limits(replace(spec, model=kind, params=params)))
        return self._with_settings(served, spec)

    def restore(self, data: bytes | bytearray, spec: ModelSpec) -> ServedModel:
        """The model in a file, whose kind and parameters `spec` may name but cannot change."""
        served = ServedModel.restore(data, self._with_limits(spec), keep_limits=False)
        return self._with_settings(served, spec)

    def _with_limits(self, spec: ModelSpec) -> ModelSpec:
        limits = {name: self.chosen.get(name, usual) for name, usual in asdict(Limits()).items()}
        return replace(spec, **limits | spec.limits)

    def _with_settings(self, served: ServedModel, spec: ModelSpec) -> ServedModel:
        live = served.settings.values
        kept = {name: v for name, v in self.chosen.items() if name in live and type(v) is not dict}
        for name, value in self.chosen.items():
            label = class_of_threshold(name)
            if label and (label in CLASSES or not served.model.gives_verdicts):
                kept[name] = value
        served.settings.seed(kept | dict(spec.settings))
        return served


def _defaults(kind: str) -> dict[str, Any]:
    return create(kind)._get_params() | asdict(Limits())
