"""Which model to serve."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

DEFAULT_KIND = "spam"


@dataclass(frozen=True)
class ModelSpec:
    """A model as its user asked for it. What is left out is taken from the stored model, if any.

    `model` is a kind such as "multinomial", "package.module:factory", or a factory itself: a
    callable that returns one of our models, or a river pipeline that ends in one.
    `params` are the constructor's arguments that cannot change later, such as `half_life`.
    `settings` are the initial values of those that can, such as `{"alpha": "auto"}`.
    """

    model: Any = None
    params: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_factory(self) -> bool:
        return callable(self.model) or ":" in (self.model or "")
