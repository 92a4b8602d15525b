"""The spam filter as a river classifier."""

import dataclasses
from collections.abc import Iterable
from typing import Any, Literal, cast

import numpy as np
from river.base import tags

from streamnb.engine.core import Engine
from streamnb.engine.outcome import Outcome
from streamnb.engine.prior import Prior
from streamnb.engine.shares import feature_names, joint_scores
from streamnb.models import inputs
from streamnb.models import parameters as rules
from streamnb.models.base import NaiveBayes
from streamnb.models.explanation import Explanation
from streamnb.spam.engine import SpamEngine
from streamnb.spam.labels import CLASSES, read_label, read_labels
from streamnb.spam.likelihood import SpamLikelihood
from streamnb.spam.origin import authserv_id_rule
from streamnb.spam.submission import Submission, submit, submit_all, verdicts
from streamnb.spam.upgrade import from_format_1
from streamnb.statistics.classes import Classes
from streamnb.text import TOKENIZER_VERSION

Verdict = Literal["spam", "ham", "unsure"]

# Raise this whenever the same message would give other tokens.
_READER_VERSION = 2


def _prior_rule(name: str, value: Any) -> Prior:
    prior = rules.prior_rule(name, value)
    return prior if isinstance(prior, str) else {read_label(y): p for y, p in prior.items()}


