"""Durations and times, as options give them."""

import re
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from streamnb.consumers.errors import UserError

if TYPE_CHECKING:
    from streamnb.consumers.kafka.options import Start

_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?)([smhdw])")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def seconds_in(text: str, flag: str) -> float:
    """
    >>> seconds_in("1.5h", "--window")
    5400.0
    """
    if not (match := _DURATION.fullmatch(text)):
        raise UserError(f"{flag} takes a duration such as 90s, 15m, 12h or 30d; not {text!r}")
    return float(match[1]) * _SECONDS[match[2]]


def start_at(text: str) -> Start:
    if text in ("earliest", "latest"):
        return "earliest" if text == "earliest" else "latest"
    try:
        if _DURATION.fullmatch(text):
            return datetime.now().astimezone() - timedelta(seconds=seconds_in(text, "--start"))
        return datetime.fromisoformat(text).astimezone()
    except ValueError, OverflowError:
        raise UserError(
            "--start takes earliest, latest, a time such as 2026-03-01T09:00Z, or how long ago, "
            f"such as 90m, 12h or 7d; not {text!r}"
        ) from None
