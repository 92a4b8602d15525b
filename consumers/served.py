"""A model in service: with its settings, its running metrics and any pipeline in front of it."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import streamnb
from streamnb import snapshot
from streamnb.consumers.building import build
from streamnb.consumers.errors import UserError
from streamnb.consumers.inputs import PIPELINE_READER, READERS
from streamnb.consumers.running import RunningMetrics
from streamnb.consumers.settings import Settings
from streamnb.consumers.spec import ModelSpec

_STATE_VERSION = 1

Scores = tuple[np.ndarray, list[str]]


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

    @classmethod
    def build(cls, spec: ModelSpec) -> "ServedModel":
        """A new model. Raises UserError."""
        _, learner = build(spec)
        served = cls(Settings(learner), None, RunningMetrics())
        served.settings.seed(spec.settings)
        return served

    @classmethod
    def load(cls, path: Path | str, spec: ModelSpec | None = None) -> "ServedModel":
        """The model in a file, whether `save`, `export` or the library wrote it.

        The settings that it was saved with become its initial ones, unless `spec` has others.
        Otherwise as `restore`.
        """
        served, _ = cls.restore(Path(path).read_bytes(), spec)
        served.settings.initial = served.settings.values
        served.settings.seed(spec.settings if spec else {})
        return served

    @classmethod
    def restore(cls, data: bytes, spec: ModelSpec | None = None) -> tuple["ServedModel", Any]:
        """The model in an encoded capture, and the `extra` that was captured with it.

        Raises ModelFileError for damaged data, and UserError if `spec` asks for another model.
        The initial settings are the stored ones. A pipeline is rebuilt by the factory in `spec`;
        without `spec` it can be looked at and saved again, but takes no messages.
        """
        learner, stored = snapshot.decode(data)
        state = stored if isinstance(stored, dict) and "served" in stored else {}
        if state.get("served", _STATE_VERSION) != _STATE_VERSION:
            raise UserError("the model was saved by a newer version of streamnb")
        settings = Settings(learner, state.get("settings"))
        served = cls(settings, None, RunningMetrics(state.get("metrics")))
        return served, state.get("extra")

    def capture(self, extra: Any = None) -> snapshot.Capture:
        """A quick copy of the whole state, for `snapshot.encode`, which may run on another thread.

        `extra` is any plain data that is to travel with it.
        """
        return snapshot.capture(self.settings.learner, self._state(extra))

    def save(self, path: Path | str) -> None:
        """Writes a model file, atomically. `streamnb.load` reads it too."""
        snapshot.save(self.settings.learner, path, self._state(None))

    @property
    def identity(self) -> dict[str, Any]:
        """What must be the same for two workers to be serving the same model."""
        live = self.model._mutable_attributes
        params = {name: v for name, v in self.model._get_params().items() if name not in live}
        return {"kind": self.model.kind, **params, "tokenizer": self.model.tokenizer_version}

    @property
    def translate_label(self) -> Callable[[Any], Any] | None:
        return streamnb.spam.read_label if self._is_spam else None

    def score(self, xs: list[Any]) -> Scores:
        """Probabilities and, from the spam filter, verdicts."""
        learner = self.settings.learner
        return learner.score_many_verdicts(xs) if self._is_spam else (learner.score_many(xs), [])

    def score_then_learn(
        self, xs: list[Any], ys: list[Any], ws: list[float] | None, ids: list[Any]
    ) -> Scores:
        """All or nothing; a pipeline takes one event at a time."""
        learner = self.settings.learner
        if self._is_spam:
            return learner.score_then_learn_verdicts(xs, ys, ws, ids=ids)
        return learner.score_then_learn(xs, ys, ws), []

    def learn(self, xs: list[Any], ys: list[Any], ws: list[float] | None, ids: list[Any]) -> None:
        self.settings.learner.learn_many(xs, ys, ws, **({"ids": ids} if self._is_spam else {}))

    def explain(self, x: Any, n: int) -> Any:
        """The model's `Explanation`, cut to its `n` strongest features, or None."""
        explanation = self.model.explain_one(x)
        if explanation is not None:
            for feature in list(itertools.islice(explanation.features, n, None)):
                del explanation.features[feature]
        return explanation

    def _state(self, extra: Any) -> dict[str, Any]:
        return {
            "served": _STATE_VERSION,
            "settings": self.settings.state(),
            "metrics": self.metrics.state(),
            "extra": extra,
        }
