"""The options that say what a worker answers, and where its answers go."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from streamnb.consumers.cli.groups import option
from streamnb.consumers.cli.times import start_at
from streamnb.consumers.errors import UserError

_option = partial(option, "Answers")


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
            "start": start_at(self.start),
            "keep": _names(self.keep, "--keep"),
            "keep_headers": _names(self.keep_headers, "--keep-headers"),
            "top_k": self.top_k,
            "routes": list(map(_route, self.route or ())),
            "exactly_once": self.exactly_once,
        }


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
