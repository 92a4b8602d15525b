"""Where a live model is: on Kafka under a name, or in a server's store."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from streamnb.consumers.cli.groups import option
from streamnb.consumers.cli.kafka_options import (
    NAME,
    ConnectionOptions,
    NameOptions,
    TopicOptions,
)

_DEFAULT_STORE = Path("streamnb.db")


@dataclass(frozen=True, kw_only=True)
class LocationOptions(NameOptions):
    name: Annotated[str, NAME] = ""
    store: Annotated[
        Path | None,
        option(
            "Without Kafka",
            "FILE",
            "The file that holds a server's labels and model.",
            "--store",
            show_default=str(_DEFAULT_STORE),
        ),
    ] = None

    def store_path(self, kafka: ConnectionOptions, may_create: bool = False) -> Path | None:
        """None for Kafka."""
        if self.name and self.store:
            raise typer.BadParameter("give either --name for Kafka, or --store")
        if self.name or self.store:
            return self.store
        if kafka != ConnectionOptions():
            raise typer.BadParameter("a model on Kafka needs its --name")
        if not (may_create or _DEFAULT_STORE.exists()):
            raise typer.BadParameter("give --name for a model on Kafka, or a server's --store")
        return _DEFAULT_STORE


@dataclass(frozen=True, kw_only=True)
class ServerLocationOptions(LocationOptions, TopicOptions):
    pass
