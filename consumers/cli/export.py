"""`streamnb export`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from streamnb.consumers.cli.kafka_options import ConnectionOptions, Factory
from streamnb.consumers.cli.location_options import LocationOptions


def export(
    where: LocationOptions,
    kafka: ConnectionOptions,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The file to write.")
    ],
    model: Factory = None,
    last_snapshot: Annotated[
        bool, typer.Option("--last-snapshot", help="Leave out the labels and settings since.")
    ] = False,
) -> None:
    """Write the live model to a file."""
    from streamnb.consumers.kafka import export_model
    from streamnb.consumers.server.store import commands

    if store := where.store_path(kafka):
        learned = commands.export_model(store, output, model, last_snapshot)
    else:
        learned = export_model(
            kafka.connection(), where.topics(), output, model=model, last_snapshot=last_snapshot
        )
    print(f"Wrote {output}: {learned:,} events learned", file=sys.stderr)
