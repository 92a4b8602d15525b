"""`streamnb export`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from streamnb.consumers.cli.kafka_options import ConnectionOptions, Factory, NameOptions


def export(
    where: NameOptions,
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

    learned = export_model(
        kafka.connection(), where.topics(), output, model=model, last_snapshot=last_snapshot
    )
    print(f"Wrote {output}: {learned:,} events learned", file=sys.stderr)
