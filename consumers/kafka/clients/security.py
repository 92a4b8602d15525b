"""TLS, and SASL with a password."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path

from streamnb.consumers.errors import WorkerError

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
        # Python would refuse an authority that Kafka's own clients accept, such as one from a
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
            raise WorkerError(
                f"The SASL mechanism must be one of {', '.join(SASL_MECHANISMS)}, "
                "or OAUTHBEARER with OAuth's settings."
            )
