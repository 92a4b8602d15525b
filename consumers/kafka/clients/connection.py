"""Where the brokers are, and how to prove who we are to them."""

import ssl
from dataclasses import dataclass, field, replace
from pathlib import Path

from streamnb.consumers.errors import WorkerError

CLIENTS = ("kafka-python", "confluent")
DEFAULT_TIMEOUT = 5.0
SASL_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")


@dataclass(frozen=True, kw_only=True)
class Tls:
    """Encryption. With `cert` the client proves who it is too (mutual TLS). Files are PEM."""

    ca: Path | str | None = None  # None trusts the system's authorities
    cert: Path | str | None = None
    key: Path | str | None = None  # None if `cert` holds the key too
    key_password: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.key and not self.cert:
            raise WorkerError("A TLS key needs its certificate: add --tls-cert.")
        self.context()  # so that a bad file is explained alike, whichever client meets it first

    def context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca)
        except OSError as error:
            raise WorkerError(f"Cannot read the TLS authority {self.ca}: {error}") from None
        # Python 3.13 would refuse an authority that Kafka's own clients accept, such as one from a
        # plain `openssl req -x509`. The chain and the host name are checked all the same.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if self.cert:
            try:
                # Without a password OpenSSL would ask for one on the terminal.
                context.load_cert_chain(self.cert, self.key, self.key_password or "")
            except OSError as error:
                raise WorkerError(
                    f"Cannot load the TLS certificate {self.cert} and its key ({error}). "
                    "Check both files, and the key's password if it has one."
                ) from None
        return context


@dataclass(frozen=True)
class Sasl:
    """A user name and password."""

    mechanism: str
    username: str
    password: str = field(repr=False)

    def __post_init__(self) -> None:
        if self.mechanism not in SASL_MECHANISMS:
            raise WorkerError(f"The SASL mechanism must be one of {', '.join(SASL_MECHANISMS)}.")


@dataclass(frozen=True)
class Connection:
    """A Kafka cluster, and the client library that carries messages to and from it.

    `mock` is for librdkafka's mock cluster, which speaks an older protocol, has no admin API
    and makes each topic when it is first asked for.
    """

    bootstrap: str = "localhost:9092"  # HOST:PORT, or several with commas between them
    client: str = "kafka-python"
    tls: Tls | None = None
    sasl: Sasl | None = None
    timeout: float = DEFAULT_TIMEOUT  # seconds in which a broker must answer a first connection
    mock: bool = False

    def __post_init__(self) -> None:
        if self.client not in CLIENTS:
            raise WorkerError(f"The client must be one of {', '.join(CLIENTS)}.")
        for server in self.servers:
            host, _, port = server.rpartition(":")
            if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
                raise WorkerError(f"A broker's address is HOST:PORT, not {server!r}.")

    def with_short_timeout(self) -> "Connection":
        return replace(self, timeout=min(self.timeout, DEFAULT_TIMEOUT))

    @property
    def servers(self) -> list[str]:
        return [server.strip() for server in self.bootstrap.split(",")]

    @property
    def security_protocol(self) -> str:
        if self.sasl:
            return "SASL_SSL" if self.tls else "SASL_PLAINTEXT"
        return "SSL" if self.tls else "PLAINTEXT"
