"""The options that say what a worker answers, and where its answers go."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from streamnb.consumers.cli.groups import option
from streamnb.consumers.errors import UserError

if TYPE_CHECKING:
    from streamnb.consumers.kafka.options import Start

_option = partial(option, "Answers")
_DURATION = re.compile(r"(\d+(?:\.\d+)?)([smhdw])")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


@dataclass(frozen=True, kw_only=True)
class AnswerOptions:
    start: Annotated[
        str,
        _option(
            "earliest|latest|TIME",
            "Where a group with no offsets begins answering, such as 2026-03-01T09:00Z or 12h "
            "ago. Earlier labels are still learned.",
        ),
    ] = "earliest"
    keep: Annotated[
        str | None, _option("FIELDS", "Copy these fields, or * for all, into each prediction.")
    ] = None
    keep_headers: Annotated[
        str | None, _option("NAMES", "Copy these headers, or * for all, onto each prediction.")
    ] = None
    top_k: Annotated[int | None, _option("N", "Give only the N likeliest classes.", min=1)] = None
    route: Annotated[
        list[str] | None,
        _option(
            "OUTCOME=TOPIC",
            "Also answer events with that verdict, or else prediction, in that topic. Repeats.",
        ),
    ] = None
    exactly_once: Annotated[
        bool, _option(None, "Write answers and offsets in one transaction.", "--exactly-once")
    ] = False

    def for_worker(self) -> dict[str, Any]:
        """As `WorkerOptions` takes them."""
        return {
            "start": _start(self.start),
            "keep": _names(self.keep, "--keep"),
            "keep_headers": _names(self.keep_headers, "--keep-headers"),
            "top_k": self.top_k,
            "routes": list(map(_route, self.route or ())),
            "exactly_once": self.exactly_once,
        }


def _start(text: str) -> "Start":
    if text in ("earliest", "latest"):
        return "earliest" if text == "earliest" else "latest"
    try:
        if ago := _DURATION.fullmatch(text):
            return datetime.now().astimezone() - timedelta(**{_UNITS[ago[2]]: float(ago[1])})
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise UserError(
            "--start takes earliest, latest, a time such as 2026-03-01T09:00Z, or how long ago, "
            f"such as 90m, 12h or 7d; not {text!r}"
        ) from None


def _names(listed: str | None, flag: str) -> list[str]:
    names = [name.strip() for name in listed.split(",")] if listed else []
    if not all(names):
        raise UserError(f"{flag} takes names with commas between them, or '*' for all")
    return names


def _route(text: str) -> tuple[str, str]:
    outcome, _, topic = text.rpartition("=")
    if not (outcome and topic):
        raise UserError(f"--route takes OUTCOME=TOPIC, such as spam=quarantine; not {text!r}")
    return outcome, topic
