"""Runs events through a served model, each of which stands or falls by itself."""

import dataclasses
import inspect
import time
from collections.abc import Sequence
from itertools import islice, repeat
from typing import Any, NamedTuple

import numpy as np

from streamnb.consumers.errors import UserError
from streamnb.consumers.records.thresholds import choose
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.spec import refuse_if_factory_needed
from streamnb.consumers.serving.unseen import UnseenSample
from streamnb.engine.outcome import Outcome
from streamnb.errors import EventValueError, is_caused_by_input
from streamnb.kinds import class_of

_OVERRIDABLE = ("learn_one", "predict_proba_one", "verdict_one")


class Events(NamedTuple):
    """As columns. An event without a label is only scored."""

    inputs: list[Any]
    labels: list[Any] | None = None
    weights: list[float] | None = None
    ids: list[Any] | None = None


class Block(NamedTuple):
    """Rows of probabilities, and the class of each column."""

    probabilities: np.ndarray
    classes: list[Any]


def stack(blocks: list[Block], classes: list[Any]) -> np.ndarray:
    """The blocks one below the other. The earlier ones lack the classes that came later."""
    if len(blocks) == 1 and blocks[0].classes == classes:
        return blocks[0].probabilities
    stacked = np.zeros((sum(len(block.probabilities) for block in blocks), len(classes)))
    start = 0
    for probabilities, known in blocks:
        rows = stacked[start : start + len(probabilities)]
        start += len(probabilities)
        if known == classes[: len(known)]:
            rows[:, : len(known)] = probabilities
            continue
        for label, column in zip(known, probabilities.T, strict=True):
            if label in classes:  # a subclass that unlearns may have dropped it
                rows[:, classes.index(label)] = column
    return stacked


