"""A model in service: with its settings, its rolling metrics and any pipeline in front of it."""

import dataclasses
from pathlib import Path
from typing import Any, BinaryIO

import streamnb
from streamnb import model_file
from streamnb.consumers.errors import UserError
from streamnb.consumers.serving.corrections import Corrections
from streamnb.consumers.serving.inputs import INPUTS, PIPELINE_INPUT
from streamnb.consumers.serving.limits import Limits, max_bytes
from streamnb.consumers.serving.metrics import RollingMetrics
from streamnb.consumers.serving.settings import Settings
from streamnb.consumers.serving.spec import (
    ModelSpec,
    build,
    build_to_match,
    identity,
    subclass_name,
)
from streamnb.consumers.serving.unseen import UnseenSample

_STATE_VERSION = 1
_ONE_CLASS = "The model has learned only one class, so its accuracy means nothing."


@dataclasses.dataclass
class _StoredSteps:
    """Pipeline steps whose factory is not at hand: their state is carried along untouched."""

    description: dict[str, Any]
    steps: dict[str, Any]

    def state(self) -> dict[str, Any]:
        return self.steps


class ServedModel:
    """Everything that a worker or a file command must keep in order to go on where it stopped.

    Get one from `build`, `load` or `restore`, and run messages through it with a `Processor`.
    """

    def __init__(
        self,
        settings: Settings,
        steps: Any,
        metrics: RollingMetrics,
        limits: Limits,
        stored_subclass: str | None = None,
        corrections: Corrections | None = None,
    ) -> None:
        self.settings = settings
        self.metrics = metrics
        self.limits = limits
        self.corrections = corrections or Corrections()
        #: The Naive Bayes model itself, without tuner or pipeline.
        self.model = settings.model
        self.unseen = UnseenSample(self.model)
        #: The pipeline's steps in front of it, or None.
        self.steps = steps
        self.has_pipeline = steps is not None
        self.input = PIPELINE_INPUT if self.has_pipeline else INPUTS[self.model.reads]
        #: What was captured with the model that this one was restored from.
        self.extra: dict[str, Any] = {}
        self._subclass = subclass_name(self.model) or stored_subclass
        self.model._set_limits(limits.max_weight, max_bytes(self.model.max_features))

    @classmethod
    def build(cls, spec: ModelSpec) -> ServedModel:
        """A new model. Raises UserError."""
        steps, learner = build(spec)
        served = cls(Settings(learner), steps, RollingMetrics(), Limits(**spec.limits))
        served.settings.seed(spec.settings)
        return served

    @classmethod
    def load(cls, path: Path | str, spec: ModelSpec | None = None) -> ServedModel:
        """The model in a file, whether `train`, `export` or the library wrote it.

        It keeps the limits that it was saved with, and those settings become its initial ones,
        unless `spec` has others. Otherwise as `restore`.
        """
        try:
            served = cls.restore(model_file.read(path), spec, keep_limits=False)
        except (model_file.ModelFileError, UserError) as error:
            raise type(error)(f"{path}: {error}") from error
        served.settings.seed(spec.settings if spec else {})
        return served

    @classmethod
    def restore(
        cls,
        data: bytes | bytearray | memoryview,
        spec: ModelSpec | None = None,
        *,
        keep_limits: bool = True,
    ) -> ServedModel:
        """The model in an encoded capture.

        Raises ModelFileError for damaged data, and UserError if `spec` asks for another model,
        or with `keep_limits` for other limits. The initial settings are the stored ones.
        A pipeline or a subclass is rebuilt by the factory in `spec`; without `spec` it can be
        looked at and saved again, but takes no messages.
        """
        learner, stored = model_file.decode(data)
        state = stored if isinstance(stored, dict) and "served" in stored else {}
        if state.get("served", _STATE_VERSION) != _STATE_VERSION:
            raise UserError("the model was saved by a newer version of streamnb")
        asked, stored_limits = spec.limits if spec else {}, state.get("limits", {})
        limits = Limits.to_match(asked, stored_limits if keep_limits else stored_limits | asked)
        steps = _StoredSteps(**state["pipeline"]) if state.get("pipeline") else None
        subclass = state.get("subclass")
        if spec:
            model = learner.model if isinstance(learner, streamnb.AutoTune) else learner
            built_steps, built = build_to_match(spec, identity(model, steps, subclass))
            if steps:
                built_steps.restore(steps.state())
            steps = built_steps
            if subclass_name(built):
                built._adopt(model)
                learner = (
                    built if learner is model else learner._around(built, learner._grid_state())
                )
        settings = Settings(learner, state.get("settings"))
        metrics = RollingMetrics(state.get("metrics"))
        corrections = Corrections(state.get("corrections"))
        served = cls(settings, steps, metrics, limits, subclass, corrections)
        served.extra = state.get("extra") or {}
        return served

    def capture(self, extra: Any = None) -> model_file.Capture:
        """A quick copy of the whole state, which another thread may turn into `model_file.pieces`.

        `extra` is any plain data that is to travel with it.
        """
        steps = self.steps
        state = {
            "served": _STATE_VERSION,
            "settings": self.settings.state(),
            "metrics": self.metrics.state(),
            "pipeline": steps and {"description": steps.description, "steps": steps.state()},
            "subclass": self._subclass,
            "limits": dataclasses.asdict(self.limits),
            "extra": extra,
        }
        if self.corrections.held:
            state["corrections"] = self.corrections.state()
        return model_file.capture(self.settings.learner, state)

    def write(self, file: BinaryIO, extra: Any = None) -> None:
        """Writes a model file, which `streamnb.load` reads too."""
        file.writelines(model_file.pieces(self.capture(extra)))

    @property
    def identity(self) -> dict[str, Any]:
        """What must be the same for two workers to be serving the same model."""
        return identity(self.model, self.steps, self._subclass) | dataclasses.asdict(self.limits)

    @property
    def is_spam_filter(self) -> bool:
        """With no steps in front of it, so that it knows a report again by its content."""
        return self.model.gives_verdicts and not self.has_pipeline

    @property
    def skips_attachments(self) -> bool:
        """Whether it reads the same in a message `without_attachments`."""
        return self.model.reads == "mail" and not self.needs_factory

    @property
    def knows_one_class(self) -> bool:
        """The spam filter lists both its classes from its first label on."""
        return sum(count > 0 for count in self.model.class_counts.values()) == 1

    @property
    def warnings(self) -> list[str]:
        """What would make its figures or settings mislead."""
        return [_ONE_CLASS] * self.knows_one_class + self.settings.warnings

    @property
    def needs_factory(self) -> bool:
        """Whether it is a pipeline or a subclass, whose code only its factory can supply."""
        return self.has_pipeline or self._subclass is not None

    @property
    def lacks_factory(self) -> bool:
        """Whether it was restored without the factory that it needs, and so takes no messages."""
        return isinstance(self.steps, _StoredSteps) or self._subclass != subclass_name(self.model)
