"""A model that chooses its own alpha and min_count."""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
from river import base

from streamnb.engine.outcome import Outcome
from streamnb.models import parameters as rules
from streamnb.models.base import NaiveBayes
from streamnb.models.multinomial import MultinomialNB
from streamnb.tuning.grid import Grid

ALPHAS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
MIN_COUNTS = (0, 2, 5)
MOST_VALUES = 32


def _axis(name: str, values: Iterable[float], rule: rules.Rule[float]) -> tuple[float, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ValueError(f"{name} must be a sequence of numbers, not {values!r}")
    axis = tuple(dict.fromkeys(rule(f"each of {name}", value) for value in values))
    if not 1 <= len(axis) <= MOST_VALUES:
        raise ValueError(f"{name} must have from 1 to {MOST_VALUES} values")
    return axis


def _nearest(axis: tuple[float, ...], value: float) -> float:
    return min(axis, key=lambda other: abs(math.log((other + 1e-3) / (value + 1e-3))))


class AutoTune(base.Wrapper[NaiveBayes], base.Classifier):
    """Scores each labelled event under every alpha and min_count before learning it, on the one
    set of counts, and sets `model` to the pair with the lowest loss.

    The losses fade with `half_life`, counted in events. Assigning to `alpha` or `min_count` pins
    it; assigning to `alphas` or `min_counts` frees it again. All else is the model's.

    >>> tuned = AutoTune(MultinomialNB(), alphas=[0.1, 10], min_counts=[0])
    >>> for text, label in [("win cash", "spam"), ("team lunch", "ham")] * 20:
    ...     tuned.learn_one(text, label)
    >>> tuned.alpha
    0.1
    """

    model: NaiveBayes
    alphas: tuple[float, ...]
    min_counts: tuple[float, ...]
    _grid: Grid

    half_life = rules.Fixed(rules.optional(rules.number(1)))

    def __init__(
        self,
        model: NaiveBayes | None = None,
        alphas: Iterable[float] = ALPHAS,
        min_counts: Iterable[float] = MIN_COUNTS,
        *,
        half_life: float | None = 1000,
    ) -> None:
        if not isinstance(model, NaiveBayes | None):
            raise TypeError(
                f"AutoTune wraps one of streamnb's models, not a {type(model).__name__}; "
                "in a pipeline, wrap the last step"
            )
        self.model = MultinomialNB() if model is None else model
        self.half_life = half_life
        self.mutate({"alphas": alphas, "min_counts": min_counts})

    @property
    def losses(self) -> dict[tuple[float, float], float]:
        """For each (alpha, min_count), the mean of its error rate and half its Brier score."""
        return self._grid.losses()

    def _tuning(self, method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        # The grid watches only during our own calls, so the model stays usable by itself.
        return self.model._engine.observed(self._grid, method, args, kwargs)

    def learn_one(self, x: Any, y: Any, w: float = 1.0, **kwargs: Any) -> None:
        args = (x, y) if w == 1 else (x, y, w)  # a subclass's `learn_one` need not take a weight
        self.model._engine.observed(self._grid, self.model.learn_one, args, kwargs)

    def learn_many(self, X: Any, y: Any, w: Any = None, **kwargs: Any) -> None:
        self._tuning(self.model.learn_many, X, y, w, **kwargs)

    def score_then_learn(self, xs: Any, ys: Any, ws: Any = None, **kwargs: Any) -> np.ndarray:
        return self._tuning(self.model.score_then_learn, xs, ys, ws, **kwargs)

    def _run_rows(self, *args: Any, **kwargs: Any) -> Outcome:
        return self._tuning(self.model._run_rows, *args, **kwargs)

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        return self.model.predict_proba_one(x)

    def predict_one(self, x: Any, **kwargs: Any) -> Any:
        return self.model.predict_one(x)

    def predict_proba_many(self, X: Any, **kwargs: Any) -> Any:
        return self.model.predict_proba_many(X)

    def predict_many(self, X: Any, **kwargs: Any) -> Any:
        return self.model.predict_many(X)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "model":
            raise AttributeError(name)
        found = getattr(self.model, name)
        return functools.partial(self._tuning, found) if callable(found) else found

    def __setattr__(self, name: str, value: Any) -> None:
        if "model" in self.__dict__ and name in self._mutable_attributes:
            self.mutate({name: value})
        else:
            super().__setattr__(name, value)

    @property
    def _wrapped_model(self) -> NaiveBayes:
        return self.model

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"model", "alphas", "min_counts", *self.model._mutable_attributes}

    def mutate(self, new_attrs: dict[str, Any]) -> None:
        """Changes settings, all or none. A change of the grid starts the losses afresh."""
        if not isinstance(nested := new_attrs.get("model", {}), dict):
            raise ValueError("the tuned model cannot be replaced: build another AutoTune")
        settings = {**nested, **new_attrs}
        settings.pop("model", None)
        axes: dict[str, tuple[float, ...]] = {}
        for name, rule in [("alpha", rules.alpha_rule), ("min_count", rules.min_count_rule)]:
            if name in settings:
                axes[f"{name}s"] = (rule(name, settings[name]),)
            elif f"{name}s" in settings:
                axes[f"{name}s"] = _axis(f"{name}s", settings.pop(f"{name}s"), rule)
                if getattr(self.model, name) not in axes[f"{name}s"]:
                    settings[name] = _nearest(axes[f"{name}s"], getattr(self.model, name))
        self.model.mutate(settings)
        if axes != {name: self.__dict__.get(name) for name in axes}:
            alphas = axes.get("alphas") or self.alphas
            min_counts = axes.get("min_counts") or self.min_counts
            start = _nearest(alphas, self.alpha), _nearest(min_counts, self.min_count)
            grid = Grid(alphas, min_counts, start, self.half_life)
            self.__dict__.update(alphas=alphas, min_counts=min_counts, _grid=grid)

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        twin = super().clone(new_params)
        if include_attributes:
            twin.model._take_over(self.model)
            if (twin.alphas, twin.min_counts) == (self.alphas, self.min_counts):
                twin._grid.restore(self._grid.state())
        return twin

    def _grid_state(self) -> dict[str, Any]:
        params = {"alphas": self.alphas, "min_counts": self.min_counts, "half_life": self.half_life}
        return {"params": params, "grid": self._grid.state()}

    @classmethod
    def _around(cls, model: NaiveBayes, state: dict[str, Any]) -> Self:
        tuned = cls(model, **state["params"])
        tuned._grid.restore(state["grid"])
        return tuned

    def __reduce__(self) -> tuple[Any, ...]:
        return self._around, (self.model, self._grid_state())
