"""Figures as people read them; a dash stands for one that is not defined."""

from collections.abc import Mapping
from typing import Any


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.2%}"


def decimal(value: float | None) -> str:
    return "–" if value is None else f"{value:.4f}"


def settings(values: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name} {value:.10g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in values.items()
    )
