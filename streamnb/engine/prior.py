"""The class prior, where it is not the learned one."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

Prior = Literal["learned", "uniform"] | Mapping[Any, float]


def fixed_log_priors(prior: Prior, labels: list[Any]) -> np.ndarray | None:
    """Classes that a mapping leaves out share what it leaves over."""
    if prior == "learned":
        return None
    given: Mapping[Any, float] = {} if isinstance(prior, str) else prior
    unlisted = sum(label not in given for label in labels)
    rest = 1.0 - sum(given.values())
    share = rest / unlisted if unlisted and rest > 1e-9 else 0.0
    chances = np.array([given.get(label, share) for label in labels], float)
    if not chances.any():  # only classes said to be impossible have been seen
        chances[:] = 1 / max(len(labels), 1)
    with np.errstate(divide="ignore"):
        return np.log(chances)
