"""The options of the commands that talk to Kafka."""

import os
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from streamnb.consumers.cli.groups import option
from streamnb.consumers.errors import UserError

if TYPE_CHECKING:
    from streamnb.consumers.kafka import Connection, Topics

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
        str | None,
        option(
            _KAFKA,
            "HOST:PORT",
            "Brokers, with commas between.",
            *("--bootstrap", "-b"),
            show_default="localhost:9092",
        ),
    ] = None
    client: Annotated[
        Literal["kafka-python", "confluent"],
        option(_KAFKA, None, "The client library. confluent needs the `fast` extra."),
    ] = "kafka-python"
    connect_timeout: Annotated[
        float, option(_KAFKA, "SECONDS", "How long to wait for a broker.", min=0.1)
    ] = 5.0
    client_config: Annotated[
        Path | None,
        option(
            _KAFKA, "FILE", "Kafka's client properties, Java's or librdkafka's.", dir_okay=False
        ),
    ] = None
    client_property: Annotated[
        list[str] | None,
        option(
            _KAFKA,
            "KEY=VALUE",
            "A client property, which wins over the file's. Repeats.",
            *("--client-property", "-X"),
        ),
    ] = None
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
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None,
        option(_SECURITY, None, "How to log in.", case_sensitive=False),
    ] = None
    sasl_username: Annotated[str | None, option(_SECURITY, "USER", "Who logs in.")] = None
    sasl_password_file: Annotated[
        Path | None, _file("Holds the password; or set STREAMNB_SASL_PASSWORD.")
    ] = None
    sasl_token_url: Annotated[
        str | None, option(_SECURITY, "URL", "OAuth's token endpoint, for client credentials.")
    ] = None
    sasl_client_id: Annotated[str | None, option(_SECURITY, "ID", "The OAuth client.")] = None
    sasl_client_secret_file: Annotated[
        Path | None, _file("Holds the client's secret; or set STREAMNB_SASL_CLIENT_SECRET.")
    ] = None
    sasl_scope: Annotated[str | None, option(_SECURITY, "SCOPE", "The scope to ask for.")] = None
    sasl_extensions: Annotated[
        str | None, option(_SECURITY, "A=1,B=2", "Sent with the token, such as logicalCluster.")
    ] = None
    sasl_token_provider: Annotated[
        str | None,
        option(_SECURITY, "package.module:function", "Gives a token and its expiry, as for MSK."),
    ] = None

    def connection(self) -> Connection:
        return self._connection

    @cached_property
    def _connection(self) -> Connection:
        """Options win over -X, and that over the file."""
        from streamnb.consumers.kafka import Connection
        from streamnb.consumers.kafka.clients import properties

        flags = {
            "ssl.ca.location": self.tls_ca,
            "ssl.certificate.location": self.tls_cert,
            "ssl.key.location": self.tls_key,
            "sasl.mechanism": self.sasl_mechanism,
            "sasl.username": self.sasl_username,
            "sasl.oauthbearer.token.endpoint.url": self.sasl_token_url,
            "sasl.oauthbearer.client.id": self.sasl_client_id,
            "sasl.oauthbearer.scope": self.sasl_scope,
            "sasl.oauthbearer.extensions": self.sasl_extensions,
        }
        given = properties.merge(self.client_config or {}, self._properties(), flags)
        tls = self.tls or any((self.tls_ca, self.tls_cert, self.tls_key))
        sasl = any(value for name, value in asdict(self).items() if name.startswith("sasl_"))
        # A secret in the environment switches nothing on.
        given["security.protocol"] = properties.protocol(given, tls, sasl)
        secrets = {
            "ssl.key.password": (self.tls_key_password_file, "STREAMNB_TLS_KEY_PASSWORD"),
            "sasl.password": (self.sasl_password_file, "STREAMNB_SASL_PASSWORD"),
            "sasl.oauthbearer.client.secret": (
                self.sasl_client_secret_file,
                "STREAMNB_SASL_CLIENT_SECRET",
            ),
        }
        return Connection.from_properties(
            given,
            {name: read_secret(*where) or None for name, where in secrets.items()},
            token_provider=self.sasl_token_provider,
            client=self.client,
            timeout=self.connect_timeout,
            **({} if self.bootstrap is None else {"bootstrap": self.bootstrap}),
        )

    def _properties(self) -> dict[str, str]:
        from streamnb.consumers.kafka.clients.property_rules import is_secret

        given = {}
        for each in self.client_property or ():
            name, equals, value = map(str.strip, each.partition("="))
            if not equals:
                raise UserError("-X takes KEY=VALUE")
            if is_secret(name):
                raise UserError(
                    f"-X takes no secret, since every user of the machine can read a command line: "
                    f"put {name} in the file of --client-config"
                )
            given[name] = value
        return given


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

    def topics(self) -> Topics:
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