class SpamFilter(NaiveBayes):
    """Takes a `str` (plain text), `bytes` or an `email.message.Message` (an e-mail), or a dict
    of texts, of a message with metadata, or of ready-made tokens. Gives a calibrated probability
    and a verdict. `authserv_id` names the mail server whose headers are believed.

    >>> spam_filter = SpamFilter()
    >>> spam_filter.learn_one("WIN a cash prize now", "spam")
    >>> spam_filter.learn_one(b"Subject: Lunch\\n\\nAre you free at noon?", "ham")
    >>> spam_filter.predict_one("Claim your prize")
    'spam'
    >>> spam_filter.verdict_one("Claim your prize")  # it has seen too little to say so
    'unsure'
    """

    kind = "spam"
    reads = "mail"
    gives_verdicts = True
    read_label = staticmethod(read_label)
    tokenizer_version = 1000 * _READER_VERSION + TOKENIZER_VERSION
    _format_version = 2

    prior = rules.PriorSetting(_prior_rule)
    # The ranges only touch, so the two can be changed in any order.
    spam_threshold = rules.Live(rules.number(0.5, 1))
    ham_threshold = rules.Live(rules.number(0, 0.5))
    authserv_id = rules.Fixed(rules.optional(authserv_id_rule))

    def __init__(
        self,
        alpha: float = 0.05,
        *,
        spam_threshold: float = 0.95,
        ham_threshold: float = 0.2,
        min_count: float = 0,
        prior: Prior = "learned",
        half_life: float | None = None,
        max_features: int | None = 1_000_000,
        authserv_id: str | None = None,
    ) -> None:
        self.authserv_id = authserv_id
        super().__init__(alpha, min_count, prior, half_life, max_features)
        self.mutate({"spam_threshold": spam_threshold, "ham_threshold": ham_threshold})

    def _likelihood(self, classes: Classes) -> SpamLikelihood:
        return SpamLikelihood(classes, self.authserv_id)

    def _new_engine(self) -> Engine:
        likelihood = self._likelihood(Classes(self.half_life))
        return SpamEngine(likelihood, self.max_features, self.half_life is not None)

    def _upgraded(self, learned: dict[str, Any], format_version: int) -> dict[str, Any]:
        return from_format_1(learned) if format_version < 2 else learned

    def learn_one(self, x: Any, y: Any, w: float = 1.0, *, id: Any = None) -> None:
        """Learns a message. Under an `id` that it already has, the same label does nothing and
        the other label replaces the first. An e-mail with no `id` is known by its content.
        """
        self._engine.learn_one(x if id is None else submit(x, id), read_label(y), w)

    def unlearn_one(self, x: Any, y: Any, w: float = 1.0, *, id: Any = None) -> None:
        """Takes back what a message added. Give its `id`, if it had one."""
        super().unlearn_one(submit(x, id), read_label(y), w)

    def forget_one(self, x: Any, *, id: Any = None) -> bool:
        """Takes back the remembered report on an e-mail, or on a message with that `id`, whichever
        label it had. Says whether there was one."""
        return cast(SpamEngine, self._engine).forget_one(submit(x, id))

    def score_one(self, x: Any) -> float:
        """The log-odds of spam, which still rank messages whose probabilities round to 0 or 1."""
        scores = self._engine.scores_one(x, False)
        return scores["spam"] - scores["ham"] if scores else 0.0

    def verdict_one(self, x: Any) -> Verdict:
        """Unsure between the thresholds, and until ten messages of each class are learned. While
        there is much less ham than spam, it takes more to be called spam."""
        submission = submit(x, None)
        chance = self._engine.scores_one(submission, True).get("spam", 0.5)
        return self._verdicts([submission], [chance])[0]

    def learn_many(self, X: Any, y: Any, w: Any = None, ids: Iterable[Any] | None = None) -> None:
        super().learn_many(X if ids is None else self._submissions(X, ids), _labels(y), w)

    def score_then_learn(
        self, xs: Iterable[Any], ys: Iterable[Any], ws: Any = None, ids: Iterable[Any] | None = None
    ) -> np.ndarray:
        """Scores each message, then learns it. The columns are ham and spam."""
        return super().score_then_learn(
            xs if ids is None else self._submissions(xs, ids), _labels(ys), ws
        )

    def score_then_learn_verdicts(
        self, xs: Iterable[Any], ys: Iterable[Any], ws: Any = None, ids: Iterable[Any] | None = None
    ) -> tuple[np.ndarray, list[Verdict]]:
        """`score_then_learn`, with the verdict on each message from before it was learned."""
        submissions = self._submissions(xs, ids)
        return self._with_verdicts(submissions, self.score_then_learn(submissions, ys, ws))

    def score_many_verdicts(self, xs: Any) -> tuple[np.ndarray, list[Verdict]]:
        """`score_many`, with the verdict on each message."""
        submissions = self._submissions(xs, None)
        return self._with_verdicts(submissions, self.score_many(submissions))

    def _run_rows(
        self,
        xs: list[Any],
        ys: list[Any] | None = None,
        ws: list[Any] | None = None,
        ids: list[Any] | None = None,
        *,
        scoring: bool = True,
        learning: bool = True,
    ) -> Outcome:
        submissions = submit_all(xs, ids)
        if ys is not None and not {None, *CLASSES}.issuperset(ys):
            ys = [None if y is None else read_label(y) for y in ys]
        outcome = super()._run_rows(submissions, ys, ws, scoring=scoring, learning=learning)
        if scoring:
            outcome.verdicts.extend(self._with_verdicts(submissions, outcome.probabilities)[1])
        return outcome

    def _submissions(self, xs: Any, ids: Iterable[Any] | None) -> list[Submission]:
        events = inputs.events(self._engine, xs)
        return submit_all(events, None if ids is None else inputs.labels(ids))

    def _with_verdicts(
        self, submissions: list[Submission], probabilities: np.ndarray
    ) -> tuple[np.ndarray, list[Verdict]]:
        if probabilities.size == 2:  # one message, for which a slice costs more than its verdict
            return probabilities, self._verdicts(submissions, [probabilities.item(1)])
        chances = probabilities[:, 1].tolist() if probabilities.size else [0.5] * len(submissions)
        return probabilities, self._verdicts(submissions, chances)

    def _verdicts(self, submissions: list[Submission], chances: list[float]) -> list[Verdict]:
        found = verdicts(submissions, chances, self.ham_threshold, self.spam_threshold)
        return cast("list[Verdict]", found)

    def tokens_one(self, x: Any) -> list[Any]:
        """What the filter reads in a message, whatever it has learned."""
        with self._engine.lock:
            joint_scores(self._engine, x)
            return feature_names(self._engine)[:-1]

    def explain_one(self, x: Any, label: Any = None) -> Explanation | None:
        """Each token's share of the log-odds. Tokens that have no say are left out."""
        found = super().explain_one(x, None if label is None else read_label(label))
        if found is None:
            return None
        shares = {token: share for token, share in found.features.items() if share}
        return dataclasses.replace(found, features=shares)

    def top_features(self, label: Any, n: int = 10) -> list[tuple[Any, float]]:
        """The tokens that speak most for a class, each with its vote."""
        return super().top_features(read_label(label), n)

    @property
    def _multiclass(self) -> bool:
        return False

    def _unit_test_skips(self) -> set[str]:
        # These expect the labels True and False back, but the classes are "spam" and "ham".
        return {"check_classifier_tracks_seen_labels", "check_predict_proba_one_binary"}

    def _more_tags(self) -> set[str]:
        return {tags.POSITIVE_INPUT}


def _labels(ys: Any) -> list[str]:
    return read_labels(inputs.labels(ys))
