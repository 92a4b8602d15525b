"""Each parameter's rule, declared once, and whether it may change while a model runs."""

import copy
import functools
import numbers
from collections.abc import Callable
from typing import Any

from streamnb.engine.prior import Prior

type Rule[T] = Callable[[str, Any], T]  # gives the value to keep, or raises ValueError


class Fixed[T]:
    """A parameter that shapes what is stored, and so is set once."""

    def __init__(self, rule: Rule[T]) -> None:
        self.rule = rule

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, model: Any, owner: type | None = None) -> T:
        if model is None:
            return self  # type: ignore[return-value]
        value = model.__dict__[self.name]
        return value.copy() if isinstance(value, dict) else value  # type: ignore[return-value]

    def __set__(self, model: Any, value: T) -> None:
        if self.name in model.__dict__:
            raise AttributeError(f"{self.name} is fixed once a model is built: use clone()")
        model.__dict__[self.name] = self.rule(self.name, value)


class Live[T](Fixed[T]):
    """A setting that is applied when reading, and so may change at any time."""

    def __set__(self, model: Any, value: T) -> None:
        model.mutate({self.name: value})


class Smoothing(Live[float]):
    """A live setting that the engine holds, because a tuner changes it there."""

    def __init__(self, rule: Rule[float]) -> None:
        super().__init__(rule)
        self._read = functools.lru_cache(8)(rule)  # a server reads it for every prediction

    def __get__(self, model: Any, owner: type | None = None) -> float:
        if model is None:
            return self  # type: ignore[return-value]
        return self._read(self.name, model._engine.smoothing[self.name])


class PriorSetting(Live[Prior]):
    """Held by the engine, so that it changes in one step with the scores that follow from it."""

    def __get__(self, model: Any, owner: type | None = None) -> Prior:
        return self if model is None else copy.copy(model._engine.prior)  # type: ignore[return-value]


def number(least: float, most: float = 1e100) -> Rule[float]:
    def rule(name: str, value: Any) -> float:
        real = type(value) is float or (isinstance(value, numbers.Real) and type(value) is not bool)
        if not (real and least <= value <= most):
            raise ValueError(f"{name} must be a number from {least:g} to {most:g}, not {value!r}")
        return float(value)

    return rule


alpha_rule = number(0)


def min_count_rule(name: str, value: Any) -> float:
    count = alpha_rule(name, value)
    return int(count) if count.is_integer() and count < 2**53 else count


def positive_integer(name: str, value: Any) -> int:
    count = number(1, 2**31)(name, value)
    if not count.is_integer():
        raise ValueError(f"{name} must be a whole number, not {value!r}")
    return int(count)


def optional[T](rule: Rule[T]) -> Rule[T | None]:
    return lambda name, value: None if value is None else rule(name, value)


def one_of(*choices: str) -> Rule[str]:
    def rule(name: str, value: Any) -> str:
        if not (isinstance(value, str) and value in choices):
            raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        return value

    return rule


unseen_rule = one_of("ignore", "smooth")


def prior_rule(name: str, value: Any) -> Prior:
    if isinstance(value, str) and value in ("learned", "uniform"):
        return value  # type: ignore[return-value]
    if not hasattr(value, "items"):  # a mapping, or a pandas series
        raise ValueError(
            f"prior must be 'learned', 'uniform' or a mapping to probabilities, not {value!r}"
        )
    chances = {label: number(0, 1)(f"the prior of {label!r}", p) for label, p in value.items()}
    if not 0 < sum(chances.values()) <= 1 + 1e-6:
        raise ValueError("the prior's probabilities must add up to more than 0 and at most 1")
    return chances
