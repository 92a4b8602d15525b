"""Where the brokers are, and how to prove who we are to them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from streamnb.consumers.errors import WorkerError
from streamnb.consumers.kafka.clients import properties, property_rules
from streamnb.consumers.kafka.clients.oauth import OAuth, TokenProvider
from streamnb.consumers.kafka.clients.security import Sasl, Tls

CLIENTS = ("kafka-python", "confluent")
DEFAULT_TIMEOUT = 5.0


@dataclass(frozen=True)
class Connection:
    """A Kafka cluster, and the client library that carries messages to and from it.

    `mock` is for librdkafka's mock cluster, which speaks an older protocol, has no admin API
    and makes each topic when it is first asked for.
    """

    bootstrap: str = "localhost:9092"  # HOST:PORT, or several with commas between them
    client: str = "kafka-python"
    tls: Tls | None = None
    sasl: Sasl | OAuth | None = None
    timeout: float = DEFAULT_TIMEOUT  # seconds in which a broker must answer a first connection
    mock: bool = False
    #: Client properties other than the address, TLS and SASL, as `from_properties` finds them.
    tuning: Mapping[str, Any] = field(default_factory=dict, hash=False)

    @classmethod
    def from_properties(
        cls,
        *sources: properties.Source,
        token_provider: TokenProvider | str | None = None,
        **fields: Any,
    ) -> Connection:
        """From files or mappings of client properties. Later ones win, and `fields` most."""
        given = properties.merge(*sources)
        tls, sasl = fields.get("tls"), fields.get("sasl")
        protocol = properties.protocol(given, bool(tls), bool(sasl or token_provider))
        if "SSL" in protocol and not tls:
            fields["tls"] = properties.tls_of(given)
        if "SASL" in protocol and not sasl:
            fields["sasl"] = properties.sasl_of(given, token_provider)
        if "bootstrap.servers" in given:
            # Kafka's own clients take a listener's name before each address.
            servers = re.sub(r"\w+://", "", given["bootstrap.servers"])
            fields.setdefault("bootstrap", servers)
        tuning = {name: value for name, value in given.items() if name in property_rules.TUNING}
        return cls(tuning=tuning, **fields)

    def __post_init__(self) -> None:
        if self.client not in CLIENTS:
            raise WorkerError(f"The client must be one of {', '.join(CLIENTS)}.")
        for server in self.servers:
            host, _, port = server.rpartition(":")
            if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
                raise WorkerError(f"A broker's address is HOST:PORT, not {server!r}.")
        object.__setattr__(self, "tuning", property_rules.typed(self.tuning))

    def with_short_timeout(self) -> Connection:
        return replace(self, timeout=min(self.timeout, DEFAULT_TIMEOUT))

    @property
    def servers(self) -> list[str]:
        return [server.strip() for server in self.bootstrap.split(",")]

    @property
    def security_protocol(self) -> str:
        return properties.protocol_name(bool(self.tls), bool(self.sasl))
