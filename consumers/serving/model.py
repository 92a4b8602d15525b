"""A model in service: with its settings, its rolling metrics and any pipeline in front of it."""

import dataclasses
import itertools
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from streamnb import model_file
from streamnb.consumers.errors import UserError
from streamnb.consumers.serving.inputs import INPUTS, PIPELINE_INPUT
from streamnb.consumers.serving.metrics import RollingMetrics
from streamnb.consumers.serving.settings import Settings
from streamnb.consumers.serving.spec import ModelSpec, build, build_to_match, identity

_STATE_VERSION = 1

Scores = tuple[np.ndarray, list[str]]


@dataclasses.dataclass
class _StoredSteps:
    """Pipeline steps whose factory is not at hand: their state is carried along untouched."""

    description: dict[str, Any]
    steps: dict[str, Any]

    def state(self) -> dict[str, Any]:
        return self.steps

    def transform(self, x: Any) -> Any:
        raise UserError("this model is a pipeline: name its factory with --model")


class ServedModel:
    """Everything that a worker or a file command must keep in order to go on where it stopped.

    Get one from `build`, `load` or `restore`, and run messages through it with a `Processor`.
    """

    def __init__(self, settings: Settings, steps: Any, metrics: RollingMetrics) -> None:
        self.settings = settings
        self.metrics = metrics
        #: The Naive Bayes model itself, without tuner or pipeline.
        self.model = settings.model
        self.has_pipeline = steps is not None
        self.input = PIPELINE_INPUT if self.has_pipeline else INPUTS[self.model.reads]
        #: What was captured with the model that this one was restored from.
        self.extra: dict[str, Any] = {}
        self._steps = steps

    @classmethod
    def build(cls, spec: ModelSpec) -> "ServedModel":
        """A new model. Raises UserError."""
        steps, learner = build(spec)
        served = cls(Settings(learner), steps, RollingMetrics())
        served.settings.seed(spec.settings)
        return served

    @classmethod
    def load(cls, path: Path | str, spec: ModelSpec | None = None) -> "ServedModel":
        """The model in a file, whether `train`, `export` or the library wrote it.

        The settings that it was saved with become its initial ones, unless `spec` has others.
        Otherwise as `restore`.
        """
        try:
            served = cls.restore(Path(path).read_bytes(), spec)
        except (model_file.ModelFileError, UserError) as error:
            raise type(error)(f"{path}: {error}") from error
        served.settings.seed(spec.settings if spec else {})
        return served

    @classmethod
    def restore(cls, data: bytes, spec: ModelSpec | None = None) -> "ServedModel":
        """The model in an encoded capture.

        Raises ModelFileError for damaged data, and UserError if `spec` asks for another model.
        The initial settings are the stored ones. A pipeline is rebuilt by the factory in `spec`;
        without `spec` it can be looked at and saved again, but takes no messages.
        """
        learner, stored = model_file.decode(data)
        state = stored if isinstance(stored, dict) and "served" in stored else {}
        if state.get("served", _STATE_VERSION) != _STATE_VERSION:
            raise UserError("the model was saved by a newer version of streamnb")
        settings = Settings(learner, state.get("settings"))
        steps = _StoredSteps(**state["pipeline"]) if state.get("pipeline") else None
        if spec:
            built = build_to_match(spec, identity(settings.model, steps))
            if steps:
                built.restore(steps.state())
            steps = built
        served = cls(settings, steps, RollingMetrics(state.get("metrics")))
        served.extra = state.get("extra") or {}
        return served

    def capture(self, extra: Any = None) -> model_file.Capture:
        """A quick copy of the whole state, which another thread may `model_file.encode`.

        `extra` is any plain data that is to travel with it.
        """
        steps = self._steps
        state = {
            "served": _STATE_VERSION,
            "settings": self.settings.state(),
            "metrics": self.metrics.state(),
            "pipeline": steps and {"description": steps.description, "steps": steps.state()},
            "extra": extra,
        }
        return model_file.capture(self.settings.learner, state)

    def write(self, file: BinaryIO, extra: Any = None) -> None:
        """Writes a model file, which `streamnb.load` reads too."""
        file.write(model_file.encode(self.capture(extra)))

    @property
    def identity(self) -> dict[str, Any]:
        """What must be the same for two workers to be serving the same model."""
        return identity(self.model, self._steps)

    def score(self, xs: list[Any]) -> Scores:
        """Probabilities, and verdicts if the model gives any."""
        if self._steps:
            xs = list(map(self._steps.transform, xs))
        model = self.model
        return model.score_many_verdicts(xs) if model.gives_verdicts else (model.score_many(xs), [])

    def score_then_learn(
        self, xs: list[Any], ys: list[Any], ws: list[float] | None, ids: list[Any]
    ) -> Scores:
        """All or nothing. A pipeline takes one event at a time."""
        learner = self.settings.learner
        if self._steps:
            scores = self.score(xs)
            with self._steps.learning(xs[0], ys[0], ws[0] if ws else None) as events:
                if events:
                    self._teach_model(events, ys, ws, ids)
            return scores
        if self.model.gives_verdicts:
            return learner.score_then_learn_verdicts(xs, ys, ws, ids=ids)
        return learner.score_then_learn(xs, ys, ws), []

    def learn(self, xs: list[Any], ys: list[Any], ws: list[float] | None, ids: list[Any]) -> None:
        # A pipeline may refuse an event while scoring it, and must refuse it here too.
        (self.score_then_learn if self._steps else self._teach_model)(xs, ys, ws, ids)

    def explain(self, x: Any, n: int) -> Any:
        """The model's `Explanation`, cut to its `n` strongest features, or None."""
        found = self.model.explain_one(self._steps.transform(x) if self._steps else x)
        return found and dataclasses.replace(
            found, features=dict(itertools.islice(found.features.items(), n))
        )

    def _teach_model(
        self, xs: list[Any], ys: list[Any], ws: list[float] | None, ids: list[Any]
    ) -> None:
        reports = {"ids": ids} if self.model.gives_verdicts else {}
        self.settings.learner.learn_many(xs, ys, ws, **reports)
