"""What the report needs beyond the metrics, gathered in the same pass and in bounded memory."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

import streamnb
from streamnb.consumers.evaluation.progressive import Evaluation
from streamnb.consumers.files.batch import RowBatch
from streamnb.consumers.records.emails import email_bytes
from streamnb.consumers.records.message import Message, label_name
from streamnb.consumers.records.results import Results
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.processor import Processor
from streamnb.consumers.serving.spec import ModelSpec
from streamnb.spam.mail import Mail

from .inspection import explained

ALPHAS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
MIN_COUNTS = (0, 2, 3, 5, 10)
MISTAKES = 8
WARM_UP = 30  # a model that has learned less is confident by accident

_REASONS = 6
_SAMPLED_VALUES = 500_000
_SAMPLED_ROWS = 10_000
_EXCERPT = 320


class Study:
    """Watches an evaluation without changing it."""

    def __init__(self, evaluation: Evaluation, spec: ModelSpec, classes: list[str] | None) -> None:
        self.evaluation = evaluation
        self.served = evaluation.processor.served
        self._scorer = Processor(self.served, classes=classes)
        self._explainer = Processor(self.served, classes=classes, explain=_REASONS)
        #: The settings that the evaluation began with.
        self.start = (self.served.model.alpha, self.served.model.min_count)
        # A tuner moves its model's settings, so it gets a model of its own.
        twin = ServedModel.build(spec)
        grid = sorted({*ALPHAS, self.start[0]}), sorted({*MIN_COUNTS, self.start[1]})
        self.tuner = twin.settings.learner = streamnb.AutoTune(twin.model, *grid, half_life=None)
        self._twin = Processor(twin, classes=classes)
        #: The most confident first.
        self.mistakes: list[dict[str, Any]] = []
        #: Evenly spread rows that have features, as (class name, features).
        self.sample: list[tuple[str, dict[str, Any]]] = []
        self._sample_keys = np.zeros(0)
        self._chance = np.random.default_rng(0)

    def observe(self, batches: Iterable[RowBatch]) -> Iterator[RowBatch]:
        """The same rows, cut so that a likely mistake can be explained before it is learned."""
        for batch in batches:
            self._keep_sample(batch, self._twin.learn(batch.messages))
            start = 0
            while start < len(batch.messages):
                # Over a stretch this short, the model changes too little to hide a gross mistake.
                stop = start + 1 + self.served.model.n_learned // 20
                stretch = batch.cut(start, stop)
                cuts = self._suspects(stretch)
                for first, last in itertools.pairwise(sorted({0, *cuts, len(stretch.messages)})):
                    if first in cuts:
                        self._examine(stretch, first)
                    yield stretch.cut(first, last)
                start = stop

    def _suspects(self, batch: RowBatch) -> list[int]:
        if self.served.model.n_learned < WARM_UP:
            return []
        results = self._scorer.predict(batch.messages, replayed=True)
        odds = _odds_against_truth(results)
        bar = self.mistakes[-1]["odds"] / 2 - 1 if len(self.mistakes) == MISTAKES else -1
        worst = np.argsort(-odds, kind="stable")[: 2 * MISTAKES]
        return [results.accepted[row] for row in worst if odds[row] > bar]

    def _examine(self, batch: RowBatch, position: int) -> None:
        message = batch.messages[position]
        results = self._explainer.predict([message], replayed=True)
        odds = _odds_against_truth(results)
        if isinstance(message, Message) and odds.size and odds[0] > 0:
            found = {"odds": odds[0], "label": results.labels[0], **explained(results)}
            found |= {"file": batch.files[position], "line": batch.lines[position]}
            self.mistakes.append(found | {"excerpt": _excerpt(message)})
            self.mistakes = sorted(self.mistakes, key=lambda each: -each["odds"])[:MISTAKES]

    def _keep_sample(self, batch: RowBatch, results: Results) -> None:
        """Keeps the rows with the lowest random keys, which is a uniform sample."""
        if not hasattr(self.served.model, "normality") or self.served.has_pipeline:
            return
        features = [message.features or {} for message in results.of_rows(batch.messages)]
        rows = [*self.sample, *zip(map(label_name, results.labels), features, strict=True)]
        keys = np.concatenate([self._sample_keys, self._chance.random(len(features))])
        size = min(_SAMPLED_ROWS, _SAMPLED_VALUES // max([1, *map(len, features)]) + 1)
        kept = np.argsort(keys)[:size]
        self.sample, self._sample_keys = [rows[row] for row in kept], keys[kept]


def _odds_against_truth(results: Results) -> np.ndarray:
    """Log-odds of the best wrong class against the true one; -inf where that is yet unknown, or
    where a threshold has made the prediction right."""
    columns = {label: column for column, label in enumerate(results.classes)}
    truth = np.array([columns.get(label, -1) for label in results.labels], np.intp)
    if len(columns) < 2:
        return np.full(len(truth), -np.inf)
    logs = np.log(np.maximum(results.probabilities, np.finfo(float).smallest_subnormal))
    rows = np.arange(len(truth))
    own = logs[rows, truth]
    logs[rows, truth] = -np.inf
    odds = logs.max(axis=1) - own
    return np.where((truth < 0) | ((results.columns == truth) & (odds > 0)), -np.inf, odds)


def _excerpt(message: Message) -> str:
    text = message.text
    if text is None and message.email is not None:
        text = " · ".join(Mail(email_bytes(message.email)).texts)
    values = (message.features or {}).items()
    parts = [text, *(f"{name}: {value}" for name, value in values if value is not None)]
    whole = " ".join(" · ".join(filter(None, parts))[: 20 * _EXCERPT].split())
    return whole if len(whole) <= _EXCERPT else whole[:_EXCERPT] + "…"
