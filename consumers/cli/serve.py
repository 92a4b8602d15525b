"""`streamnb serve`"""

import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from streamnb.consumers.cli.groups import option
from streamnb.consumers.cli.kafka_options import ConnectionOptions, Partitions, read_secret
from streamnb.consumers.cli.location_options import ServerLocationOptions
from streamnb.consumers.cli.monitoring_options import LogOptions
from streamnb.consumers.cli.options import ModelOptions, SnapshotInterval, StartFrom
from streamnb.consumers.cli.schema_options import SchemaOptions
from streamnb.consumers.cli.times import seconds_in
from streamnb.consumers.errors import UserError

if TYPE_CHECKING:
    from streamnb.consumers.server.lifecycle import Interfaces

_option = partial(option, "Listening")


@dataclass(frozen=True, kw_only=True)
class InterfaceOptions:
    http: Annotated[str, _option("HOST:PORT", "For HTTP and the console.", "--http")] = (
        "127.0.0.1:8470"
    )
    token_file: Annotated[
        Path | None,
        _option("FILE", "Holds a bearer token for HTTP; or set STREAMNB_TOKEN.", dir_okay=False),
    ] = None
    spamd: Annotated[
        str | None,
        _option("HOST:PORT|PATH", "Also speak SpamAssassin's protocol there.", "--spamd"),
    ] = None
    spamd_allow: Annotated[
        list[str] | None,
        _option("NETWORK", "Who may use spamd from beyond loopback, as 10.0.0.0/24. Repeats."),
    ] = None

    def interfaces(self) -> Interfaces:
        from streamnb.consumers.server.address import Address
        from streamnb.consumers.server.lifecycle import Interfaces

        token = (read_secret(self.token_file, "STREAMNB_TOKEN") or "").strip()
        if self.token_file and not token:
            raise UserError(f"{self.token_file} holds no token")
        if not (token.isascii() and token.isprintable()):
            raise UserError("the token must be one line of ASCII, as it is sent in a header")
        return Interfaces(
            http=Address.parse(self.http, "--http"),
            token=token or None,
            spamd=self.spamd,
            spamd_networks=self.spamd_allow or (),
        )


def serve(
    listening: InterfaceOptions,
    where: ServerLocationOptions,
    kafka: ConnectionOptions,
    model: ModelOptions,
    fields: SchemaOptions,
    logs: LogOptions,
    partitions: Partitions = None,
    start_from: StartFrom = None,
    snapshot_interval: SnapshotInterval = 60.0,
    window: Annotated[
        str | None,
        option(
            "Late labels",
            "DURATION",
            "Keep predicted messages that long, as 12h or 30d, so that a label needs only an id.",
            "--window",
        ),
    ] = None,
) -> None:
    """Answer requests over HTTP and spamd, and show a console.

    It keeps what it learns in --store. With --name it follows the workers' model on Kafka instead.
    """
    from streamnb.consumers.kafka import WorkerOptions
    from streamnb.consumers.kafka.clients.cluster import check_reachable
    from streamnb.consumers.server import lifecycle
    from streamnb.consumers.server.kafka_backend import KafkaBackend
    from streamnb.consumers.server.store.backend import StoreBackend

    interfaces = listening.interfaces()
    if (seconds := None if window is None else seconds_in(window, "--window")) == 0:
        raise UserError("--window must be longer than 0s")
    options = WorkerOptions(
        model=model.spec(),
        schema=fields.schema(),
        classes=model.class_list(),
        start_from=start_from,
        partitions=partitions,
        snapshot_interval=snapshot_interval,
    )
    if not (store := where.store_path(kafka, may_create=True)):
        check_reachable(kafka.connection())
    logs.configure()
    # A prediction would otherwise wait up to 5 ms for the thread that learns.
    sys.setswitchinterval(0.0005)
    lifecycle.serve(
        partial(StoreBackend, store, options, window=seconds)
        if store
        else partial(KafkaBackend, kafka.connection(), where.topics(), options, window=seconds),
        interfaces,
    )
