"""A model in service: with its settings, its running metrics and any pipeline in front of it."""

import dataclasses
import itertools
from pathlib import Path
from typing import Any

import numpy as np

from streamnb import model_file
from streamnb.consumers.building import build, build_to_match, identity
from streamnb.consumers.errors import UserError
from streamnb.consumers.inputs import PIPELINE_READER, READERS
from streamnb.consumers.running import RunningMetrics
from streamnb.consumers.settings import Settings
from streamnb.consumers.spec import ModelSpec
from streamnb.spam import read_label

_STATE_VERSION = 1

Scores = tuple[np.ndarray, list[str]]


@dataclasses.dataclass
class _StoredFront:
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

    def __init__(self, settings: Settings, front: Any, metrics: RunningMetrics) -> None:
        self.settings = settings
        self.metrics = metrics
        #: The Naive Bayes model itself, without tuner or pipeline.
        self.model = settings.model
        self.has_pipeline = front is not None
        self.reader = PIPELINE_READER if self.has_pipeline else READERS[self.model.kind]
        self._front = front
        self._is_spam = self.model.kind == "spam"
        self.translate_label = read_label if self._is_spam else None

    @classmethod
    def build(cls, spec: ModelSpec) -> "ServedModel":
        """A new model. Raises UserError."""
        front, learner = build(spec)
        served = cls(Settings(learner), front, RunningMetrics())
        served.settings.seed(spec.settings)
        return served

    @classmethod
    def load(cls, path: Path | str, spec: ModelSpec | None = None) -> "ServedModel":
        """The model in a file, whether `save`, `export` or the library wrote it.

        The settings that it was saved with become its initial ones, unless `spec` has others.
        Otherwise as `restore`.
        """
        try:
            served, _ = cls.restore(Path(path).read_bytes(), spec)
        except (model_file.ModelFileError, UserError) as error:
            raise type(error)(f"{path}: {error}") from error
        served.settings.seed(spec.settings if spec else {})
        return served

    @classmethod
    def restore(cls, data: bytes, spec: ModelSpec | None = None) -> tuple["ServedModel", Any]:
        """The model in an encoded capture, and the `extra` that was captured with it.

        Raises ModelFileError for damaged data, and UserError if `spec` asks for another model.
        The initial settings are the stored ones. A pipeline is rebuilt by the factory in `spec`;
        without `spec` it can be looked at and saved again, but takes no messages.
        """
        learner, stored = model_file.decode(data)
        state = stored if isinstance(stored, dict) and "served" in stored else {}
        if state.get("served", _STATE_VERSION) != _STATE_VERSION:
            raise UserError("the model was saved by a newer version of streamnb")
        settings = Settings(learner, state.get("settings"))
        front = _StoredFront(**state["pipeline"]) if state.get("pipeline") else None
        if spec:
            built = build_to_match(spec, identity(settings.model, front))
            if front:
                built.restore(front.state())
            front = built
        return cls(settings, front, RunningMetrics(state.get("metrics"))), state.get("extra")

    def capture(self, extra: Any = None) -> model_file.Capture:
        """A quick copy of the whole state, which another thread may `model_file.encode`.

        `extra` is any plain data that is to travel with it.
        """
        return model_file.capture(self.settings.learner, self._state(extra))

    def save(self, path: Path | str) -> None:
        """Writes a model file, atomically. `streamnb.load` reads it too."""
        model_file.save(self.settings.learner, path, self._state(None))

    @property
    def identity(self) -> dict[str, Any]:
        """What must be the same for two workers to be serving the same model."""
        return identity(self.model, self._front)

    def score(self, xs: list[Any]) -> Scores:
        """Probabilities and, from the spam filter, verdicts."""
        if self._front:
            xs = list(map(self._front.transform, xs))
        model = self.model
        return model.score_many_verdicts(xs) if self._is_spam else (model.score_many(xs), [])

    def score_then_learn(
        self, xs: list[Any], ys: list[Any], ws: list[float] | None, ids: list[Any]
    ) -> Scores:
        """All or nothing. A pipeline takes one event at a time."""
        learner = self.settings.learner
        if self._front:
            scores = self.score(xs)
            with self._front.learning(xs[0], ys[0], ws[0] if ws else None) as events:
                if events:
                    self._teach_model(events, ys, ws, ids)
            return scores
        if self._is_spam:
            return learner.score_then_learn_verdicts(xs, ys, ws, ids=ids)
        return learner.score_then_learn(xs, ys, ws), []

    def learn(self, xs: list[Any], ys: list[Any], ws: list[float] | None, ids: list[Any]) -> None:
        # A pipeline may refuse an event while scoring it, and must refuse it here too.
        (self.score_then_learn if self._front else self._teach_model)(xs, ys, ws, ids)

    def explain(self, x: Any, n: int) -> Any:
        """The model's `Explanation`, cut to its `n` strongest features, or None."""
        found = self.model.explain_one(self._front.transform(x) if self._front else x)
        return found and dataclasses.replace(
            found, features=dict(itertools.islice(found.features.items(), n))
        )

    def _teach_model(
        self, xs: list[Any], ys: list[Any], ws: list[float] | None, ids: list[Any]
    ) -> None:
        self.settings.learner.learn_many(xs, ys, ws, **({"ids": ids} if self._is_spam else {}))

    def _state(self, extra: Any) -> dict[str, Any]:
        front = self._front
        return {
            "served": _STATE_VERSION,
            "settings": self.settings.state(),
            "metrics": self.metrics.state(),
            "pipeline": front and {"description": front.description, "steps": front.state()},
            "extra": extra,
        }