class Runner:
    """A whole batch goes through the model in one call, unless Python code has to see each event:
    a pipeline's steps, a subclass's methods, or an explanation from before it is learned."""

    def __init__(self, served: ServedModel, n_reasons: int, tunes: bool = True) -> None:
        self._tunes = tunes
        self._served, self._model, self._steps = served, served.model, served.steps
        self._n_reasons, self._lacks_factory = n_reasons, served.lacks_factory
        self._unseen = served.unseen
        own, usual = type(self._model), class_of(self._model.kind)
        self._overridden = any(
            getattr(own, name, None) is not getattr(usual, name, None) for name in _OVERRIDABLE
        )
        takes = inspect.signature(own.learn_one).parameters.values()
        self._takes_id = self._model.gives_verdicts and any(
            each.name == "id" or each.kind is each.VAR_KEYWORD for each in takes
        )

    @property
    def _learner(self) -> Any:
        return self._served.settings.learner if self._tunes else self._model

    def score_at_once(self, x: Any) -> Outcome | None:
        """One event's scores, or None if it fails or needs more than the model itself."""
        if self._n_reasons or self._steps or self._overridden or self._lacks_factory:
            return None
        if time.monotonic() >= self._unseen.due:  # saves a call
            self._unseen.offer([x])
        outcome = self._model._run_rows([x])
        return None if outcome.errors else outcome

    def run(
        self, events: Events, scoring: bool, learning: bool, sampling: bool
    ) -> tuple[Outcome, list[Any]]:
        """What came of the events, and their explanations if any are asked for. Without
        `learning`, labels are only checked. `sampling` is for events that are new to the model."""
        if self._lacks_factory:
            refuse_if_factory_needed(self._served.identity)
        explaining = scoring and self._n_reasons > 0
        if self._steps or self._overridden or (explaining and events.labels):
            return self._run_singly(events, explaining, learning, sampling)
        if sampling:
            self._unseen.offer(events.inputs)
        outcome = self._learner._run_rows(*events, scoring=scoring, learning=learning)
        return outcome, list(map(self._explain, events.inputs)) if explaining else []

    def unseen_share(self, inputs: list[Any]) -> float | None:
        """Of all their features, not of a sample."""
        sample = UnseenSample(self._model, window=None)
        for x in () if self._overridden else inputs:
            try:
                sample.add([self._steps.transform(x) if self._steps else x])
            except BaseException as error:
                if not is_caused_by_input(error):
                    raise
        return sample.share

    def _run_singly(
        self, events: Events, explaining: bool, learning: bool, sampling: bool
    ) -> tuple[Outcome, list[Any]]:
        """Always scores, as that may refuse an event, and all ways of learning must agree."""
        outcome, explanations, blocks = Outcome(np.empty(0), [], [], {}, []), [], []
        labels, ids = events.labels or repeat(None), events.ids or repeat(None)
        rows = zip(events.inputs, labels, events.weights or repeat(1.0), ids, strict=False)
        for row, (x, y, w, id) in enumerate(rows):
            outcome.n_learned.append(self._model.n_learned)
            outcome.n_classes.append(len(classes := self._model.classes_))
            try:
                event = self._steps.transform(x) if self._steps else x
                if sampling and not self._overridden:  # a subclass may change the event
                    self._unseen.offer([event])
                explanation = self._explain(event) if explaining else None
                probabilities, verdict = self._score_then_learn(x, event, y, w, id, learning)
            except BaseException as error:
                if isinstance(error, UserError) or not is_caused_by_input(error):
                    raise
                outcome.errors[row] = error
                probabilities, verdict, explanation = [0] * len(classes), ["unsure"], None
            blocks.append(Block(np.array([probabilities[: len(classes)]], float), classes))
            outcome.verdicts.extend(verdict if self._model.gives_verdicts else ())
            explanations.append(explanation)
        table = stack(blocks, self._model.classes_)
        return outcome._replace(probabilities=table), explanations if explaining else []

    def _score_then_learn(
        self, x: Any, event: Any, y: Any, w: float, id: Any, learning: bool
    ) -> tuple[Sequence[float], list[str]]:
        """`event` is what the steps make of `x` before they have learned it."""
        if self._overridden:
            scores = self._own_scores(event)
            # Only the subclass knows what to make of the event, so an empty one stands in.
            self._run_one({}, y, w, None, learning=False)
        else:
            # Taking an event back from the steps is costly, so it is checked before they see it.
            scores = self._run_one(event, y, w, id, learning=learning and not self._steps)
        if y is None or not learning:
            return scores
        if self._steps:
            with self._steps.learning(x, y, None if w == 1 else w) as learned:
                for each in learned[:1]:
                    self._learn(each, y, w, id)
        elif self._overridden:
            self._learn(x, y, w, id)
        return scores

    def _run_one(
        self, event: Any, y: Any, w: float, id: Any, learning: bool
    ) -> tuple[Sequence[float], list[str]]:
        outcome = self._learner._run_rows([event], [y], [w], [id], learning=learning)
        if outcome.errors:
            raise outcome.errors.pop(0)
        return outcome.probabilities[0], outcome.verdicts

    def _own_scores(self, event: Any) -> tuple[Sequence[float], list[str]]:
        found = self._model.predict_proba_one(event)
        probabilities = [float(found.get(label, 0)) for label in self._model.classes_]
        if not all(map(np.isfinite, probabilities)):
            raise EventValueError("the model gave a probability that is not a number")
        return probabilities, [self._model.verdict_one(event)] if self._model.gives_verdicts else []

    def _learn(self, event: Any, y: Any, w: float, id: Any) -> None:
        # A subclass's `learn_one` need take no more than the event and its label.
        more = {"id": id} if self._takes_id and id is not None else {}
        self._learner.learn_one(event, y, *(() if w == 1 else (w,)), **more)

    def _explain(self, event: Any) -> Any:
        """The model's `Explanation`, cut to its strongest features. One that fails is None and no
        refusal, or a worker that explains would learn other labels than one that does not."""
        try:
            found = self._model.explain_one(event, *self._chosen_class(event))
            return found and dataclasses.replace(
                found, features=dict(islice(found.features.items(), self._n_reasons))
            )
        except BaseException as error:
            if not is_caused_by_input(error):
                raise
            return None

    def _chosen_class(self, event: Any) -> list[Any]:
        """The predicted class, if thresholds may make that another than the likeliest."""
        thresholds = self._served.settings.thresholds
        if not (thresholds and (classes := self._model.classes_)):
            return []
        probabilities = np.array([self._own_scores(event)[0]])
        return [classes[choose(probabilities, classes, [len(classes)], thresholds)[0]]]
