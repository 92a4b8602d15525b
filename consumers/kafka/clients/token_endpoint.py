"""OAuth's client credentials grant (RFC 6749, section 4.4)."""

import base64
import contextlib
import http.client
import re
import ssl
import time
import urllib.request
from urllib.parse import urlencode, urlsplit

import msgspec

from streamnb.consumers.errors import Unavailable, WorkerError
from streamnb.consumers.kafka.clients.tokens import Token

_TIMEOUT = 10.0
_MAX_ANSWER_BYTES = 1024 * 1024
# Seconds, for a token that does not say.
_ASSUMED_LIFETIME = 300.0


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float | None = None


class _Refusal(msgspec.Struct):
    error: str


class _Claims(msgspec.Struct):
    exp: float


class TokenEndpoint:
    def __init__(
        self, url: str, client_id: str, secret: str, scope: str | None, context: ssl.SSLContext
    ) -> None:
        self._name = f"The token endpoint {_without_query(url)}"
        self._url, self._secret = url, secret
        form = {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})
        self._form = urlencode(form).encode()
        # Not URL-encoded first, as with Kafka's own clients.
        login = base64.b64encode(f"{client_id}:{secret}".encode()).decode()
        self._headers = {"Authorization": f"Basic {login}", "Accept": "application/json"}
        # It has no handler for redirects, which would take the secret to another host.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.ProxyHandler())
        self._opener.add_handler(urllib.request.HTTPHandler())
        self._opener.add_handler(urllib.request.HTTPSHandler(context=context))

    def fetch(self) -> Token:
        asked_at = time.time()
        status, body = self._post()
        if status >= 500 or status in (408, 429):
            raise Unavailable(f"{self._name} is not available (HTTP {status}).")
        if status != 200:
            raise WorkerError(
                f"{self._name} refused the login (HTTP {status}{self._error_code(body)}). "
                "Check the URL, the client's id and secret, and the scope."
            )
        try:
            grant = msgspec.json.decode(body, type=_Grant, strict=False)  # "3599" is common
        except ValueError:
            raise WorkerError(f"{self._name} gave no access token. Check the URL.") from None
        if grant.expires_in:  # right even if our clock is wrong
            return Token.of(grant.access_token, asked_at + grant.expires_in)
        return Token.of(grant.access_token, _expiry_claim(grant.access_token))

    def _post(self) -> tuple[int, bytes]:
        request = urllib.request.Request(self._url, self._form, self._headers)
        try:
            with self._opener.open(request, timeout=_TIMEOUT) as response:
                if response.length and response.length <= _MAX_ANSWER_BYTES:
                    return response.status, response.read()  # raises if it is cut short
                return response.status, response.read(_MAX_ANSWER_BYTES)
        except OSError as error:
            cause = getattr(error, "reason", error)
        except http.client.HTTPException as error:
            cause = type(error).__name__  # its text quotes the answer
        raise Unavailable(f"{self._name} cannot be reached ({cause}).")

    def _error_code(self, body: bytes) -> str:
        """The rest of a refusal may quote the secret."""
        with contextlib.suppress(ValueError):
            code = msgspec.json.decode(body, type=_Refusal).error
            if re.fullmatch(r"[a-z_]{1,40}", code) and self._secret not in code:
                return f", {code}"
        return ""


def _without_query(url: str) -> str:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        is_plain = re.fullmatch(r"[!-~]+", url) and "@" not in parts.netloc and parts.port != 0
        if is_plain and parts.scheme in ("http", "https") and (parts.hostname or "").encode("idna"):
            return f"{parts.scheme}://{parts.netloc}{parts.path}"
    raise WorkerError("The token URL must be like https://HOST/PATH, with no login in it.")


def _expiry_claim(token: str) -> float:
    try:
        claims = base64.urlsafe_b64decode(token.split(".")[1] + "==")
        return msgspec.json.decode(claims, type=_Claims).exp
    except IndexError, ValueError:  # it need not be a JWT
        return time.time() + _ASSUMED_LIFETIME
