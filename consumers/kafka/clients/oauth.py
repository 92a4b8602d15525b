"""SASL OAUTHBEARER: where its tokens come from."""

import pkgutil
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import ClassVar

from streamnb.consumers.errors import Unavailable, WorkerError
from streamnb.consumers.kafka.clients.security import Tls
from streamnb.consumers.kafka.clients.token_endpoint import TokenEndpoint
from streamnb.consumers.kafka.clients.tokens import Token, Tokens

TokenProvider = Callable[[], tuple[str, float]]

# As seconds this is the year 5138, and as milliseconds 1973.
_MILLISECONDS_FROM = 1e11


@dataclass(frozen=True, kw_only=True)
class OAuth:
    """Tokens from an endpoint, by client credentials, or else from `provider`.

    A provider is a function, or its name as `package.module:function`. It takes nothing, and
    returns a token and when that expires, in seconds or milliseconds since 1970.
    """

    mechanism: ClassVar[str] = "OAUTHBEARER"

    token_url: str | None = field(default=None, repr=False)  # its query may hold a key
    client_id: str | None = None
    client_secret: str | None = field(default=None, repr=False)
    scope: str | None = None
    ca: Path | str | None = None  # of the endpoint; None trusts the system's authorities
    provider: TokenProvider | str | None = field(default=None, repr=False)
    extensions: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    tokens: Tokens = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        for name, value in self.extensions.items():
            if name == "auth" or not re.fullmatch(r"[A-Za-z]+=[ -~]+", f"{name}={value}"):
                raise WorkerError(
                    "A SASL extension is NAME=VALUE, with a name of letters other than `auth`."
                )
        object.__setattr__(self, "tokens", Tokens(self._source()))

    def _source(self) -> Callable[[], Token]:
        if self.provider and self.token_url:
            raise WorkerError("OAUTHBEARER takes a token provider or a token URL, not both.")
        if self.provider:
            return partial(_ask, _resolve(self.provider))
        if not (self.token_url and self.client_id and self.client_secret):
            raise WorkerError(
                "OAUTHBEARER needs --sasl-token-url, --sasl-client-id, and a secret in "
                "--sasl-client-secret-file or STREAMNB_SASL_CLIENT_SECRET; or the client "
                "properties for those; or --sasl-token-provider."
            )
        login = self.client_id, self.client_secret
        return TokenEndpoint(self.token_url, *login, self.scope, Tls(ca=self.ca).context()).fetch


def _resolve(provider: TokenProvider | str) -> TokenProvider:
    if callable(provider):
        return provider
    if not re.fullmatch(r"[\w.]+:[\w.]+", provider):
        raise WorkerError("A token provider is named as package.module:function.")
    if str(Path.cwd()) not in sys.path:  # a console script does not look there
        sys.path.append(str(Path.cwd()))
    try:
        function = pkgutil.resolve_name(provider)
    except Exception as error:
        cause = error if isinstance(error, ImportError | AttributeError) else type(error).__name__
        raise WorkerError(f"Cannot load the token provider {provider} ({cause}).") from None
    if not callable(function):
        raise WorkerError(f"The token provider {provider} is not a function.")
    return function


def _ask(provider: TokenProvider) -> Token:
    try:
        answer = provider()
    except Exception as error:  # its text may hold a secret
        raise Unavailable(f"The token provider raised {type(error).__name__}.") from None
    match answer:
        case (str(token), int(expiry) | float(expiry)):
            return Token.of(token, expiry / 1000 if expiry > _MILLISECONDS_FROM else expiry)
    raise WorkerError("The token provider must return a token and its expiry, as (str, float).")
