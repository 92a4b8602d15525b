"""`streamnb status`"""

import json
from collections.abc import Iterator
from typing import Any

from streamnb.consumers.cli.kafka_options import ConnectionOptions, Factory
from streamnb.consumers.cli.location_options import LocationOptions
from streamnb.consumers.cli.options import Json


def status(
    where: LocationOptions, kafka: ConnectionOptions, model: Factory = None, as_json: Json = False
) -> None:
    """Show the live model's settings, what it has learned, its accuracy, and the lag."""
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
            print(f"{heading:<16}{text}")


def _lines(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    from streamnb.consumers.serving.metrics import WINDOW

    yield "model", facts["model"]
    if facts["generation"] or facts["excluded"]:
        yield "generation", "{generation}, without {excluded:,} records".format(**facts)
    yield "workers", str(facts["workers"])
    yield "learned", f"{facts['learned']:,} events, {facts['features']:,} features"
    # Quoted, because names from a topic must not reach the terminal as control codes.
    yield "classes", ", ".join(map(repr, facts["classes"])) or "none yet"
    for name, value in facts["settings"].items():
        yield name, f"{value} (auto)" if name in facts["auto"] else str(value)
    for name, problem in facts["ignored_settings"].items():
        yield "ignored", f"{name!r} in the control topic: {problem}"
    if facts["accuracy"] is not None:
        yield "accuracy", f"{facts['accuracy']:.2%} over at most the last {WINDOW:,} labels"
        yield "log loss", f"{facts['log_loss']:.4f}"
    yield "lag", "{labels:,} labels, {events:,} events".format(**facts["lag"])
    yield "snapshot", "{age_seconds:,.0f} s old, {learned:,} events".format(**facts["snapshot"])
