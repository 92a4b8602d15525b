"""How much a served model takes from its messages. Every replica must have the same limits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from streamnb.consumers.errors import UserError

# With a snapshot's copy of it and the largest message, a worker then stays below 3 GiB.
MAX_MODEL_BYTES = 1 << 30
_USUAL_FEATURES = 1_000_000
_RANGES = {"max_weight": (1, 1e30), "max_classes": (1, 10_000)}


@dataclass(frozen=True)
class Limits:
    max_weight: float = 1000
    #: More than this is nearly always a field of ids or free text, and each class costs memory.
    max_classes: int = 1000

    def __post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            if not least <= getattr(self, name) <= most:
                raise UserError(f"--{name.replace('_', '-')} must be from {least} to {most:g}")

    @classmethod
    def to_match(cls, asked: Mapping[str, Any], stored: Mapping[str, Any]) -> Limits:
        """Those of a stored model, if it has any. Raises UserError if others are asked for."""
        for name, value in asked.items():
            if stored.get(name, value) != value:
                raise UserError(f"the stored model has {name}={stored[name]:g}, not {value:g}")
        return cls(**{**asked, **stored})


def max_bytes(max_features: int | None) -> int:
    """Whoever allows more features than usual has allowed the memory for them too."""
    if max_features is None:
        return 1 << 62
    return MAX_MODEL_BYTES * max(max_features, _USUAL_FEATURES) // _USUAL_FEATURES
