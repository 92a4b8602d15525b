"""The options of the commands that talk to Kafka."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from streamnb.consumers.cli.groups import option
from streamnb.consumers.errors import UserError

if TYPE_CHECKING:
    from streamnb.consumers.kafka import Connection, Sasl, Topics

_KAFKA, _TOPICS, _SECURITY = "Kafka", "Topics", "Security"


def _file(help: str) -> Any:
    return option(_SECURITY, "FILE", help, exists=True, dir_okay=False)


def _topic(role: str) -> Any:
    return option(_TOPICS, "TOPIC", f"Instead of NAME.{role}.")


NAME = option(_KAFKA, None, "The model's name, which its topics begin with.", "--name")
Partitions = Annotated[
    int | None,
    option(
        _TOPICS,
        "N",
        (
            "For topics that have to be created. By default 1 for labels, and 6 for events and "
            "predictions."
        ),
        "--partitions",
        min=1,
    ),
]
Factory = Annotated[
    str | None,
    typer.Option(
        "--model", metavar="package.module:factory", help="If the workers serve a pipeline."
    ),
]


@dataclass(frozen=True, kw_only=True)
class ConnectionOptions:
    bootstrap: Annotated[
        str,
        option(_KAFKA, "HOST:PORT", "Brokers, with commas between.", "--bootstrap", "-b"),
    ] = "localhost:9092"
    client: Annotated[
        Literal["kafka-python", "confluent"],
        option(
            _KAFKA, None, "The client library. confluent is faster, and needs the `fast` extra."
        ),
    ] = "kafka-python"
    connect_timeout: Annotated[
        float, option(_KAFKA, "SECONDS", "How long to wait for a broker.", min=0.1)
    ] = 5.0
    tls: Annotated[
        bool, option(_SECURITY, None, "Encrypt. Any other --tls option implies it.", "--tls")
    ] = False
    tls_ca: Annotated[Path | None, _file("The authority to trust, if not the system's.")] = None
    tls_cert: Annotated[Path | None, _file("This client's certificate, for mutual TLS.")] = None
    tls_key: Annotated[Path | None, _file("The certificate's private key.")] = None
    tls_key_password_file: Annotated[
        Path | None, _file("Holds the key's password; or set STREAMNB_TLS_KEY_PASSWORD.")
    ] = None
    sasl_mechanism: Annotated[
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None,
        option(_SECURITY, None, "How to log in.", case_sensitive=False),
    ] = None
    sasl_username: Annotated[str | None, option(_SECURITY, "USER", "Who logs in.")] = None
    sasl_password_file: Annotated[
        Path | None, _file("Holds the password; or set STREAMNB_SASL_PASSWORD.")
    ] = None

    def connection(self) -> "Connection":
        from streamnb.consumers.kafka import Connection, Tls

        tls = None
        if self.tls or self.tls_ca or self.tls_cert or self.tls_key:
            password = read_secret(self.tls_key_password_file, "STREAMNB_TLS_KEY_PASSWORD")
            tls = Tls(ca=self.tls_ca, cert=self.tls_cert, key=self.tls_key, key_password=password)
        return Connection(self.bootstrap, self.client, tls, self._sasl(), self.connect_timeout)

    def _sasl(self) -> "Sasl | None":
        from streamnb.consumers.kafka import Sasl

        if not (self.sasl_mechanism or self.sasl_username or self.sasl_password_file):
            return None
        password = read_secret(self.sasl_password_file, "STREAMNB_SASL_PASSWORD")
        if not (self.sasl_mechanism and self.sasl_username and password):
            raise UserError(
                "SASL needs --sasl-mechanism, --sasl-username, and a password in "
                "--sasl-password-file or STREAMNB_SASL_PASSWORD."
            )
        return Sasl(self.sasl_mechanism, self.sasl_username, password)


def read_secret(file: Path | None, variable: str) -> str | None:
    """No option takes a secret itself, because every user of a machine can read a command line."""
    if not file:
        return os.environ.get(variable)
    try:
        return file.read_text(encoding="utf-8").rstrip("\r\n")
    except UnicodeDecodeError:
        raise UserError(f"{file} is not UTF-8 text") from None


@dataclass(frozen=True, kw_only=True)
class NameOptions:
    """Enough to find a model's snapshots, which name its other topics."""

    name: Annotated[str, NAME]
    snapshots_topic: Annotated[str | None, _topic("snapshots")] = None
    group: Annotated[
        str | None, option(_TOPICS, None, "The consumer group, instead of NAME.workers.", "--group")
    ] = None

    def topics(self) -> "Topics":
        from streamnb.consumers.kafka import Topics

        given = {key: v for key, v in asdict(self).items() if key.endswith("_topic")}
        own_names = {key.removesuffix("_topic"): v for key, v in given.items()}
        return Topics.named(self.name, group=self.group, **own_names)


@dataclass(frozen=True, kw_only=True)
class TopicOptions(NameOptions):
    labels_topic: Annotated[str | None, _topic("labels")] = None
    events_topic: Annotated[str | None, _topic("events")] = None
    predictions_topic: Annotated[str | None, _topic("predictions")] = None
    control_topic: Annotated[str | None, _topic("control")] = None
    errors_topic: Annotated[str | None, _topic("errors")] = None
