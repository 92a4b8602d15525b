"""The methods that every model has."""

import abc
import functools
import math
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
from river import base

from streamnb.engine import batches
from streamnb.engine.core import Engine
from streamnb.engine.limits import Limits
from streamnb.engine.order import sort_new_classes
from streamnb.engine.outcome import Outcome
from streamnb.engine.prior import Prior
from streamnb.engine.shares import log_priors, smoothed_scores
from streamnb.engine.sparse import SparseCounts
from streamnb.kinds import Reads, parameters_of
from streamnb.likelihoods.base import Likelihood
from streamnb.models import explanation, inputs
from streamnb.models import parameters as rules
from streamnb.models.explanation import Explanation
from streamnb.statistics.classes import Classes

_HELD_BY_ENGINE = ("alpha", "min_count", "prior")


class NaiveBayes(base.Classifier):
    """A model supplies its likelihood and its own parameters; the rest is shared.

    `alpha`, `min_count` and `prior` may be changed at any time. The next prediction is that of
    a model that had the new value from the start.
    """

    kind: ClassVar[str]
    reads: ClassVar[Reads]
    #: Whether it has the `*_verdicts` methods, and knows a repeated or corrected report by its id.
    gives_verdicts: ClassVar[bool] = False
    #: For a model with fixed classes: gives the class that a label spells, or raises ValueError.
    read_label: ClassVar[Any] = None
    tokenizer_version: ClassVar[int | None] = None
    # The model file format that has the present layout of what this model learns.
    _format_version: ClassVar[int] = 1
    # The fixed parameters that give the statistics their meaning: merged models must agree on them.
    _shaping: ClassVar[tuple[str, ...]] = ()
    # Whether `learn_many` sorts the classes that are new to it, as river's model of that name does.
    _sorts_classes: ClassVar[bool] = False
    # What came with the learned state in its file, such as a worker's offsets. It goes where that
    # state goes, and is saved again.
    _extra: Any = None

    alpha = rules.Smoothing(rules.alpha_rule)
    min_count = rules.Smoothing(rules.min_count_rule)
    prior = rules.PriorSetting(rules.prior_rule)
    half_life = rules.Fixed(rules.optional(rules.number(1)))
    max_features = rules.Fixed(rules.optional(rules.positive_integer))

    def __init__(
        self,
        alpha: float,
        min_count: float,
        prior: Prior,
        half_life: float | None,
        max_features: int | None,
    ) -> None:
        self.half_life = half_life
        self.max_features = max_features
        self._engine = self._new_engine()
        self._sparse = SparseCounts()
        self.mutate({"alpha": alpha, "min_count": min_count, "prior": prior})

    @abc.abstractmethod
    def _likelihood(self, classes: Classes) -> Likelihood: ...

    def _new_engine(self) -> Engine:
        likelihood = self._likelihood(Classes(self.half_life))
        return Engine(likelihood, self.max_features, self.half_life is not None)

    def _upgraded(self, learned: dict[str, Any], format_version: int) -> dict[str, Any]:
        """What a model file of that format holds, in the present layout."""
        return learned

    @property
    def classes_(self) -> list[Any]:
        """The labels in order of first appearance, which is that of every result's columns. The
        models of word counts sort the labels that are new in one `learn_many`, as river's do."""
        return list(self._engine.classes.labels)

    @property
    def class_counts(self) -> dict[Any, float]:
        """The summed weight of each class's events, unfaded."""
        with self._engine.lock:
            state = self._engine.classes.state()
        return dict(zip(state["labels"], state["events"].tolist(), strict=True))

    @property
    def n_learned(self) -> int:
        return self._engine.classes.n_learned

    @property
    def n_features(self) -> int:
        """How many features are held, those under `min_count` included."""
        return self._engine.likelihood.n_features()

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        """Learns an event, as if `w` times. A refused event leaves the model as it was."""
        self._engine.learn_one(x, y, w)

    def unlearn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        """Takes back a learned event. Features and classes that it empties are removed."""
        self._refuse_if_fading("unlearn")
        self._engine.unlearn_one(x, y, w)

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        return self._engine.scores_one(x, True)

    def predict_one(self, x: Any, **kwargs: Any) -> Any:
        return self._engine.predict_one(x)

    def joint_log_likelihood(self, x: Any) -> dict[Any, float]:
        """log P(class) + log P(x | class), for each class."""
        return self._engine.scores_one(x, False)

    def score_then_learn(self, xs: Iterable[Any], ys: Iterable[Any], ws: Any = None) -> np.ndarray:
        """Scores each event, then learns it. Columns are `classes_`; a class is 0 until seen."""
        events = inputs.events(self._engine, xs)
        return batches.learn_events(self._engine, events, inputs.labels(ys), ws, True)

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
        """For serving: a batch in which each event stands or falls by itself. See `run_rows`."""
        return batches.run_rows(self._engine, xs, ys, ws, scoring, learning)

    def _set_limits(self, max_weight: float, max_bytes: int) -> None:
        """For serving: `learn_one` and `_run_rows` then refuse an event that would pass these."""
        with self._engine.lock:
            self._engine.limits = Limits(self._engine.likelihood.parts(), max_weight, max_bytes)

    def _scores(self, X: Any, normalised: bool) -> tuple[np.ndarray, list[Any]]:
        return inputs.score(self._engine, self._sparse, X, normalised)

    def score_many(self, xs: Any) -> np.ndarray:
        """The probabilities of many events, with a column for each of `classes_`."""
        return self._scores(xs, True)[0]

    def learn_many(self, X: Any, y: Any, w: Any = None) -> None:
        """Learns a frame, a matrix, a series of texts or a list of events: all, or nothing."""
        n_classes = self._engine.classes.size
        inputs.learn(self._engine, self._new_engine, self._sparse, X, y, w)
        if self._sorts_classes and self._engine.classes.size > n_classes + 1:
            sort_new_classes(self._engine, n_classes)

    def predict_proba_many(self, X: Any, **kwargs: Any) -> Any:
        return inputs.frames().by_class(*self._scores(X, True), like=X)

    def joint_log_likelihood_many(self, X: Any) -> Any:
        return inputs.frames().by_class(*self._scores(X, False), like=X)

    def predict_many(self, X: Any, **kwargs: Any) -> Any:
        scores, labels = self._scores(X, False)
        return inputs.frames().chosen(batches.best_classes(scores), labels or [None], like=X)

    def p_class(self, c: Any) -> float:
        """The prior probability of a class."""
        with self._engine.lock:
            known = self._engine.classes.index
            return math.exp(log_priors(self._engine)[known[c]]) if c in known else 0.0

    def _log_likelihood_of(self, x: Any, c: Any, likelihood: Likelihood | None = None) -> float:
        with self._engine.lock:
            scores = smoothed_scores(self._engine, likelihood or self._engine.likelihood, x)
            return float(scores[explanation.class_number(self._engine, c)])

    def explain_one(self, x: Any, label: Any = None) -> Explanation | None:
        """Each feature's share of the log-odds of a class, by default the predicted one, against
        the best other class. None until there are two classes.
        """
        return explanation.explain(self._engine, x, label)

    def debug_one(self, x: Any) -> str:
        """`explain_one` as a table."""
        return str(self.explain_one(x) or "Fewer than two classes have been learned.")

    def top_features(self, label: Any, n: int = 10) -> list[tuple[Any, float]]:
        """The features that speak most for a class, each with the log-odds that it adds."""
        return explanation.top_features(self._engine, label, n)

    def merge(self, other: Self) -> None:
        """Adds what another model of the same kind has learned. The settings stay this model's."""
        other = getattr(other, "_wrapped_model", other)
        if not isinstance(other, NaiveBayes) or other.kind != self.kind:
            raise TypeError(f"cannot merge a {type(other).__name__} into a {type(self).__name__}")
        self._refuse_if_fading("merge")
        other._refuse_if_fading("merge")
        for name in self._shaping:
            if getattr(self, name) != getattr(other, name):
                raise ValueError(f"cannot merge models that differ in {name}")
        with other._engine.lock:
            state = other._engine.state()
        with self._engine.lock:
            self._engine.merge(state)

    def _refuse_if_fading(self, action: str) -> None:
        if self._engine.fading:
            raise ValueError(f"cannot {action} with half_life: events have faded by their age")

    @classmethod
    @functools.cache
    def _live_rules(cls) -> dict[str, rules.Rule[Any]]:
        members = {name: getattr(cls, name, None) for name in dir(cls)}
        return {name: live.rule for name, live in members.items() if isinstance(live, rules.Live)}

    @property
    def _mutable_attributes(self) -> set[str]:
        return set(self._live_rules())

    def mutate(self, new_attrs: dict[str, Any]) -> None:
        """Changes settings: all of them, or if one is bad, none."""
        live = self._live_rules()
        if fixed := new_attrs.keys() - live.keys():
            raise ValueError(f"{fixed.pop()!r} is not a mutable attribute of {type(self).__name__}")
        self._apply({name: live[name](name, value) for name, value in new_attrs.items()})

    def _apply(self, settings: dict[str, Any]) -> None:
        self._engine.configure(*[settings.pop(name, None) for name in _HELD_BY_ENGINE])
        self.__dict__.update(settings)

    @property
    def _multiclass(self) -> bool:
        return True

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        twin = super().clone(new_params)
        if include_attributes:
            for name in (*self._shaping, "half_life"):
                if getattr(self, name) != getattr(twin, name):
                    raise ValueError(f"what was learned cannot be kept under another {name}")
            twin._take_over(self)
        return twin

    def _take_over(self, other: NaiveBayes) -> None:
        """Gives this new model a copy of what another has learned."""
        with other._engine.lock:
            learned = other._engine.state()
        self._engine.restore(learned)
        self._extra = other._extra
        if self.max_features != other.max_features:
            self._engine.evict()

    def _adopt(self, other: NaiveBayes) -> None:
        """Takes, without a copy, what a model with the same fixed parameters has learned, and its
        settings. The other must not be used again."""
        self._engine = other._engine
        self.mutate({name: getattr(other, name) for name in other._mutable_attributes})

    def _params_of_kind(self) -> dict[str, Any]:
        """The arguments that build this kind of model. A subclass may take others."""
        return {name: getattr(self, name) for name in parameters_of(self.kind)}

    def __getstate__(self) -> dict[str, Any]:
        with self._engine.lock:
            learned = self._engine.state()
            return {"params": self._get_params(), "learned": learned, "extra": self._extra}

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state["params"])
        self._engine.restore(state["learned"])
        self._extra = state.get("extra")
