"""`streamnb inspect`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamnb.consumers.cli.input_options import Pipeline
from streamnb.consumers.cli.kafka_options import ConnectionOptions
from streamnb.consumers.cli.location_options import LocationOptions
from streamnb.consumers.cli.options import Json

if TYPE_CHECKING:
    from streamnb.consumers.kafka.state.replica import Replica


def inspect(
    where: LocationOptions,
    kafka: ConnectionOptions,
    model_file: Annotated[
        Path | None,
        typer.Argument(metavar="[MODEL]", help="A model file. Without one, the live model."),
    ] = None,
    text: Annotated[str | None, typer.Option(help="A message to predict and explain.")] = None,
    features: Annotated[
        str | None, typer.Option(metavar="JSON", help='The same for features: {"age": 41}.')
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", min=1, help="How many features to list.")] = 10,
    pipeline: Pipeline = None,
    as_json: Json = False,
) -> None:
    """Show what a model file or the live model holds, and explain a prediction."""
    from streamnb.consumers.files.models import read_model
    from streamnb.consumers.reports import inspection, terminal
    from streamnb.consumers.serving.spec import ModelSpec

    explaining = text is not None or features is not None
    if model_file:
        served, schema = read_model(model_file, ModelSpec(pipeline) if explaining else None)
    else:
        replica = _live_replica(where, kafka, pipeline)
        served, schema = replica.served, replica.lineage.schema
    summary = inspection.describe(served, schema, top)
    summary["bytes"] = model_file.stat().st_size if model_file else None
    if explaining:
        summary["explanation"] = inspection.explain(served, schema, text, features, top)
    if as_json:
        terminal.print_json(summary)
    else:
        terminal.print_inspection(summary)


def _live_replica(where: LocationOptions, kafka: ConnectionOptions, factory: str | None) -> Replica:
    from streamnb.consumers.kafka.live_model import read_replica
    from streamnb.consumers.server.store import commands

    if not (where.name or where.store):
        raise typer.BadParameter("give a model file, --name for a model on Kafka, or --store")
    if store := where.store_path(kafka):
        return commands.read_replica(store, factory)
    return read_replica(kafka.connection(), where.topics(), factory)
