"""`streamnb status`"""

import json
from collections.abc import Iterator
from typing import Any

from streamnb.consumers.cli.kafka_options import ConnectionOptions, Factory
from streamnb.consumers.cli.location_options import LocationOptions
from streamnb.consumers.cli.options import Json
from streamnb.consumers.monitoring.logs import printable

_MOST_CLASSES = 20


def status(
    where: LocationOptions, kafka: ConnectionOptions, model: Factory = None, as_json: Json = False
) -> None:
    """Show the live model's settings, what it has learned, its accuracy, and its traffic."""
    from streamnb.consumers.kafka import read_status
    from streamnb.consumers.server.store import commands

    if store := where.store_path(kafka):
        facts = commands.read_status(store, model)
    else:
        facts = read_status(kafka.connection(), where.topics(), model=model)
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    for heading, text in _lines(facts):
        if not (store and heading in ("workers", "lag")):
            # Names from a topic must not reach the terminal as control codes.
            print(printable(f"{heading:<15} {text}"))


def _lines(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    from streamnb.consumers.serving.metrics import WINDOW

    for warning in facts["warnings"]:
        yield "warning", warning
    yield "model", facts["model"]
    if facts["generation"] or facts["excluded"]:
        yield "generation", "{generation}, without {excluded:,} records".format(**facts)
    yield "workers", str(facts["workers"])
    yield "learned", f"{facts['learned']:,} events, {facts['features']:,} features"
    yield "classes", ", ".join(map(repr, facts["classes"])) or "none yet"
    for name, value in facts["settings"].items():
        yield name, f"{value} (auto)" if name in facts["auto"] else str(value)
    for name, problem in facts["ignored_settings"].items():
        yield "ignored", f"{name!r} in the control topic: {problem}"
    if facts["accuracy"] is not None:
        yield "accuracy", f"{facts['accuracy']:.2%} over at most the last {WINDOW:,} labels"
        yield "log loss", f"{facts['log_loss']:.4f}"
    yield from _class_lines(facts["by_class"])
    yield from _traffic_lines(facts["traffic"])
    yield "lag", "{labels:,} labels, {events:,} events".format(**facts["lag"])
    yield "snapshot", "{age_seconds:,.0f} s old, {learned:,} events".format(**facts["snapshot"])


def _class_lines(by_class: dict[str, Any]) -> Iterator[tuple[str, str]]:
    from streamnb.consumers.reports.formats import percent

    for name, each in list(by_class.items())[:_MOST_CLASSES]:
        shares = f"precision {percent(each['precision'])}, recall {percent(each['recall'])}"
        yield "class", f"{name!r}: {shares}, on {each['labels']:,} labels"
    if len(by_class) > _MOST_CLASSES:
        yield "class", f"and {len(by_class) - _MOST_CLASSES:,} more, which --json lists"


def _traffic_lines(traffic: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if rates := traffic["prediction_rates"]:
        listed = [f"{name!r} {rate:.2%}" for name, rate in rates.items()][:_MOST_CLASSES]
        listed += ["..."] * (len(rates) > _MOST_CLASSES)
        total = sum(traffic["predictions"].values())
        yield "predictions", f"{', '.join(listed)} of the last {total:,}"
    elif rates is not None:
        yield "predictions", "none lately"
    if (refusals := traffic["refusals"]) is not None:
        yield "refusals", ", ".join(f"{k} {n:,}" for k, n in refusals.items()) or "none lately"
    if (share := traffic["unseen_share"]) is not None:
        yield "unseen", f"{share:.2%} of the features of recent inputs"
    if unread := ", ".join(traffic["unread"]):
        yield "not checked", f"{unread} could not be read; with ACLs, that takes Read on each"
